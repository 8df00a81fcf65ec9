from copy import deepcopy

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

from torch_geometric_signed.train import TrainSettings
from torch_geometric_signed.train.muon import evened_out


def by_svd(matrices):
    left, values, right = torch.linalg.svd(matrices, full_matrices=False)
    values = values / values.norm(dim=-1, keepdim=True)
    for _ in range(4):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    return left * values.unsqueeze(-2) @ right


def take_steps(optimizer, parameters, count):
    for _ in range(count):
        optimizer.zero_grad()
        sum(parameter.sin().sum() for parameter in parameters).backward()
        optimizer.step()


@given(st.lists(st.integers(1, 6), min_size=2, max_size=3))
def test_only_the_singular_values_change(shape):
    matrices = torch.randn(shape, dtype=torch.float64)
    assert_close(evened_out(matrices), by_svd(matrices))


def test_singular_values_far_apart_end_near_one():
    values = torch.linalg.svdvals(evened_out(torch.diag(torch.tensor([50.0, 5.0, 1.0]))))
    assert 0.65 < values.min() <= values.max() < 1.25
    assert not evened_out(torch.zeros(2, 3)).any()


@pytest.mark.parametrize(("weight_decay", "l2"), [(0.3, 0.0), (0.0, 0.3)])
def test_matrices_follow_the_formula_and_vectors_adam(device, weight_decay, l2):
    options = {"weight_decay": weight_decay, "l2": l2, "betas": (0.8, 0.9)}
    shapes = (2, 3, 4), (4,), (1, 4)
    ours = [torch.randn(shape, device=device, requires_grad=True) for shape in shapes]
    matrix, *vectors = deepcopy(ours)
    take_steps(TrainSettings(matrix_step=50, **options).optimizer(ours, 1), ours, 3)

    take_steps(TrainSettings(**options).optimizer(vectors, 1), vectors, 3)
    lr, momentum = 0.001, 0
    for _ in range(3):
        grad = matrix.cos() + l2 * matrix
        momentum = 0.8 * momentum + 0.2 * grad
        step = by_svd(0.8 * momentum + 0.2 * grad)
        matrix = matrix * (1 - lr * weight_decay) - lr * 50 * 4**0.5 * step
    assert_close(ours, [matrix, *vectors], rtol=1e-4, atol=1e-4)


def test_a_restored_optimiser_goes_on_as_before():
    first = [torch.randn(shape, requires_grad=True) for shape in ((3, 4), (4,))]
    optimizer = TrainSettings(matrix_step=50).optimizer(first, 1)
    take_steps(optimizer, first, 2)
    second = deepcopy(first)
    restored = TrainSettings(matrix_step=50).optimizer(second, 1)
    restored.load_state_dict(deepcopy(optimizer.state_dict()))
    take_steps(optimizer, first, 2)
    take_steps(restored, second, 2)
    assert_close(first, second, rtol=0, atol=0)


def test_a_negative_step_is_refused():
    with pytest.raises(ValueError, match="'matrix_step' must not be negative"):
        TrainSettings(matrix_step=-1)
