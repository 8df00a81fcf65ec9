import pytest
import torch

from torch_geometric_signed.datasets import generate_polarized_blocks, generate_signed_blocks
from torch_geometric_signed.graph import is_mirrored, pair_keys


def test_signed_blocks_have_their_sizes_densities_and_flips():
    data = generate_signed_blocks(700, 3, 0.2, 0.05, flip=0.15, size_ratio=4)
    sizes, is_within = data.y.bincount(), data.y[data.edge_index].diff(dim=0)[0] == 0
    assert sizes.tolist() == [100, 200, 400] and is_mirrored(data) and not data.has_self_loops()
    assert len(pair_keys(data.edge_index).unique()) == data.num_edges
    assert is_within.sum() / (sizes * (sizes - 1)).sum() == pytest.approx(0.2, abs=0.005)
    assert (~is_within).sum() / (700**2 - sizes.square().sum()) == pytest.approx(0.05, abs=0.003)
    assert (is_within != (data.edge_sign > 0)).float().mean() == pytest.approx(0.15, abs=0.01)
    assert torch.equal(generate_signed_blocks().edge_index, generate_signed_blocks().edge_index)


def test_polarized_blocks_have_random_signs_outside_their_communities():
    data = generate_polarized_blocks(600, 2, 150, 0.2, flip=0)
    first, second = data.y[data.edge_index]
    is_inside = (first >= 0) & (first // 2 == second // 2)
    assert (data.y + 1).bincount().tolist() == [300, 75, 75, 75, 75]
    assert torch.equal((first == second)[is_inside], data.edge_sign[is_inside] > 0)
    assert data.edge_sign[~is_inside].float().mean().abs() < 0.03


def test_impossible_arguments_are_refused():
    with pytest.raises(ValueError, match="Chances"):
        generate_signed_blocks(flip=1.5)
    with pytest.raises(ValueError, match="do not fit"):
        generate_polarized_blocks(100, 2, 60)
