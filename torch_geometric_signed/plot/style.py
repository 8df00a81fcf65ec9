"""What all pictures share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from torch_geometric_signed._optional import require

TRUST, DISTRUST = "#0072b2", "#d55e00"
# Neither blue nor orange, which stand for the signs. Further camps share the last one.
_CAMPS = ("#009e73", "#cc79a7", "#f0e442", "#7e57c2", "#8c564b", "#17becf", "#bcbd22", "#222222")
_NO_CAMP = "#bbbbbb"


def new_figure(*panels: dict[str, str], size: tuple[float, float] = (5.2, 4.2)) -> tuple[Any, Any]:
    figure = require("matplotlib.figure").Figure(
        (size[0] * len(panels), size[1]), layout="constrained"
    )
    return figure, [figure.add_subplot(1, len(panels), k + 1, **p) for k, p in enumerate(panels)]


def shown(name: object) -> str:
    """Return a user's text, short and with no ``$`` left to begin a formula."""
    text = str(name)
    return (text if len(text) <= 20 else f"{text[:19]}…").replace("$", r"\$")


def name_points(axes: Any, names: Iterable[object], points: np.ndarray) -> None:
    for name, point in zip(names, points, strict=True):
        axes.annotate(shown(name), point, (4, 4), textcoords="offset points", fontsize=8)


def scatter_by_camp(axes: Any, points: np.ndarray, camp: np.ndarray, names: Any, size: int) -> None:
    """Draw points in the colours of their camps' numbers, with an entry for the legend each."""
    last = len(_CAMPS) - 1
    colour = np.minimum(camp, last)
    for number in np.unique(colour):
        label = "no camp" if number < 0 else f"camp {shown(names[number])}"
        label = "smaller camps" if number == last and camp.max() > last else label
        style = {"s": size, "color": _NO_CAMP if number < 0 else _CAMPS[number], "linewidths": 0}
        axes.scatter(*points[colour == number].T, label=label, zorder=2, **style)
