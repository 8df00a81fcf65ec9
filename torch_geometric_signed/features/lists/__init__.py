"""Cheap scorers that find the items which a user may like, and describe each of them."""

from torch_geometric_signed.features.lists.candidates import Candidates, Pools
from torch_geometric_signed.features.lists.feedback import Feedback

__all__ = ["Candidates", "Feedback", "Pools"]
