"""Open a saved model, and read later tables as its training table was read."""

from argparse import Namespace
from typing import Any

from torch_geometric.data import Data

from torch_geometric_signed.cli import sources
from torch_geometric_signed.estimators.base import GraphEstimator
from torch_geometric_signed.estimators.held_rows import held_times
from torch_geometric_signed.io import vocabulary


def meanings(args: Namespace) -> dict[str, Any]:
    """Return the table options that say what values mean, which a model keeps."""
    names = ("signs", "threshold", "dayfirst")
    return {name: vars(args)[name] for name in names if vars(args)[name] is not None}


def load_model(args: Namespace, kind: type[GraphEstimator] = GraphEstimator) -> Any:
    """Return the model, and note in ``args.of_model`` the table options that it implies."""
    model: Any = kind.load(args.path, device=args.device)
    args.of_model = dict(model._read_options or {})
    if hasattr(model, "bipartite_"):
        if vars(args).get("bipartite") not in (None, model.bipartite_):
            sides = "two sides" if model.bipartite_ else "one kind of node"
            raise ValueError(f"the model was fitted with {sides}: leave the option 'bipartite' out")
        args.of_model["bipartite"] = model.bipartite_
    return model


def like_training(schema: vocabulary.Schema, model: Any) -> vocabulary.Schema:
    return schema._replace(
        id_headings=tuple(getattr(model, "feature_names_in_", ())),
        zero_is_neutral=model.task.name == "weights" or getattr(model, "zero_", None) == "neutral",
        has_weights="edge_weight" in model.task.edges(model.graph_),
    )


def new_links(model: Any, name: str, args: Namespace) -> Data:
    has_times = held_times(model.graph_) is not None
    return sources.signed_graph(name, args, like_training(vocabulary.EDGES, model), has_times).graph
