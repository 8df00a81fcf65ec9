import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from torch_geometric_signed.features.spectral import spectral_features


class AddSpectralFeatures(BaseTransform):
    """Append to ``x`` the truncated SVD of the symmetrised signed adjacency matrix.

    Trust and distrust weigh the same. Only ``edge_index`` is read: apply this after a split, so
    that held-out edges stay out of the features.

    Args:
        channels: The rank, and the number of features.
        seed: Fixes the randomised solver.
    """

    def __init__(self, channels: int = 64, *, seed: int = 0) -> None:
        self.channels, self.seed = channels, seed

    def forward(self, data: Data) -> Data:
        graph = (data.edge_index, data.edge_sign, data.num_nodes)
        x = spectral_features(*graph, self.channels, self.seed)
        data.x = x if data.x is None else torch.cat([data.x, x], dim=1)
        return data

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.channels})"
