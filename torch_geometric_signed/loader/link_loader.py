from copy import copy
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader
from torch_geometric.transforms import Compose

from torch_geometric_signed.graph import EDGE, Graph
from torch_geometric_signed.loader.batch_builder import BatchBuilder
from torch_geometric_signed.loader.neighbor_sampler import NumNeighbors, SignedNeighborSampler
from torch_geometric_signed.loader.whole_graph_features import WholeGraphFeatures
from torch_geometric_signed.nn import PairEncoding
from torch_geometric_signed.nn.models import LinkSignModel, PairModel
from torch_geometric_signed.tasks import Task, default_task


class SignedLinkLoader(LinkLoader):
    """Batches of target pairs, each with the graph around them and without their own edges.

    A batch has ``edge_label_index`` and ``edge_label``; by default the targets are the graph's own
    signed edges or ratings. It is a sample with :class:`WholeGraphFeatures`, or without
    ``num_neighbors`` the whole graph.

    With a ``model``, a batch is a :class:`PairBatch` of that model's inputs. Those are computed
    once, from the graph without all of the loader's targets, so give it one of :class:`Folds`.

    Args:
        data: A signed graph or a rating graph.
        num_neighbors: The sampler's limit for each hop, or with a ``model`` one number.
        model: A model that states its inputs and its ``num_hops``.
        task: Says which edges carry the labels; by default the signs, or the ratings.
        direction: The sampler's ``direction``.
        undirected: The sampler's ``undirected``.
        pair_encoding: Gives each sample its ``pair_features``.
        **kwargs: Arguments of ``LinkLoader``, such as ``batch_size`` and ``shuffle``.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> data = generate_signed_network(100, 1000)
        >>> loader = SignedLinkLoader(data, [5, 5], pair_encoding=PairEncoding(), batch_size=32)
        >>> next(iter(loader)).pair_features.shape
        torch.Size([32, 98])
        >>> next(iter(SignedLinkLoader(data, batch_size=32))).num_edges
        968
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors | int | None = None,
        *,
        model: PairModel | None = None,
        task: Task | None = None,
        direction: str = "both",
        undirected: bool | None = None,
        pair_encoding: PairEncoding | None = None,
        **kwargs: Any,
    ) -> None:
        self.task = task = task or default_task(data)
        self.is_sampled = model is None and num_neighbors is not None
        if not self.is_sampled and (pair_encoding is not None or direction != "both"):
            raise ValueError("'pair_encoding' and 'direction' need 'num_neighbors', and no 'model'")
        pairs = kwargs.pop("edge_label_index", None)
        if pairs is None:
            if model is not None:
                raise ValueError("With a 'model', give an 'edge_label_index', such as a fold's")
            pairs = task.edges(data).edge_index
            kwargs.setdefault("edge_label", task.labels(data))
        if isinstance(pairs, Tensor) and task.edge_type != EDGE:
            pairs = (task.edge_type, pairs)

        limits: Any = num_neighbors if self.is_sampled else []
        sampler = SignedNeighborSampler(data, limits, direction=direction, undirected=undirected)
        if self.is_sampled:
            features = WholeGraphFeatures(data, sampler, pair_encoding)
            data, lists = _without_node_lists(data)
            steps = [partial(_add_node_lists, lists), features, kwargs.get("transform")]
            kwargs["transform"] = Compose([step for step in steps if step is not None])
        super().__init__(data, sampler, pairs, **kwargs)
        self.builder = None
        if model is not None:
            if isinstance(data, HeteroData) and isinstance(model, LinkSignModel):
                raise ValueError("A model of signs takes one set of nodes: see io.from_two_sided")
            if not isinstance(num_neighbors, int | None):
                raise ValueError("With a 'model', 'num_neighbors' is one number for all its hops")
            visible = self._without(torch.stack([self.input_data.row, self.input_data.col]))
            self.builder = BatchBuilder(model, visible, task.edge_type, num_neighbors)
        self.filter_per_worker |= not self.is_sampled

    def collate_fn(self, index: Tensor | list[int]) -> Any:
        if self.is_sampled:
            return super().collate_fn(index)
        targets = self.input_data[index]
        pairs = torch.stack([targets.row, targets.col])
        if self.builder is not None:
            batch = self.builder(pairs, targets.label, int(torch.randint(2**62, ())))
        else:
            batch = self._without(pairs)
            self.task.edges(batch).update({"edge_label_index": pairs, "edge_label": targets.label})
        return batch if self.transform is None else self.transform(batch)

    def _without(self, pairs: Tensor) -> Graph:
        hidden = self.link_sampler.hidden_edges(pairs, self.task.edge_type)[self.task.edge_type]
        is_visible = torch.ones_like(self.task.edges(self.data).edge_index[0], dtype=torch.bool)
        return self.task.keep(self.data, is_visible.index_fill_(0, hidden, False))


def _without_node_lists(data: Graph) -> tuple[Graph, list[dict[str, list[Any]]]]:
    """Set aside lists such as text ids, as PyG's loaders slice only tensors."""
    data = copy(data)
    return data, [
        {name: store.pop(name) for name in store.node_attrs() if isinstance(store[name], list)}
        for store in data.node_stores
    ]


def _add_node_lists(lists: list[dict[str, list[Any]]], batch: Graph) -> Graph:
    for store, own in zip(batch.node_stores, lists, strict=True):
        for name, values in own.items():
            store[name] = type(values)(values[k] for k in store.n_id.tolist())
    return batch
