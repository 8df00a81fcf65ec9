"""What there is to predict: which edges carry labels, and how predictions are judged."""

from torch_geometric_signed.graph import RATES, Graph, labelled_store, labelled_type
from torch_geometric_signed.tasks.base import Task
from torch_geometric_signed.tasks.lists import ListTask
from torch_geometric_signed.tasks.ratings import RatingTask
from torch_geometric_signed.tasks.signs import SignTask
from torch_geometric_signed.tasks.weights import WeightTask

__all__ = ["ListTask", "RatingTask", "SignTask", "Task", "WeightTask", "default_task"]


def default_task(data: Graph) -> Task:
    """Return the task of a graph for which none is named: its ratings, or else its signs."""
    edge_type = labelled_type(data)
    is_rated = edge_type == RATES and "edge_sign" not in labelled_store(data)
    return RatingTask() if is_rated else SignTask(edge_type)
