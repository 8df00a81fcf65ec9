"""What the estimators of links' signs and of their weights share."""

import warnings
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
from torch_geometric_signed.estimators.inputs import (
    check_not_sliced,
    checked_signed_graph,
    with_features,
)
from torch_geometric_signed.estimators.pairs import headings_of, known_edges, node_numbers
from torch_geometric_signed.estimators.recipes import Recipe
from torch_geometric_signed.graph import keep_edges, last_of_repeats, pair_keys, seems_undirected
from torch_geometric_signed.io.columns import signed_graph, split_columns
from torch_geometric_signed.io.ids import IdMap
from torch_geometric_signed.io.two_sided import as_two_sided, end_maps, from_two_sided
from torch_geometric_signed.io.vocabulary import are_two_kinds
from torch_geometric_signed.train import Predictor
from torch_geometric_signed.transforms import CoalesceSigned, ToUndirectedSigned

# Two isolated nodes stand for an unknown source and an unknown target.
SPARE_NODES = 2


class LinkEstimator(GraphEstimator):
    """Turns users' links into a model's graph, and their pairs of ids into its outputs."""

    roles = ("source", "target")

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
            if any(value is not None for value in (y, time, *given.values())):
                raise ValueError("A graph brings its own signs, weights and times: pass it alone")
            data = _flat(X, self.bipartite)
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
        undirected = seems_undirected(data) if self.undirected is None else self.undirected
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

    def _check_labels(self, data: Data) -> None:
        """Refuse links from which nothing can be learned."""

    def _set_ids(self, ids: IdMap) -> None:
        self.ids_, self._end_maps = ids, end_maps(ids, self.bipartite_)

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
        return _flat(X, self.bipartite_) if isinstance(X, Data | HeteroData) else X

    def _outputs(self, X: Any, graph: Data | HeteroData | None) -> np.ndarray:
        """Return the model's output for each pair, from its own links or from those of a graph."""
        columns = self._columns(X)
        if graph is not None and not self.model_.reads_graph:
            raise ValueError(f"The model {self.model_name_!r} cannot predict from another 'graph'")
        graph = X if graph is None and isinstance(X, Data | HeteroData) else graph
        maps, predictor = self.id_maps_, self.predictor_
        if graph is not None:
            ids, predictor = self._other_graph(self._given(graph))
            maps = end_maps(ids, self.bipartite_)
        spare = predictor.data.num_nodes - SPARE_NODES
        ends = enumerate(zip(columns, maps, self.roles, strict=True))
        pairs = torch.stack([node_numbers(*end, spare + k) for k, end in ends])
        if not self.undirected_:
            return run(predictor, pairs)
        # Sorted first, so that both orders of a pair get the very same number.
        keys, inverse = pair_keys(pairs, ordered=False).unique(return_inverse=True)
        pairs = torch.stack([keys >> 32, keys & 0xFFFFFFFF])
        both_ways = run(predictor, torch.cat([pairs, pairs.flip(0)], dim=1))
        return both_ways.reshape(2, len(keys)).mean(axis=0)[inverse.cpu().numpy()]

    def _other_graph(self, graph: Data) -> tuple[IdMap, Predictor]:
        graph = checked_signed_graph(graph)
        ids = IdMap.of_nodes(graph)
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


def _flat(graph: Data | HeteroData, bipartite: bool | None) -> Data:
    """Return a signed graph with one set of nodes, whose two sides are apart if it has any."""
    data = from_two_sided(graph) if isinstance(graph, HeteroData) else graph
    if bipartite is False and data.get("bipartite"):
        raise ValueError("The graph has two sides, but the model has one: see 'bipartite'")
    return as_two_sided(data) if bipartite else data
