"""Functions that are one operator in compiled graphs, and are called directly outside them.

Dispatching an operator takes longer than a small graph's work.
"""

from collections.abc import Callable
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

import torch
from torch import Tensor
from torch.library import custom_op

# Not every release of torch says that it is compiling while it traces a backward pass.
_is_traced = ContextVar("is_traced", default=False)


def opaque[F: Callable[..., Any]](
    fake: Callable[..., Any],
    save: Callable[..., None] | None = None,
    backward: Callable[..., Any] | None = None,
) -> Callable[[F], F]:
    """Decorate a function whose outputs have the shapes of ``fake``'s.

    One that has gradients also needs ``save(ctx, inputs, output)`` and ``backward(ctx, *grads)``.
    """

    def decorate(function: F) -> F:
        name = f"torch_geometric_signed::{function.__name__}"
        operator, eager = custom_op(name, function, mutates_args=()), cast(Any, function)
        operator.register_fake(fake)
        if save is not None and backward is not None:
            operator.register_autograd(_traced(backward), setup_context=save)
            eager = _with_gradients(function, save, backward)

        @wraps(function)
        def call(*args: Any) -> Any:
            is_compiling = torch.compiler.is_compiling() or _is_traced.get()
            return operator(*args) if is_compiling else eager(*args)

        return cast(F, call)

    return decorate


def _traced(backward: Callable[..., Any]) -> Callable[..., Any]:
    def call(*args: Any) -> Any:
        token = _is_traced.set(True)
        try:
            return backward(*args)
        finally:
            _is_traced.reset(token)

    return call


def _with_gradients(
    function: Callable[..., Any], save: Callable[..., None], backward: Callable[..., Any]
) -> Callable[..., Any]:
    def forward(ctx: Any, *inputs: Any) -> Any:
        output = function(*inputs)
        save(ctx, inputs, output)
        return output

    passes = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    recorded: Any = type(function.__name__, (torch.autograd.Function,), passes)

    def call(*args: Any) -> Any:
        needs_grad = any(isinstance(arg, Tensor) and arg.requires_grad for arg in args)
        return recorded.apply(*args) if needs_grad else function(*args)

    return call
