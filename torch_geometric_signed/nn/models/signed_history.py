import numpy as np
import torch
from torch import Tensor

from torch_geometric_signed.features.history import History, HistoryFeatures, Links
from torch_geometric_signed.ops.edges import check_per_edge, checked_nodes

_MAX_NODES = 2**31


class SignedHistory(torch.nn.Module):
    """A memory of a stream of signed links, with the interface of PyG's ``TGNMemory``.

    It has no parameters, needs no number of nodes, and is kept on the CPU. A pair sees only links
    before its own time, so a batch may be taken in before it is predicted, without a leak.

    Args:
        span: A length of time that is long for this network, such as that of the training data.
        weight_unit: A usual weight.

    Shapes:
        - **input:** ``src``, ``dst``, ``t`` ``[P]``
        - **output:** ``[P, out_channels]``, whose names are in ``columns``

    Example:
        >>> from torch_geometric.data import TemporalData
        >>> src, dst, t = torch.tensor([[0, 1, 2], [2, 2, 0], [10, 20, 30]])
        >>> events = TemporalData(src, dst, t, msg=torch.tensor([[1.0], [-5.0], [2.0]]))
        >>> memory = SignedHistory(span=100)
        >>> memory.update_state(events.src, events.dst, events.t, events.msg)
        >>> memory(events.src, events.dst, events.t)[:, memory.columns.index("reverse_sign")]
        tensor([0., 0., 1.])
    """

    def __init__(self, span: float, weight_unit: float = 1.0) -> None:
        super().__init__()
        if not (span > 0 and weight_unit > 0):
            raise ValueError("'span' and 'weight_unit' must be positive")
        self.features = HistoryFeatures(History(span, weight_unit))
        self.columns, self.out_channels = self.features.columns, len(self.features.columns)

    def reset_parameters(self) -> None:
        self.reset_state()

    def reset_state(self) -> None:
        self.features.history.clear()

    def forward(self, src: Tensor, dst: Tensor, t: Tensor) -> Tensor:
        rows = self.features(_pairs(src, dst), _numbers(t, "t", len(src)))
        return torch.from_numpy(rows).to(src.device)

    def update_state(self, src: Tensor, dst: Tensor, t: Tensor, raw_msg: Tensor) -> None:
        """Take in links whose ``raw_msg`` is one signed weight each; neutral ones are left out."""
        value = _numbers(raw_msg.flatten(), "raw_msg", len(src))
        source, target = _pairs(src, dst)
        links = Links(source, target, np.sign(value), np.abs(value), _numbers(t, "t", len(src)))
        self.features.history.update(links.take(value != 0))

    def get_extra_state(self) -> list[Tensor]:
        return [torch.tensor(column) for column in self.features.history.links]

    def set_extra_state(self, state: list[Tensor]) -> None:
        self.reset_state()
        self.features.history.update(Links(*(column.cpu().numpy() for column in state)))


def _pairs(src: Tensor, dst: Tensor) -> np.ndarray:
    check_per_edge("dst", dst, len(src))
    return checked_nodes(torch.stack([src, dst]).cpu(), _MAX_NODES, "src and dst").numpy()


def _numbers(values: Tensor, name: str, length: int) -> np.ndarray:
    check_per_edge(name, values, length)
    if not values.isfinite().all():
        raise ValueError(f"'{name}' must be finite")
    return values.detach().cpu().double().numpy()
