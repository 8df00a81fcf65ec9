"""What the estimators of links' signs and of their weights share."""

import warnings
from copy import copy
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn.utils.validation import check_is_fitted
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.analysis import pair_evidence
from torch_geometric_signed.estimators.base import AnyPath, GraphEstimator, Validated, run
from torch_geometric_signed.estimators.held_rows import held_times
from torch_geometric_signed.estimators.inputs import (
    check_not_sliced,
    checked_signed_graph,
    with_features,
    with_sides,
)
from torch_geometric_signed.estimators.new_links import graph_of, links_of, mirrored
from torch_geometric_signed.estimators.pairs import (
    headings_of,
    known_edges,
    node_numbers,
    numbered_pairs,
)
from torch_geometric_signed.estimators.recipes import Recipe
from torch_geometric_signed.features.history import LinkLog, Links
from torch_geometric_signed.graph import (
    Graph,
    compacted,
    keep_edges,
    last_of_repeats,
    pair_keys,
    seems_undirected,
)
from torch_geometric_signed.io.columns import (
    as_numbers,
    as_times,
    pair_ids,
    signed_graph,
    split_columns,
)
from torch_geometric_signed.io.ids import IdMap, as_ids
from torch_geometric_signed.io.two_sided import end_maps
from torch_geometric_signed.io.vocabulary import are_two_kinds
from torch_geometric_signed.train import Predictor
from torch_geometric_signed.transforms import CoalesceSigned, ToUndirectedSigned

# Two isolated nodes stand for an unknown source and an unknown target.
SPARE_NODES = 2
_MANY_PAIRS = 10


class LinkEstimator(GraphEstimator):
    """Turns users' links into a model's graph, and their pairs of ids into its outputs."""

    roles = ("source", "target")
    _pending: LinkLog

    def __init__(
        self,
        model: str | Recipe | None = None,
        *,
        undirected: bool | None = None,
        bipartite: bool | None = None,
        model_options: dict[str, Any] | None = None,
        train_options: dict[str, Any] | None = None,
        validation_share: float = 0.1,
        batch_size: int | str | None = "auto",
        device: str | None = None,
        verbose: bool = True,
        random_state: int | None = None,
    ) -> None:
        self.model = model
        self.undirected = undirected
        self.bipartite = bipartite
        self.model_options = model_options
        self.train_options = train_options
        self.validation_share = validation_share
        self.batch_size = batch_size
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def evidence(self, source: Any, target: Any) -> pd.DataFrame:
        """Return :func:`~torch_geometric_signed.analysis.pair_evidence` in the training links."""
        check_is_fitted(self)
        links = {name: self.graph_[name] for name in ("edge_index", "edge_sign")}
        data = Data(**links, num_nodes=len(self.ids_), node_id=self.ids_.node_id())
        return pair_evidence(data.update({"bipartite": self.bipartite_}), source, target)

    @torch.no_grad()
    def embeddings(self) -> pd.DataFrame:
        """Return the model's embedding of each node, indexed by id."""
        check_is_fitted(self)
        z = self.predictor_.model_on_graph_device().embeddings(self.predictor_.summary)
        return pd.DataFrame(z[:-SPARE_NODES].cpu().numpy(), index=self.ids_.ids)

    @property
    def id_maps_(self) -> tuple[IdMap, IdMap]:
        return self._end_maps

    @property
    def predictor_(self) -> Predictor:
        """The model with its graph, into which updates are merged when it is next needed."""
        if len(self._pending):
            old = self._predictor
            data = graph_of(links_of(old.data).join(self._pending.links), old.data, len(self.ids_))
            x, data = data.x, compacted(self._model_graph(data, False, None))
            data.x = None if x is None else pad(x, (0, 0, 0, SPARE_NODES))
            self._predictor = Predictor(old.model, data.to(old.graph_device), old.batching)
            self._pending = LinkLog()
        return self._predictor

    def _update(self, X: Any, y: Any, weight: Any, time: Any) -> Links:
        """Take in new links, and return them. Nothing changes unless all of them are valid."""
        columns, links = self._new_links(X, y, weight, time)
        if not self.model_.reads_graph:
            raise ValueError(f"The model {self.model_name_!r} learns links only by a new fit")
        if not self.model_.inductive and (numbered_pairs(columns, self.id_maps_) < 0).any():
            raise ValueError(f"The model {self.model_name_!r} takes no new ids; the default does")
        links = self._numbered(links, columns, self.id_maps_)
        self._pending.update(links)
        return links

    def _numbered(self, links: Links, columns: list[Any], maps: tuple[IdMap, IdMap]) -> Links:
        """Fill in the links' ends, for which the maps grow; an undirected link comes both ways."""
        source, target = (ids.extend(c).numpy() for ids, c in zip(maps, columns, strict=True))
        links = links._replace(source=source, target=target)
        return mirrored(links) if self.undirected_ else links

    def _new_links(self, X: Any, y: Any, weight: Any, time: Any) -> tuple[list[Any], Links]:
        """Return the checked ids of links that follow the training links, and their values."""
        X, own = self._given(X), self._predictor.data
        kept = {"weight": "edge_weight" in own, "time": held_times(own) is not None}
        if isinstance(X, Data):
            _refuse_beside_graph(y, weight, time)
            data = checked_signed_graph(X)
            columns, sign = pair_ids(data, data.edge_index), data.edge_sign.numpy()
            if unused := [name for name in kept if f"edge_{name}" in data and not kept[name]]:
                warnings.warn(f"The model uses no {' and no '.join(unused)}", stacklevel=4)
            weight = data.get("edge_weight", np.ones(len(sign))) if kept["weight"] else None
            time = data.get("edge_time") if kept["time"] else None
        else:
            columns = [as_ids(column) for column in self._columns(X)]
            sign, weight = self._new_values(y, weight, len(columns[0]))
        for name, value in (("weight", weight), ("time", time)):
            if kept[name] != (value is not None):
                how = "with" if kept[name] else "without"
                raise ValueError(
                    f"The model was fitted {how} '{name}', so new links must come {how}"
                )
        count = len(sign)
        weight = np.ones(count) if weight is None else as_numbers(weight, "weight", count).numpy()
        time = np.zeros(count) if time is None else self._times(time, count)
        return columns, Links(sign, sign, sign, np.abs(weight), time)

    def _times(self, time: Any, length: int) -> np.ndarray:
        return as_times(time, "time", length).numpy()

    def _new_values(self, y: Any, weight: Any, length: int) -> tuple[np.ndarray, Any]:
        """Return the signs and the weights of links that follow the training links."""
        raise NotImplementedError

    def _labelled(self, y: Any, length: int, **given: Any) -> tuple[Tensor, Any]:
        """Return the signs and the weights of the training links."""
        raise NotImplementedError

    def _trainable(self, data: Data) -> Data:
        """Return the links, of which each pair has one, as the model takes them."""
        return data

    def _training_links(
        self, X: Any, y: Any, features: pd.DataFrame | None, time: Any, **given: Any
    ) -> tuple[Data, list[str] | None]:
        """Return a checked graph from the arguments of ``fit``, and the headings of its ids."""
        names = None
        if isinstance(X, Data | HeteroData):
            _refuse_beside_graph(y, time, *given.values())
            data = with_sides(X, self.bipartite)
        elif y is None:
            raise ValueError(f"The {self.task.name} 'y' are missing")
        else:
            source, target = split_columns(X, "X", *self.roles)
            check_not_sliced(len(source), features=features)
            names = headings_of(X) and [source.name, target.name]
            bipartite = are_two_kinds(names or ()) if self.bipartite is None else self.bipartite
            sign, weight = self._labelled(y, len(source), **given)
            data = signed_graph(source, target, sign, weight, time, bipartite=bipartite)
        if self.undirected and data.get("bipartite"):
            raise ValueError("Links between two sides have one direction: leave 'undirected' out")
        data = data if features is None else with_features(data, features)
        return checked_signed_graph(data), names

    def _fit_links(
        self, data: Data, checkpoint: AnyPath | None, map_folder: AnyPath | None
    ) -> Validated | None:
        """Fit the model to a checked graph, which is used up."""
        undirected = self._is_undirected(data)
        ids, bipartite, scaling = IdMap.of_nodes(data), bool(data.get("bipartite")), None
        if data.x is not None:
            spread, centre = torch.std_mean(data.x, dim=0, correction=0)
            scaling = torch.stack([centre, spread.masked_fill(spread == 0, 1)])
        # In place, so that the caller's reference keeps no second copy alive.
        data.node_id = data.bipartite = None
        data.update(self._model_graph(data, undirected, scaling))
        self._check_labels(data)
        validation = self._train(data, undirected, checkpoint, map_folder)
        self.undirected_, self.bipartite_, self.feature_scaling_ = undirected, bipartite, scaling
        self._set_ids(ids)
        if validation is not None and undirected:  # Both orders of a link are among the pairs.
            link = pair_keys(validation.pairs, ordered=False).numpy()
            mean = pd.Series(validation.output).groupby(link).transform("mean")
            return validation._replace(output=np.asarray(mean))
        return validation

    def _is_undirected(self, data: Data) -> bool:
        return seems_undirected(data) if self.undirected is None else self.undirected

    def _check_labels(self, data: Data) -> None:
        """Refuse links from which nothing can be learned."""

    def _set_ids(self, ids: IdMap) -> None:
        self.ids_, self._end_maps = ids, end_maps(ids, self.bipartite_)
        self._pending = LinkLog()

    def _model_graph(self, data: Data, undirected: bool, scaling: Tensor | None) -> Data:
        """Return one edge for each pair, with the spare nodes and without ids."""
        if "edge_recorded" in data:
            last = last_of_repeats(data.edge_index, data.edge_recorded, not undirected)
            data = keep_edges(data, last)
        data = self._trainable((ToUndirectedSigned() if undirected else CoalesceSigned())(data))
        data.node_id, data.bipartite, data.num_nodes = None, None, data.num_nodes + SPARE_NODES
        if scaling is not None:
            data.x = pad((data.x - scaling[0]) / scaling[1], (0, 0, 0, SPARE_NODES))
        return data

    def _given(self, X: Any) -> Any:
        check_is_fitted(self)
        return with_sides(X, self.bipartite_) if isinstance(X, Data | HeteroData) else X

    def _context(self, X: Any, graph: Graph | None) -> Data | None:
        """Return the graph that a call brings to predict from, if it brings one."""
        check_is_fitted(self)
        if graph is not None and not self.model_.reads_graph:
            raise ValueError(f"The model {self.model_name_!r} cannot predict from another 'graph'")
        graph = X if graph is None and isinstance(X, Data | HeteroData) else graph
        return None if graph is None else checked_signed_graph(self._given(graph))

    def _pairs(self, X: Any, ids: IdMap, is_live: bool = False) -> Tensor:
        """Return node numbers, with those of the spare nodes for unknown ids."""
        columns, maps = self._columns(X), end_maps(ids, self.bipartite_)
        ends = list(zip(columns, maps, self.roles, (len(ids), len(ids) + 1), strict=True))
        if is_live:  # New ids are usual there, unless no id at all is known.
            pairs = torch.stack([own.lookup(column, spare) for column, own, _, spare in ends])
            if pairs.size(1) < _MANY_PAIRS or pairs.min() < len(ids):
                return pairs
        return torch.stack([node_numbers(*end) for end in ends])

    def _outputs(self, predictor: Predictor, pairs: Tensor) -> np.ndarray:
        if not self.undirected_:
            return run(predictor, pairs)
        # Sorted first, so that both orders of a pair get the very same number.
        keys, inverse = pair_keys(pairs, ordered=False).unique(return_inverse=True)
        pairs = torch.stack([keys >> 32, keys & 0xFFFFFFFF])
        both_ways = run(predictor, torch.cat([pairs, pairs.flip(0)], dim=1))
        return both_ways.reshape(2, len(keys)).mean(axis=0)[inverse.cpu().numpy()]

    def _on_graph(self, graph: Data | None) -> tuple[IdMap, Predictor]:
        """Return the ids and the predictor of a checked graph, or else the model's own."""
        if graph is None:
            return self.ids_, self.predictor_
        ids, graph = IdMap.of_nodes(graph), copy(graph)
        own, time = held_times(self.graph_), graph.get("edge_time")
        if own is not None and time is not None and len(time) and time.min() >= own.max().cpu():
            message = "The graph has only later links, and replaces the model's; 'update' adds them"
            warnings.warn(message, stacklevel=3)
        if "edge_time" not in self.graph_:
            graph.edge_recorded, graph.edge_time = graph.get("edge_time"), None
        if "x" in graph and "x" in self.graph_ and graph.x.size(1) != self.graph_.x.size(1):
            raise ValueError(f"'x' must have {self.graph_.x.size(1)} columns")
        if self.model_.inductive:
            for name in ("x", "edge_weight", "edge_time"):
                if name not in self.graph_:
                    graph[name] = None
                elif name not in graph:
                    raise ValueError(f"The model was trained with '{name}', which the graph lacks")
            graph = self._model_graph(graph, self.undirected_, self.feature_scaling_)
        else:  # The model knows only the nodes that it was trained on.
            number, ids = self.ids_.lookup(ids.ids), self.ids_
            x, graph.edge_index = self._with_features_of(graph, number), number[graph.edge_index]
            graph = keep_edges(graph, known_edges(graph.edge_index, "links"))
            graph.num_nodes, graph.x = len(ids), None
            graph = self._model_graph(graph, self.undirected_, None)
            graph.x = x
            if not self.model_.reads_graph and graph.num_edges != self.graph_.num_edges:
                message = "predicts from its training links, and not from those of this graph"
                warnings.warn(f"The model {self.model_name_!r} {message}", stacklevel=4)
        graph = graph.to(self.graph_.edge_index.device)
        return ids, Predictor(self.model_, graph, self.predictor_.batching)

    def _with_features_of(self, graph: Data, number: Tensor) -> Tensor | None:
        """Return the training features, with the graph's own for the nodes that it has."""
        if graph.x is None or self.feature_scaling_ is None:
            return self.graph_.x
        centre, spread = self.feature_scaling_
        x, is_known = self.graph_.x.cpu().clone(), number >= 0
        x[number[is_known]] = (graph.x[is_known] - centre) / spread
        return x

    def _facts(self, data: Data) -> dict[str, Any]:
        sizes = {"num_nodes": data.num_nodes, "feature_channels": data.num_node_features}
        return sizes | {"weights": "edge_weight" in data, "times": "edge_time" in data}

    def _fitted(self) -> dict[str, Any]:
        return {
            "ids": self.ids_.stored(),
            "undirected": self.undirected_,
            "bipartite": self.bipartite_,
            "feature_scaling": self.feature_scaling_,
        }

    def _restore(self, content: dict[str, Any]) -> None:
        self.undirected_, self.bipartite_ = content["undirected"], content.get("bipartite", False)
        self.feature_scaling_ = content["feature_scaling"]
        self._set_ids(IdMap(content["ids"]))


def _refuse_beside_graph(*arguments: Any) -> None:
    if any(value is not None for value in arguments):
        raise ValueError("A graph brings its own signs, weights and times: pass it alone")
