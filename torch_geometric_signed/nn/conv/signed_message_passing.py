from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn import Linear, MessagePassing
from torch_geometric.nn.aggr import MeanAggregation, SumAggregation
from torch_geometric.nn.inits import reset
from torch_geometric.typing import OptTensor

from torch_geometric_signed.ops import Edges, SignedAdjacency, aggregate, as_adjacency
from torch_geometric_signed.ops.adjacency import merge_shapes
from torch_geometric_signed.ops.convolve import RelationalLinear, convolve, pays_off
from torch_geometric_signed.ops.edges import NumNodes, as_shape, check_per_edge

Features = Tensor | tuple[Tensor, Tensor | None]
Channels = int | tuple[int, int]


def weight_of(lin: Linear, in_channels: int) -> Tensor:
    """Return a linear layer's weight for inputs of this width, creating a lazy one."""
    if lin.in_channels < 0:
        lin(torch.empty(0, in_channels, dtype=lin.weight.dtype, device=lin.weight.device))
    if lin.in_channels != in_channels:
        raise ValueError(
            f"'x' has the wrong width: {in_channels} channels for a map of {lin.in_channels}"
        )
    return lin.weight


class SignedMessagePassing(MessagePassing):
    """The base of layers that aggregate each relation of a signed graph by itself.

    :meth:`propagate_relations` runs the fused primitive, unless something needs single messages:
    a hook, explain mode, an ``aggr`` other than sum or mean, an overridden :meth:`message`,
    :meth:`aggregate` or :meth:`update`, or ``layer.fuse = False``. It then takes PyG's scatter
    path, on which messages keep the order of the edges and node ``i`` receives relation ``r`` in
    row ``i * num_relations + r``.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # Fused kernels would skip a subclass's own version of these steps.
        self.fuse = all(
            getattr(type(self), step) is getattr(SignedMessagePassing, step)
            for step in ("message", "aggregate", "update")
        )

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    @property
    def is_fused(self) -> bool:
        """Whether the next call runs the fused kernels."""
        hooks = (
            self._propagate_forward_pre_hooks,
            self._propagate_forward_hooks,
            self._message_forward_pre_hooks,
            self._message_forward_hooks,
            self._aggregate_forward_pre_hooks,
            self._aggregate_forward_hooks,
            self._edge_update_forward_pre_hooks,
            self._edge_update_forward_hooks,
        )
        is_linear = type(self.aggr_module) in (SumAggregation, MeanAggregation)
        return self.fuse and is_linear and not self.explain and not any(len(h) for h in hooks)

    @property
    def reduce(self) -> str:
        """The reduction of the fused kernels."""
        return "mean" if isinstance(self.aggr_module, MeanAggregation) else "sum"

    def along_flow(self, pair: Any) -> tuple[Any, Any]:
        """Order a pair given for ``edge_index``'s two rows as (senders, receivers), or back."""
        first, second = pair if isinstance(pair, (tuple, list)) else (pair, pair)
        return (first, second) if self.flow == "source_to_target" else (second, first)

    def orient(
        self,
        x: Features | None,
        edges: Edges,
        edge_sign: Tensor | None,
        size: NumNodes,
        edge_weight: Tensor | None = None,
    ) -> tuple[Any, Any, SignedAdjacency]:
        """Return the senders' and the receivers' features, and the edges from one to the other."""
        senders, receivers = self.along_flow(x)
        for features in (senders, receivers):
            if features is not None and features.dim() != 2:
                raise ValueError(f"'x' must be [num_nodes, channels], got {list(features.shape)}")
        counts = [None if t is None else t.size(0) for t in (senders, receivers)]
        adj = as_adjacency(edges, edge_sign, merge_shapes(as_shape(size), self.along_flow(counts)))
        check_per_edge("edge_weight", edge_weight, adj.num_edges)
        return senders, receivers, adj if self.flow == "source_to_target" else adj.flip()

    def propagate_relations(
        self,
        adj: SignedAdjacency,
        x: Tensor,
        edge_weight: Tensor | None,
        num_relations: int,
        combine: bool = False,
    ) -> Tensor:
        """Compute :func:`~torch_geometric_signed.ops.aggregate` with this layer's ``aggr``.

        Weights of shape ``[num_edges, heads]`` each scale one run of channels, unfused.
        """
        if self.is_fused and (edge_weight is None or edge_weight.dim() == 1):
            kwargs = {
                "x": x,
                "edge_weight": edge_weight,
                "num_relations": num_relations,
                "combine": combine,
            }
            for hook in self._message_and_aggregate_forward_pre_hooks.values():
                adj, kwargs = hook(self, (adj, kwargs)) or (adj, kwargs)
            out = self.message_and_aggregate(adj, **kwargs)  # type: ignore[arg-type]
            for hook in self._message_and_aggregate_forward_hooks.values():
                result = hook(self, (adj, kwargs), out)
                out = out if result is None else result
            return out

        # Neutral edges keep a slot even where they are ignored, so edge masks keep their length.
        sender = adj.source
        if x.dim() == 3:
            sender = sender * num_relations + adj.relation(num_relations)
        slot = adj.target * 3 + adj.relation()
        out = self.scatter(x.flatten(0, -2), sender, slot, adj.size[1] * 3, edge_weight)
        out = out.unflatten(0, (adj.size[1], 3))[:, :num_relations]
        return out.sum(dim=1, keepdim=True) if combine else out

    def scatter(
        self, x: Tensor, sender: Tensor, receiver: Tensor, num_rows: int, edge_weight: Tensor | None
    ) -> Tensor:
        """Send rows of ``x`` through PyG's :meth:`propagate`, one message for each edge."""
        edge_index = torch.stack(self.along_flow((sender, receiver)))
        size = self.along_flow((x.size(0), num_rows))
        # propagate_type: (x: Tuple[OptTensor, OptTensor], edge_weight: OptTensor)
        return self.propagate(
            edge_index, x=self.along_flow((x, None)), edge_weight=edge_weight, size=size
        )

    def propagate_linear(
        self,
        adj: SignedAdjacency,
        x: Tensor,
        x_root: Tensor | None,
        edge_weight: Tensor | None,
        linear: RelationalLinear,
    ) -> Tensor:
        """Map each node's aggregated signs, and its own features, to a sum."""
        hooks = (
            self._message_and_aggregate_forward_pre_hooks,
            self._message_and_aggregate_forward_hooks,
        )
        if self.is_fused and not any(len(h) for h in hooks) and pays_off(x, edge_weight):
            return convolve(x, x_root, adj, edge_weight, linear, self.reduce)
        aggregated = self.propagate_relations(adj, x, edge_weight, 2)
        return linear.apply(aggregated, x_root)

    def message(self, x_j: Tensor, edge_weight: OptTensor) -> Tensor:
        if edge_weight is None:
            return x_j
        weight = (edge_weight.unsqueeze(1) if edge_weight.dim() == 1 else edge_weight).to(x_j.dtype)
        return (x_j.unflatten(1, (weight.size(1), -1)) * weight.unsqueeze(2)).flatten(1)

    def explain_message(self, inputs: Tensor, dim_size: int | None) -> Tensor:
        """Mask messages. On ``adj.both_ways()`` an edge's mask serves both of its directions."""
        mask, masked = self._edge_mask, super().explain_message
        if mask is not None and inputs.size(0) == 2 * mask.size(0):
            return torch.cat([masked(half, dim_size) for half in inputs.chunk(2)])
        return masked(inputs, dim_size)

    def message_and_aggregate(
        self,
        adj: Any,
        x: Tensor,
        edge_weight: OptTensor,
        num_relations: int = 3,
        combine: bool = False,
    ) -> Tensor:
        return aggregate(
            x, adj, edge_weight, reduce=self.reduce, num_relations=num_relations, combine=combine
        )
