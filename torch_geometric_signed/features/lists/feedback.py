import numpy as np
from scipy.sparse import csr_array
from torch_geometric.data import HeteroData

from torch_geometric_signed.features.lists.rows import thinned, with_values
from torch_geometric_signed.graph import RATES, signed_adjacency

# The most items of a user that a scorer starts from.
_MAX_HISTORY = 300
#: Places in :meth:`Feedback.views`. They are one place if all that was met was liked.
MET, LIKED = 0, -1


class Feedback:
    """Who has met which item and how much they liked it, in the forms that the scorers read.

    Args:
        data: A rating graph without repeats.
        liking: For each rating, a number from 0 for a dislike to 1 for a like.
    """

    def __init__(self, data: HeteroData, liking: np.ndarray) -> None:
        user, item = data[RATES].edge_index.int().cpu().numpy()
        self.shape = num_users, num_items = data["user"].num_nodes, data["item"].num_nodes
        self.by_user = csr_array((liking.astype(np.float32), (user, item)), self.shape)
        self.by_item = self.by_user.T.tocsr()
        self.user_count, self.item_count = map(np.diff, (self.by_user.indptr, self.by_item.indptr))
        self.user_likes = np.bincount(user, liking, num_users)
        self.item_likes = np.bincount(item, liking, num_items)
        #: The items, from the most liked to the least.
        self.most_liked = np.argsort(-self.item_likes, kind="stable")
        links = signed_adjacency(data)
        signs = links.edge_sign.float().cpu().numpy(), tuple(links.edge_index.int().cpu().numpy())
        self.links = csr_array(signs, (num_users, num_users))

    def views(self) -> list["Interactions"]:
        """Return the items that were met and those that were liked, unless they are the same."""
        liked = self.by_user.copy()
        liked.eliminate_zeros()
        if (self.by_user.data == 1).all():
            return [Interactions(liked)]
        return [
            Interactions(with_values(self.by_user, np.ones(self.by_user.nnz))),
            Interactions(liked),
        ]


class Interactions:
    """Users by items, with one way of counting an item: as met, or by how much it was liked."""

    def __init__(self, matrix: csr_array) -> None:
        self.matrix, self.histories = matrix, thinned(matrix, _MAX_HISTORY)
        self.user_total, self.item_total = matrix.sum(axis=1), matrix.sum(axis=0)
