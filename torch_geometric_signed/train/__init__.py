"""Training and scoring."""

from torch_geometric_signed.loader import Episode
from torch_geometric_signed.tasks.ratings import rating_metrics
from torch_geometric_signed.tasks.signs import sign_metrics
from torch_geometric_signed.train.distributed import Ranks
from torch_geometric_signed.train.loop import Loop, Record
from torch_geometric_signed.train.mapping import memory_mapped
from torch_geometric_signed.train.predictor import Predictor
from torch_geometric_signed.train.settings import Batching, TrainSettings
from torch_geometric_signed.train.table import TableSteps
from torch_geometric_signed.train.trainer import Trainer, fit

__all__ = [
    "Batching",
    "Episode",
    "Loop",
    "Predictor",
    "Ranks",
    "Record",
    "TableSteps",
    "TrainSettings",
    "Trainer",
    "fit",
    "memory_mapped",
    "rating_metrics",
    "sign_metrics",
]
