"""PyTorch Geometric for networks with positive and negative links."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from torch_geometric_signed.estimators import (
        LinkSignClassifier,
        LinkWeightRegressor,
        SignedClustering,
        SocialRecommender,
    )
    from torch_geometric_signed.ops import SignedAdjacency

__all__ = [
    "LinkSignClassifier",
    "LinkWeightRegressor",
    "SignedAdjacency",
    "SignedClustering",
    "SocialRecommender",
]

# Imported on first use: torch takes seconds, which the command's --help should not wait for.
_HOME = {
    "LinkSignClassifier": "estimators",
    "LinkWeightRegressor": "estimators",
    "SignedAdjacency": "ops",
    "SignedClustering": "estimators",
    "SocialRecommender": "estimators",
}
_SUBPACKAGES = (
    "analysis",
    "cluster",
    "datasets",
    "estimators",
    "features",
    "io",
    "loader",
    "nn",
    "ops",
    "plot",
    "tasks",
    "train",
    "transforms",
)


def __getattr__(name: str) -> Any:
    if name in _HOME:
        return getattr(import_module(f"{__name__}.{_HOME[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES]
