from copy import copy
from functools import partial
from typing import Any

from torch_geometric.data import HeteroData
from torch_geometric.loader import LinkLoader
from torch_geometric.transforms import Compose

from torch_geometric_signed.graph import RATES, Graph, labelled_edges
from torch_geometric_signed.loader.neighbor_sampler import NumNeighbors, SignedNeighborSampler
from torch_geometric_signed.loader.whole_graph_features import WholeGraphFeatures
from torch_geometric_signed.nn import PairEncoding


class SignedLinkLoader(LinkLoader):
    """PyG's ``LinkLoader`` with a :class:`SignedNeighborSampler` and :class:`WholeGraphFeatures`.

    Without an ``edge_label_index`` the targets are the graph's own signed edges or ratings, with
    their labels in each batch's ``edge_label``.

    Args:
        data: A signed graph or a rating graph.
        num_neighbors: The sampler's limits.
        direction: The sampler's ``direction``.
        undirected: The sampler's ``undirected``.
        pair_encoding: Gives each batch its ``pair_features``.
        **kwargs: Arguments of ``LinkLoader``, such as ``batch_size`` and ``shuffle``.

    Example:
        >>> from torch_geometric_signed.datasets import generate_signed_network
        >>> data = generate_signed_network(100, 1000)
        >>> loader = SignedLinkLoader(data, [5, 5], pair_encoding=PairEncoding(), batch_size=32)
        >>> next(iter(loader)).pair_features.shape
        torch.Size([32, 98])
    """

    def __init__(
        self,
        data: Graph,
        num_neighbors: NumNeighbors,
        *,
        direction: str = "both",
        undirected: bool | None = None,
        pair_encoding: PairEncoding | None = None,
        **kwargs: Any,
    ) -> None:
        sampler = SignedNeighborSampler(
            data, num_neighbors, direction=direction, undirected=undirected
        )
        if kwargs.get("edge_label_index") is None:
            pairs, label = labelled_edges(data)
            kwargs["edge_label_index"] = (RATES, pairs) if isinstance(data, HeteroData) else pairs
            kwargs.setdefault("edge_label", label)
        transforms = [WholeGraphFeatures(data, sampler, pair_encoding), kwargs.get("transform")]
        # PyG's loaders slice tensors only, so lists such as text ids go round them.
        data, lists = copy(data), _node_lists(data)
        for store, names in zip(data.node_stores, lists, strict=True):
            for name in names:
                del store[name]
        steps = [partial(_add_node_lists, lists), *filter(None, transforms)]
        super().__init__(data, sampler, **kwargs | {"transform": Compose(steps)})


def _node_lists(data: Graph) -> list[dict[str, list[Any]]]:
    return [
        {name: store[name] for name in store.node_attrs() if isinstance(store[name], list)}
        for store in data.node_stores
    ]


def _add_node_lists(lists: list[dict[str, list[Any]]], batch: Graph) -> Graph:
    for store, own in zip(batch.node_stores, lists, strict=True):
        for name, values in own.items():
            store[name] = type(values)(values[k] for k in store.n_id.tolist())
    return batch
