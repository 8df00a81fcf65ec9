import torch
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from torch_geometric_signed.graph import keep_edges, last_of_repeats


class CoalesceSigned(BaseTransform):
    """Keep the last edge of each repeated pair, with its attributes; signs are never added up.

    The last is the latest by ``edge_time`` if there is one, and otherwise by position.
    """

    ordered = True

    def forward(self, data: Data) -> Data:
        last = last_of_repeats(data.edge_index, data.get("edge_time"), self.ordered)
        return keep_edges(data, last)


class ToUndirectedSigned(CoalesceSigned):
    """Give every edge a mirror of the same sign, where PyG's ``ToUndirected`` adds signs up.

    Of two directions that disagree, the last counts, as in :class:`CoalesceSigned`.

    Example:
        >>> data = Data(edge_index=torch.tensor([[0, 1], [1, 0]]), num_nodes=3)
        >>> data.edge_sign = torch.tensor([1, -1])
        >>> ToUndirectedSigned()(data).edge_sign
        tensor([-1, -1])
    """

    ordered = False

    def forward(self, data: Data) -> Data:
        data = super().forward(data)
        edge_index = data.edge_index
        mirrored = (edge_index[0] != edge_index[1]).nonzero().squeeze(1)
        out = keep_edges(data, torch.cat([torch.arange(data.num_edges).to(mirrored), mirrored]))
        out.edge_index = torch.cat([edge_index, edge_index[:, mirrored].flip(0)], dim=1)
        return out
