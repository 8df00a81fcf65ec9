"""Other recommenders. Each yields, for every setting of its grid, a function from users to scores.

They get ``likes`` and ``dislikes`` as matrices of users by items.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product

import numpy as np
import torch
from scipy.sparse import csr_array, csr_matrix, diags_array
from torch_geometric.nn import LightGCN
from torch_geometric.utils import to_torch_csr_tensor

Scorers = Iterator[Callable[[np.ndarray], np.ndarray]]
DISLIKE_WEIGHTS = (0, 0.5)
# EASE's matrix is dense, so it gets only so many most-liked items.
EASE_ITEMS = 8000


def _matrices(likes: csr_array, dislikes: csr_array) -> list[csr_array]:
    return [likes + w * dislikes for w in DISLIKE_WEIGHTS] if dislikes.nnz else [likes]


def most_liked(likes: csr_array, dislikes: csr_array) -> Scorers:
    yield lambda users: np.tile(likes.sum(axis=0), (len(users), 1))


def ease(likes: csr_array, dislikes: csr_array) -> Scorers:
    head = np.argsort(-likes.sum(axis=0))[:EASE_ITEMS]

    def scores(matrix: csr_array, weight: np.ndarray, users: np.ndarray) -> np.ndarray:
        out = np.full((len(users), likes.shape[1]), -1e9)
        out[:, head] = matrix[users] @ weight
        return out

    for matrix, ridge in product(_matrices(likes, dislikes), (30, 150, 800)):
        matrix = matrix[:, head]
        gram = torch.tensor((matrix.T @ matrix).toarray()) + ridge * torch.eye(len(head))
        inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram))
        yield partial(scores, matrix, (-inverse / inverse.diag()).fill_diagonal_(0).numpy())


def rp3beta(likes: csr_array, dislikes: csr_array) -> Scorers:
    def scores(matrix: csr_array, alpha: float, beta: float, users: np.ndarray) -> np.ndarray:
        of_item, of_user = (matrix.sum(axis=axis) + 1e-9 for axis in (0, 1))
        alike = (
            matrix[users] @ diags_array(of_item**-alpha) @ matrix.T @ diags_array(of_user**-alpha)
        )
        return (alike @ matrix).toarray() / of_item**beta

    for case in product(_matrices(likes, dislikes), (0.4, 0.8), (0, 0.2, 0.4)):
        yield partial(scores, *case)


def als(likes: csr_array, dislikes: csr_array) -> Scorers:
    from implicit.cpu.als import AlternatingLeastSquares
    from threadpoolctl import threadpool_limits

    for rank, (ridge, alpha) in product((16, 64), ((5, 2), (20, 5), (60, 20))):
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(rank, ridge, alpha, random_state=0)
            model.fit(csr_matrix(likes), show_progress=False)
        yield lambda users, model=model: model.user_factors[users] @ model.item_factors.T


def lightgcn(likes: csr_array, dislikes: csr_array) -> Scorers:
    """PyG's model with three layers and the BPR loss; its settings are the numbers of epochs."""
    torch.manual_seed(0)
    (num_users, num_items), size = likes.shape, sum(likes.shape)
    user, item = torch.tensor(np.array(likes.nonzero())).long()
    edges = torch.stack([user, item + num_users])
    both = torch.cat([edges, edges.flip(0)], dim=1)
    scale = both[0].bincount(minlength=size).rsqrt()
    adj = to_torch_csr_tensor(both, scale[both[0]] * scale[both[1]], size)
    model = LightGCN(size, 64, 3, normalize=False)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for epoch in range(1, 301):
        other = torch.stack([user, torch.randint_like(item, num_items) + num_users])
        asked = torch.cat([edges, other], dim=1)
        optimizer.zero_grad()
        model.recommendation_loss(*model(adj, asked).chunk(2), asked.flatten(), 3e-5).backward()
        optimizer.step()
        if epoch % 30 == 0:
            z = model.get_embedding(adj).detach().numpy()
            yield lambda users, z=z: z[users] @ z[num_users:].T
