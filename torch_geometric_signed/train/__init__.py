"""Training and scoring."""

from torch_geometric_signed.loader import Episode
from torch_geometric_signed.tasks.ratings import rating_metrics
from torch_geometric_signed.tasks.signs import sign_metrics
from torch_geometric_signed.train.distributed import Ranks
from torch_geometric_signed.train.mapping import memory_mapped
from torch_geometric_signed.train.predictor import Predictor
from torch_geometric_signed.train.settings import Batching, TrainSettings
from torch_geometric_signed.train.trainer import Record, Trainer, fit

__all__ = [
    "Batching",
    "Episode",
    "Predictor",
    "Ranks",
    "Record",
    "TrainSettings",
    "Trainer",
    "fit",
    "memory_mapped",
    "rating_metrics",
    "sign_metrics",
]
