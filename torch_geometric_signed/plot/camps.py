"""Pictures of the camps that a clustering found."""

from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from torch_geometric_signed._optional import require
from torch_geometric_signed.estimators import SignedClustering
from torch_geometric_signed.plot.style import (
    DISTRUST,
    TRUST,
    name_points,
    new_figure,
    scatter_by_camp,
    shown,
)

#: The most nodes that :func:`camp_network` draws.
MAX_DRAWN_NODES = 60
_MAX_CELLS, _MAX_DRAWN_CAMPS = 120, 60


def _order(camps: SignedClustering) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes by camp and then by degree, and where each camp's run begins and ends."""
    check_is_fitted(camps)
    number = camps.camp_numbers_.numpy() % (len(camps.camps_) + 1)  # Those in no camp come last.
    order = np.lexsort((-camps.links_.degree.numpy(), number))
    return order, np.flatnonzero(np.diff(number[order], prepend=-1, append=-1))


def camp_matrix(camps: SignedClustering) -> Any:
    """Plot the signed matrix, ordered by camp.

    A large one leaves out the nodes in no camp, and each cell is the mean of several links.
    """
    (order, bounds), value = _order(camps), camps.links_.value.numpy()
    if len(order) > MAX_DRAWN_NODES and (camps.camp_numbers_ < 0).any():
        order, bounds = order[: bounds[-2]], bounds[:-1]  # They could dwarf small cores.
    position, size = np.full(len(camps.labels_), -1), len(order)
    position[order] = np.arange(size)
    (row, col), cells = (
        position[camps.links_.ends.numpy()],
        np.linspace(0, size, min(size, _MAX_CELLS) + 1),
    )
    total, count = (np.histogram2d(row, col, cells, weights=w)[0] for w in (value, None))
    mean = (total + total.T) / np.maximum(count + count.T, 1)
    limit = np.quantile(np.abs(value), 0.95)
    colors = require("matplotlib.colors").LinearSegmentedColormap
    figure, (axes,) = new_figure({"title": "Links, ordered by camp"}, size=(7, 5.6))
    style = {
        "cmap": colors.from_list("", [DISTRUST, "white", TRUST]),
        "vmin": -limit,
        "vmax": limit,
    }
    image = axes.imshow(mean, extent=(0, size, size, 0), interpolation="nearest", **style)
    figure.colorbar(image, label="mean value of the links (white: none, or mixed)")

    is_wide = np.diff(bounds) >= size / _MAX_DRAWN_CAMPS
    for bound in np.union1d(bounds[:-1][is_wide], bounds[1:][is_wide]):
        axes.axhline(bound, color="black", linewidth=0.6)
        axes.axvline(bound, color="black", linewidth=0.6)
    ids, labels = camps.labels_.index[order], camps.labels_.to_numpy()[order]
    first, middle = bounds[:-1][is_wide], (bounds[:-1] + bounds[1:])[is_wide] / 2
    axes.set_xticks(middle, ["none" if camp == -1 else shown(camp) for camp in labels[first]])
    named = np.arange(size) if size <= MAX_DRAWN_NODES else first
    axes.set_yticks(named + 0.5, [shown(id_) for id_ in ids[named]], fontsize=7)
    axes.set(xlabel="camp", ylabel="node" if len(named) == size else "each camp's most linked node")
    return figure


def camp_network(camps: SignedClustering) -> Any:
    """Draw a small network on a circle, camp by camp, with its names and its links' signs."""
    order, bounds = _order(camps)
    if len(order) > MAX_DRAWN_NODES:
        raise ValueError(f"More than {MAX_DRAWN_NODES} nodes cannot be drawn: use camp_matrix")
    slot = np.arange(len(order)) + np.searchsorted(bounds, np.arange(len(order)), side="right")
    angle = 2 * np.pi * slot[order.argsort()] / slot[-1]
    points = np.column_stack([np.sin(angle), np.cos(angle)])
    figure, (axes,) = new_figure({"title": "Camps and their links"}, size=(7.4, 5.8))
    lines, value = require("matplotlib.collections").LineCollection, camps.links_.value.numpy()
    segments = points[camps.links_.ends.t().numpy()]
    for sign, label, color, dashes in (
        (1, "positive", TRUST, "-"),
        (-1, "negative", DISTRUST, "--"),
    ):
        style = {"color": color, "linestyle": dashes, "linewidth": 0.8, "alpha": 0.7}
        axes.add_collection(lines(segments[sign * value > 0], label=label, zorder=1, **style))
    scatter_by_camp(axes, points, camps.camp_numbers_.numpy(), camps.camps_, size=120)
    name_points(axes, camps.labels_.index, 1.1 * points - 0.05)
    axes.set(aspect="equal", xlim=(-1.25, 1.35), ylim=(-1.25, 1.25))
    axes.set_axis_off()
    figure.legend(loc="outside right upper")
    return figure
