"""Training and scoring."""

from torch_geometric_signed.train.hiding import Episode
from torch_geometric_signed.train.metrics import rating_metrics, sign_metrics
from torch_geometric_signed.train.predictor import Predictor
from torch_geometric_signed.train.settings import TrainSettings
from torch_geometric_signed.train.trainer import Record, fit

__all__ = [
    "Episode",
    "Predictor",
    "Record",
    "TrainSettings",
    "fit",
    "rating_metrics",
    "sign_metrics",
]
