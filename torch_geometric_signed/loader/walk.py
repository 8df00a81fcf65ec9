import torch
from torch import Tensor

from torch_geometric_signed.ops.sorting import distinct_


class Walk:
    """Numbers nodes as they are reached."""

    def __init__(self, sizes: dict[str, int], device: torch.device) -> None:
        self.local = {
            kind: torch.full((size,), -1, dtype=torch.int32, device=device)
            for kind, size in sizes.items()
        }
        self.reached = {kind: [torch.empty(0, dtype=torch.long, device=device)] for kind in sizes}
        self.counts: dict[str, list[int]] = {kind: [] for kind in sizes}

    def add(self, kind: str, nodes: Tensor) -> None:
        first = sum(map(len, self.reached[kind]))
        numbers = torch.arange(first, first + len(nodes), dtype=torch.int32, device=nodes.device)
        self.local[kind].index_copy_(0, nodes, numbers)
        self.reached[kind].append(nodes)

    def number(self, kind: str, nodes: Tensor) -> Tensor:
        """Return the nodes' numbers, adding the new ones."""
        self.add(kind, distinct_(nodes[self.local[kind].index_select(0, nodes) < 0]))
        return self.local[kind].index_select(0, nodes).long()

    def nodes(self) -> dict[str, Tensor]:
        return {kind: torch.cat(parts) for kind, parts in self.reached.items()}

    def advance(self) -> dict[str, tuple[int, Tensor]]:
        """Return the nodes that were reached since the last call, with the first one's number."""
        frontier = {}
        for kind, nodes in self.nodes().items():
            first = [0, *self.counts[kind]][-1]
            frontier[kind] = first, nodes[first:]
            self.counts[kind].append(len(nodes))
        return frontier
