"""Each feature finds what was planted for it, and agrees with a worked example or a peer."""

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch.testing import assert_close
from torch_geometric.data import Data

from torch_geometric_signed import features
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.features import low_rank, nearest
from torch_geometric_signed.graph import LINKS, RATES, WRITES
from torch_geometric_signed.io.columns import rating_graph
from torch_geometric_signed.loader import Folds
from torch_geometric_signed.ops import SparseMatrix

NETWORK = generate_signed_network(200, 5000, within=0.5, inconsistent=0.05)
NETWORK.update({"edge_weight": torch.ones(5000), "x": torch.ones(200, 3)})
SOCIAL = generate_social_ratings(200, 40, 4000, 4000, inconsistent=0.05, noise=0.2)
SOCIAL[WRITES].edge_index = torch.stack([torch.arange(20) % 7, torch.arange(20)])
ALL = [
    (NETWORK, features.Degrees()),
    (NETWORK, features.Polarities()),
    (NETWORK, features.NodeAttributes(3)),
    (NETWORK, features.Isolated()),
    (NETWORK, features.Tendencies()),
    (NETWORK, features.Spectral(5)),
    (NETWORK, features.AttributeSums(weights=True)),
    (NETWORK, features.ReverseAttributes(weights=True)),
    (NETWORK, features.TendencyLogit()),
    (NETWORK, features.SignVotes(4)),
    (NETWORK, features.Camps()),
    (NETWORK, features.Paths(0)),
    (NETWORK, features.Paths(16)),
    (NETWORK, features.Ends(features.Degrees(), features.Tendencies())),
    (SOCIAL, features.RatingStatistics("user")),
    (SOCIAL, features.Unrated("user")),
    (SOCIAL, features.NeighborOffsets()),
    (SOCIAL, features.RatingBaseline()),
    (SOCIAL, features.RatingVotes(4)),
    (SOCIAL, features.NearestVotes()),
    (SOCIAL, features.NeighborRatings(4)),
    (SOCIAL, features.Author()),
]


def table(feature, data, pairs=None):
    """Return a feature's columns by name."""
    values = feature(data) if pairs is None else feature(data)(torch.as_tensor(pairs))
    return dict(zip(feature.columns, values.t(), strict=True))


def signed(*edges, **attributes):
    source, target, sign = torch.tensor(edges).t()
    edge_index = torch.stack([source, target])
    return Data(
        edge_index=edge_index, edge_sign=sign, num_nodes=int(edge_index.max()) + 1, **attributes
    )


def correlation(a, b):
    return float(np.corrcoef(a, b)[0, 1])


@pytest.mark.parametrize(("data", "feature"), ALL, ids=[repr(feature) for _, feature in ALL])
def test_a_feature_has_one_name_for_each_column(data, feature):
    is_of_pairs = isinstance(feature, features.PairFeature)
    columns = table(feature, data, [[0, 1, 2], [3, 4, 5]] if is_of_pairs else None)
    assert len(columns) == feature.width
    assert all(
        len(c) == (3 if is_of_pairs else 200) and c.isfinite().all() for c in columns.values()
    )


def test_degrees_and_paths_worked_example():
    data = signed((0, 1, 1), (1, 0, 1), (0, 2, -1), (3, 0, 1), (2, 3, -1))
    degrees = {name: c[0] for name, c in table(features.Degrees(), data).items() if c[0] > 0}
    once = {
        "mutual_positive",
        "only_out_negative",
        "only_in_positive",
        "out_positive",
        "out_negative",
    }
    assert degrees.keys() == once | {"in_positive"}
    assert all(degrees["in_positive"] > degrees[name] for name in once)
    paths = table(features.Paths(0), data, [[0], [3]])
    found = {name for name, column in paths.items() if column > 0 and "paths" not in name}
    assert found == {"reverse_positive", "triads_->_->", "share_->_->"}


def test_a_reverse_edge_counts_more_the_stronger_and_the_later_it_is():
    attributes = {"edge_weight": torch.tensor([1.0, 9, 5]), "edge_time": torch.tensor([7, 1, 3])}
    data = signed((1, 0, -1), (2, 0, -1), (3, 0, 1), **attributes)
    columns = table(features.ReverseAttributes(True, True), data, [[0, 0, 0, 1], [1, 2, 3, 2]])
    weight, recency = columns["reverse_negative_weight"], columns["reverse_negative_recency_0.25"]
    assert weight[1] > weight[0] > 0 == weight[2] == weight[3] and recency[0] > recency[1] > 0
    assert (columns["reverse_positive_weight"] > 0).tolist() == [False, False, True, False]


def test_tendencies_are_a_ridge_logistic_regression():
    data = generate_signed_network(30, 80, within=0.5)
    design = torch.eye(30)[data.edge_index.t()].flatten(1).numpy()
    peer = LogisticRegression().fit(design, data.edge_sign)
    ours = table(features.TendencyLogit(), data, data.edge_index)["tendency_logit"]
    assert_close(ours, torch.tensor(peer.decision_function(design)).float(), atol=0.1, rtol=0)


def test_votes_find_planted_factions_that_tendencies_cannot():
    graph, pairs, sign = Folds(NETWORK)[0]
    columns = table(
        features.PairFeatures(features.TendencyLogit(), features.SignVotes(2)), graph, pairs
    )
    assert roc_auc_score(sign, columns["tendency_logit"]) < 0.6
    for side in ("sources", "targets"):
        assert roc_auc_score(sign, columns[f"residuals_{side}_opinion"]) > 0.9


def test_a_vote_follows_the_alike_and_goes_against_the_opposed():
    """Row 0 is like row 1 and opposite to row 2. Row 1 likes column 0; row 2 likes column 1."""
    residual = SparseMatrix(torch.tensor([1, 2]), torch.tensor([0, 1]), (3, 3), torch.ones(2))
    opinion, _ = low_rank.votes(residual, torch.tensor([[2.0, 0], [5, 0], [-1, 0]]))
    liked, disliked, unknown = opinion.at(torch.tensor([[0, 0, 0], [0, 1, 2]]))
    assert liked > 0 and disliked == -liked and unknown == 0


@pytest.mark.parametrize("voters", [1024, 60])
def test_rating_features_find_the_tastes_that_offsets_leave_over(voters, monkeypatch):
    monkeypatch.setattr(nearest, "_VOTERS", voters)
    graph, pairs, rating = Folds(SOCIAL)[0]
    parts = features.RatingBaseline(), features.RatingVotes(2), features.NearestVotes()
    columns = table(features.PairFeatures(*parts, features.NeighborRatings(2)), graph, pairs)
    assert correlation(columns["offsets"], rating) > 0.3
    left_over = rating - columns["offsets"]
    for name in ("residuals_users_opinion", "nearest_users_mean_agreement", "residual_similar"):
        assert correlation(columns[name], left_over) > 0.6, name
    assert correlation(columns["residual_dissimilar"], left_over) < -0.4


def test_nearest_votes_do_not_depend_on_the_blocks(monkeypatch):
    pairs = SOCIAL[RATES].edge_index[:, :50]
    whole = features.NearestVotes()(SOCIAL)(pairs)
    monkeypatch.setattr(nearest, "_BLOCK", 7)
    assert_close(features.NearestVotes()(SOCIAL)(pairs.flip(1)), whole.flip(0))


def test_nearest_votes_are_the_same_for_one_pair_and_for_a_whole_row():
    lookup, items = features.NearestVotes()(SOCIAL), torch.arange(SOCIAL["item"].num_nodes)
    pairs = torch.stack([torch.zeros_like(items), items])
    assert_close(lookup(pairs), torch.cat([lookup(pair) for pair in pairs.split(1, dim=1)]))


def test_each_kind_of_neighbour_is_counted_among_an_items_raters():
    links = SOCIAL[LINKS]
    rated = torch.zeros(200, 40).index_put(tuple(SOCIAL[RATES].edge_index), torch.ones(1))
    sign = torch.zeros(200, 200).index_put(tuple(links.edge_index), links.edge_sign.float())
    columns = table(features.NeighborRatings(2, None), SOCIAL, torch.ones(200, 40).nonzero().t())
    kinds = {
        "similar": sign > 0,
        "dissimilar": sign < 0,
        "fans": sign.t() > 0,
        "foes": sign.t() < 0,
    }
    for kind, neighbors in kinds.items():
        assert_close(
            columns[f"count_{kind}"].expm1().round(), (neighbors.float() @ rated).flatten()
        )


def test_author_worked_example():
    """Ann wrote x and y, which bo loves and cy hates; cy distrusts her. Nobody wrote z."""
    users, items = ["bo", "bo", "cy", "cy", "bo", "cy"], ["x", "z", "x", "z", "w", "w"]
    links, authors = [["cy"], ["ann"], torch.tensor([-1])], [["x", "y"], ["ann", "ann"]]
    data = rating_graph(users, items, [5, 3, 1, 3, 3, 3], links=links, authors=authors)
    columns = table(features.Author(), data, [[0, 1, 2, 0], [3, 3, 3, 1]])  # All on y; bo on z.
    assert columns["author_by_user_residual"].sign().tolist() == [1, -1, 0, 0]
    assert (columns["to_author_negative"] > 0).tolist() == [False, True, False, False]
    assert columns["own_item"].tolist() == [0, 0, 1, 0]
    assert columns["has_author"].tolist() == [1, 1, 1, 0]
