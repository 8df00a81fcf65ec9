"""What there is to predict: which edges carry labels, and how predictions are judged."""

from torch_geometric.data import HeteroData

from torch_geometric_signed.graph import Graph
from torch_geometric_signed.tasks.base import Task
from torch_geometric_signed.tasks.ratings import RatingTask
from torch_geometric_signed.tasks.signs import SignTask

__all__ = ["RatingTask", "SignTask", "Task", "default_task"]


def default_task(data: Graph) -> Task:
    """Return the task of a graph for which none is named: its ratings, or else its signs."""
    return RatingTask() if isinstance(data, HeteroData) else SignTask()
