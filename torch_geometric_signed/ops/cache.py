from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import torch

T = TypeVar("T")


def cached(store: dict[Any, Any], key: Hashable, build: Callable[[], T]) -> T:
    """Return ``store[key]``, building it on first use."""
    if key not in store:
        if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
            store[key] = build()
        else:
            # Tensors made in inference mode could not serve a later training step.
            with torch.inference_mode(False):
                store[key] = build()
    return store[key]
