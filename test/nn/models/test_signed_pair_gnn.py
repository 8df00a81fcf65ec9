import pytest
import torch
from numpy.testing import assert_allclose

from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.loader import Episode, Folds
from torch_geometric_signed.nn.models import SignedPairGNN, boosted_trees
from torch_geometric_signed.train import TrainSettings, fit


@pytest.mark.parametrize("regression", [False, True])
def test_the_tensors_predict_what_scikit_learn_does(regression, device, monkeypatch):
    name = "HistGradientBoosting" + ("Regressor" if regression else "Classifier")
    made, kind = [], getattr(boosted_trees, name)
    monkeypatch.setattr(boosted_trees, name, lambda **args: made.append(kind(**args)) or made[0])
    x = torch.randn(3000, 5).round(decimals=1)
    trees = boosted_trees.BoostedTrees(30, regression).to(device)
    trees.fit(x[:2000].to(device), (x[:2000, 0] * x[:2000, 1] + x[:2000, 2]).to(device))
    expected = (made[0].predict if regression else made[0].decision_function)(x.numpy())
    assert_allclose(trees(x.to(device)).cpu(), expected, atol=1e-5)
    assert expected.std() > 0.1


def test_trees_on_a_draw_of_the_rows_learn_the_true_probabilities(device, monkeypatch):
    group = torch.arange(60_000) % 3
    probability = torch.tensor([0.5, 0.95, 0.99])
    sign = torch.where(torch.linspace(0, 1, len(group)) < probability[group], 1.0, -1.0)
    blend, sizes = boosted_trees.BlendedTrees(100).to(device), []
    whole_fit = blend.trees.fit
    monkeypatch.setattr(blend.trees, "fit", lambda *a: sizes.append(len(a[0])) or whole_fit(*a))
    # This network is too sure of all groups, which must not carry over.
    blend.fit([(group[:, None].float().to(device), sign, torch.full_like(sign, 6).to(device))])
    learned = blend.trees(torch.arange(3.0, device=device)[:, None]).cpu()
    assert_allclose(learned, probability.logit(), atol=0.25)
    assert sizes[0] < len(sign) / 3


def test_numbers_are_rounded_to_the_nearest_quantile_of_their_column():
    x = torch.stack([torch.randn(621), torch.arange(621.0) == 7], dim=1)
    levels = x[:, 0].sort().values[::10]
    rounded = boosted_trees._rounded_to_quantiles(x)
    assert_allclose(rounded[:, 0], levels[(x[:, :1] - levels).abs().argmin(dim=1)])
    assert rounded[:, 1].equal(x[:, 1])


@pytest.mark.parametrize(
    ("side", "limit", "is_kept"), [(1, 9999, True), (-1, 9999, False), (1, 9, False)]
)
def test_trees_are_kept_only_if_they_help_validation(side, limit, is_kept):
    graph, pairs, sign = Folds(generate_signed_network(100, 3000), 5)[0]
    model, settings = (
        SignedPairGNN(num_trees=30, rank=0),
        TrainSettings(steps=1, refine_below=limit),
    )
    fit(model, graph, Episode(graph, pairs, side * sign), settings)
    assert (model.trees.share > 0) == is_kept


def test_a_huge_graph_gets_narrower_tables_and_the_same_columns():
    usual, huge = (SignedPairGNN(num_nodes=n).pair_features for n in (10**5, 10**6))
    assert [(f.parts[1].rank, f.parts[2].rank) for f in (usual, huge)] == [(64, 32), (32, 16)]
    assert usual.columns == huge.columns


def test_isolated_pairs_count_once_however_long_the_training():
    data = generate_signed_network(200, 300)
    counts = []
    for steps in (4, 20):
        model = SignedPairGNN(rank=0, factors=0, max_camps=0)
        fit(model, data, settings=TrainSettings(steps=steps, folds=4))
        counts.append(model.head.isolated_seen.tolist())
    expected = sum(
        (~torch.isin(pairs, graph.edge_index)).sum(dim=1) for graph, pairs, _ in Folds(data, 4)
    )
    assert counts[0] == counts[1] == expected.tolist()
