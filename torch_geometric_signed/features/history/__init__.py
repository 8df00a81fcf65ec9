"""A network whose links keep arriving, and what its past says about the next one."""

from torch_geometric_signed.features.history.features import HistoryFeatures
from torch_geometric_signed.features.history.history import History, LinkLog, Links

__all__ = ["History", "HistoryFeatures", "LinkLog", "Links"]
