"""Other ways to find camps. Each takes a symmetric SciPy matrix, and returns each node's camp."""

import numpy as np
import scipy.sparse as sp
import torch
from scipy.sparse.linalg import eigsh, lobpcg
from sklearn.cluster import KMeans
from sklearn.preprocessing import normalize
from torch.nn.functional import nll_loss


def _kmeans(x: np.ndarray, num_camps: int, seed: int) -> np.ndarray:
    return KMeans(num_camps, n_init=10, random_state=seed).fit_predict(x)


def _leading(matrix: sp.csr_array, count: int, seed: int) -> np.ndarray:
    centred = matrix.copy()
    centred.data -= centred.data.mean()
    degree = np.diff(matrix.indptr)
    scale = sp.diags_array((degree + degree.mean()) ** -0.5)
    start = np.random.default_rng(seed).normal(size=len(degree))
    return eigsh(scale @ centred @ scale, count, which="LA", v0=start, tol=1e-3)[1]


def eigenvectors(matrix: sp.csr_array, num_camps: int, seed: int) -> np.ndarray:
    """k-means on the directions of the centred, scaled matrix's leading eigenvectors."""
    return _kmeans(normalize(_leading(matrix, num_camps, seed)), num_camps, seed)


def sponge(matrix: sp.csr_array, num_camps: int, seed: int) -> np.ndarray:
    """SPONGE_sym (Cucuringu et al., AISTATS 2019), with both regularisers at 1."""
    identity = sp.eye_array(matrix.shape[0])

    def shifted_laplacian(part: sp.csr_array) -> sp.csr_array:
        scale = sp.diags_array(np.maximum(part.sum(axis=1), 1e-9) ** -0.5)
        return 2 * identity - scale @ part @ scale

    sides = (shifted_laplacian(sp.csr_array(side.maximum(0))) for side in (matrix, -matrix))
    start = np.random.default_rng(seed).normal(size=(matrix.shape[0], num_camps - 1))
    vectors = lobpcg(next(sides), start, next(sides), largest=False, tol=1e-4, maxiter=300)[1]
    return _kmeans(vectors, num_camps, seed)


def leiden(matrix: sp.csr_array, objective: str, seed: int) -> np.ndarray:
    """leidenalg on signed modularity, or for the frustration on CPM at resolution 0."""
    import igraph
    import leidenalg

    upper = sp.triu(matrix, 1).tocoo()

    def partition(kind: type, keep: np.ndarray, weight: np.ndarray, **options: float) -> object:
        graph = igraph.Graph(matrix.shape[0], np.column_stack(upper.coords)[keep])
        return kind(graph, weights=weight[keep].tolist(), **options)

    optimiser, value = leidenalg.Optimiser(), upper.data.astype(float)
    optimiser.set_rng_seed(seed)
    if objective == "frustration":
        parts = [partition(leidenalg.CPMVertexPartition, value != 0, value, resolution_parameter=0)]
        optimiser.optimise_partition(parts[0])
    else:
        optimiser.consider_comms = leidenalg.ALL_NEIGH_COMMS
        kind = leidenalg.RBConfigurationVertexPartition
        parts = [partition(kind, side > 0, side) for side in (value, -value)]
        optimiser.optimise_partition_multiplex(parts, [1, -1])
    return np.array(parts[0].membership)


def sssnet(matrix: sp.csr_array, num_camps: int, seed: int, seeds: np.ndarray) -> np.ndarray:
    """torch-geometric-signed-directed's SSSNET, on eigenvectors; ``seeds`` is -1 where unknown."""
    from torch_geometric.utils import from_scipy_sparse_matrix
    from torch_geometric_signed_directed.nn import SSSNET_node_clustering
    from torch_geometric_signed_directed.utils import Prob_Balanced_Normalized_Loss

    torch.manual_seed(seed)
    sides = [sp.csr_matrix(side.maximum(0), dtype=np.float32) for side in (matrix, -matrix)]
    edges = [part for side in sides for part in from_scipy_sparse_matrix(side)]
    x = torch.tensor(_leading(matrix, num_camps + 4, seed)).float() * matrix.shape[0] ** 0.5
    model = SSSNET_node_clustering(x.size(1), 32, num_camps, 0.5, hop=2, fill_value=0.5)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    cut, known = Prob_Balanced_Normalized_Loss(*sides), torch.tensor(seeds)
    for _ in range(100):
        optimizer.zero_grad()
        _, log_chance, _, chance = model(*edges, x)
        (50 * nll_loss(log_chance, known, ignore_index=-1) + cut(chance)).backward()
        optimizer.step()
    return model.eval()(*edges, x)[2].numpy()
