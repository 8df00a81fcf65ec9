import numpy as np
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from torch_geometric_signed.graph import RATES, signed_adjacency


class Feedback:
    """Who has met which item and how much they liked it, in the forms that the scorers read.

    Args:
        data: A rating graph without repeats.
        liking: For each rating, a number from 0 for a dislike to 1 for a like.
    """

    def __init__(self, data: HeteroData, liking: np.ndarray) -> None:
        self.user, self.item = data[RATES].edge_index.cpu().numpy()
        self.liking = liking.astype(np.float32)
        self.shape = num_users, num_items = data["user"].num_nodes, data["item"].num_nodes
        self.by_user = csr_array((self.liking, (self.user, self.item)), self.shape)
        self.by_item = self.by_user.T.tocsr()
        self.user_count, self.item_count = map(np.diff, (self.by_user.indptr, self.by_item.indptr))
        self.user_likes = np.bincount(self.user, self.liking, num_users)
        self.item_likes = np.bincount(self.item, self.liking, num_items)
        #: The items, from the most liked to the least.
        self.most_liked = np.argsort(-self.item_likes, kind="stable")
        links = signed_adjacency(data)
        signs = links.edge_sign.float().cpu().numpy(), tuple(links.edge_index.cpu().numpy())
        self.links_out = csr_array(signs, (num_users, num_users))
        self.links_in = self.links_out.T.tocsr()


def row_of(matrix: csr_array, row: int, limit: int | None = None) -> tuple[np.ndarray, np.ndarray]:
    """Return a row's columns and values; of a long row, up to ``limit`` evenly spaced ones."""
    start, stop = matrix.indptr[row : row + 2]
    entries = slice(start, stop, 1 if limit is None else 1 + (stop - start) // limit)
    return matrix.indices[entries], matrix.data[entries]


def rows_of(matrix: csr_array, rows: np.ndarray, limit: int) -> tuple[np.ndarray, ...]:
    """List :func:`row_of` for several rows: each entry's position in ``rows``, column and value."""
    start = matrix.indptr[rows]
    length = matrix.indptr[rows + 1] - start
    step = 1 + length // limit
    count = -(-length // step)
    owner = np.arange(len(rows)).repeat(count)
    entry = (start - (count.cumsum() - count) * step)[owner] + np.arange(len(owner)) * step[owner]
    return owner, matrix.indices[entry], matrix.data[entry]


def best(score: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the highest scores above 0, in no order."""
    positive = (score > 0).nonzero()[0]
    if len(positive) <= count:
        return positive
    return positive[np.argpartition(score[positive], -count)[-count:]]
