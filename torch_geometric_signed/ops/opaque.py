from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import torch
from torch.library import custom_op

F = TypeVar("F", bound=Callable[..., Any])


def opaque(fake: Callable[..., Any]) -> Callable[[F], F]:
    """Make a function without gradients one operator of compiled graphs, with ``fake``'s shapes.

    Outside them it is called directly, as dispatching takes longer than a small graph's work.
    """

    def decorate(function: F) -> F:
        operator = custom_op(
            f"torch_geometric_signed::{function.__name__}", function, mutates_args=()
        )
        operator.register_fake(fake)

        @wraps(function)
        def call(*args: Any) -> Any:
            return operator(*args) if torch.compiler.is_compiling() else function(*args)

        return cast(F, call)

    return decorate
