"""Users' labels as signs. What a 0 means is fixed at ``fit``, and never guessed afterwards."""

from typing import Any, Literal

import numpy as np
from torch import Tensor

from torch_geometric_signed.io.columns import as_numbers

#: ``"unseen"`` if the training labels had no zero.
type Zero = Literal["negative", "neutral", "unseen"]


def meaning_of_zero(labels: Tensor) -> Zero:
    """Return what 0 stands for among training labels: negative if all of them are 0 or 1."""
    if not (labels == 0).any():
        return "unseen"
    return "negative" if ((labels == 0) | (labels == 1)).all() else "neutral"


def label_signs(labels: Any, name: str, length: int, zero: Zero) -> np.ndarray:
    """Return -1, 0 or 1 for each label. ``False`` is always negative."""
    numbers = as_numbers(labels, name, length).numpy()
    sign, has_zeros = np.sign(numbers).astype(np.int64), (numbers == 0).any()
    if is_boolean(labels) or (zero == "negative" and np.isin(numbers, (0, 1)).all()):
        return 2 * sign - 1
    if has_zeros and zero == "negative":
        raise ValueError(f"The model learned 0 as negative, but '{name}' has other labels than 0/1")
    if has_zeros and zero == "unseen" and not (numbers < 0).any():
        raise ValueError(
            f"'{name}' has zeros and no negative label, but the model learned from -1 and +1. If 0 "
            "means negative, pass 2 * labels - 1. If it means that there is no link, as after "
            "PyG's RandomLinkSplit, these are no signs: use RandomSplit"
        )
    return sign


def is_boolean(labels: Any) -> bool:
    return np.asarray(labels.cpu() if isinstance(labels, Tensor) else labels).dtype == bool


def refuse_existence_labels(edge_label: Tensor) -> None:
    """Refuse what ``RandomLinkSplit`` writes: floats, 1 for links and then 0 for other pairs."""
    is_sorted = edge_label.is_floating_point() and bool((edge_label.diff() <= 0).all())
    if is_sorted and set(edge_label.unique().tolist()) in ({0, 1}, {1}) and len(edge_label) > 1:
        raise ValueError(
            "'edge_label' looks like the output of PyG's RandomLinkSplit, which only says whether "
            "a link exists. Use our RandomSplit; or if these are true labels, pass them as 'y'"
        )
