from collections.abc import Callable, Hashable
from functools import cache, wraps
from typing import Any

import torch


def cached[T](store: dict[Any, Any], key: Hashable, build: Callable[[], T]) -> T:
    """Return ``store[key]``, building it on first use."""
    if key not in store:
        if torch.compiler.is_compiling() or not torch.is_inference_mode_enabled():
            store[key] = build()
        else:
            # Tensors made in inference mode could not serve a later training step.
            with torch.inference_mode(False):
                store[key] = build()
    return store[key]


def constant[T](build: Callable[..., T]) -> Callable[..., T]:
    """Decorate a function of sizes, types and devices, so that its tensors are built once."""
    kept = cache(torch.inference_mode(False)(build))

    @wraps(build)
    def get(*args: Hashable) -> T:
        return build(*args) if torch.compiler.is_compiling() else kept(*args)

    return get
