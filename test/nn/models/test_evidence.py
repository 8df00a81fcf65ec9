"""The inputs of our own two models, against direct computations."""

import dense
import torch
from helpers import random_graph
from torch.nn.functional import normalize
from torch.testing import assert_close

from torch_geometric_signed.nn.models.link_evidence import LinkEvidence
from torch_geometric_signed.nn.models.rating_evidence import RatingEvidence
from torch_geometric_signed.nn.models.social_evidence import AuthorEvidence, SocialEvidence
from torch_geometric_signed.ops import (
    RatingMatrix,
    SignedAdjacency,
    SparseMatrix,
    low_rank,
    nearest,
)

U, ITEMS = 8, 6
PAIRS = torch.ones(U, ITEMS).nonzero().t()


def random_matrix():
    known = (torch.rand(U, ITEMS) < 0.6).float()
    values, index = torch.randn(U, ITEMS) * known, known.nonzero().t()
    return known, values, SparseMatrix(*index, (U, ITEMS), values[*index])


def rating_evidence():
    known, _, matrix = random_matrix()
    ratings = RatingMatrix(known.nonzero().t(), matrix.value, (U, ITEMS))
    evidence = RatingEvidence(ratings, 2, nearest=False)
    residual = torch.zeros(U, ITEMS).masked_scatter(known > 0, evidence.residual.value)
    return known, residual, evidence


def test_low_rank_votes():
    (known, values, matrix), embedding = random_matrix(), torch.randn(U, 3)
    cosine, count = normalize(embedding) @ normalize(embedding).t(), known.sum(dim=0)
    opinion, likeness = low_rank.votes(matrix, embedding)
    assert_close(opinion.at(PAIRS), (cosine @ values / (count + 3).sqrt()).flatten())
    assert_close(likeness.at(PAIRS), (cosine @ known / (count + 1)).flatten())


def test_nearest_rows_with_and_without_a_cap_on_voters(monkeypatch):
    known, values, matrix = random_matrix()
    overlap, size = known @ known.t(), known.sum(dim=1) + 3
    agreement, cosine = values @ values.t() / (overlap + 20), overlap**2 / size / size[:, None]
    kernels = torch.stack([agreement, 4 * agreement * agreement.abs(), cosine, 16 * cosine**3])
    monkeypatch.setattr(nearest, "_BLOCK", 7)
    for voters in (U, 3):
        monkeypatch.setattr(nearest, "_VOTERS", voters)
        chosen = size.argsort(descending=True, stable=True)[:voters]
        weight = kernels[:, :, chosen].abs() @ known[chosen]
        mean = 4 * kernels[:, :, chosen] @ values[chosen] / (weight + 0.1)
        expected = torch.cat([mean, weight.log1p()]).flatten(1).t()
        assert_close(nearest.NearestRows(matrix).votes(PAIRS.flip(1)), expected.flip(0))


def test_each_kind_of_neighbour_reports_its_ratings_of_the_item():
    (known, residual, evidence), (edge_index, _) = rating_evidence(), random_graph(U)
    edge_index = edge_index.unique(dim=1)
    sign = torch.randint(2, edge_index.shape[1:]) * 2 - 1
    relation = sign * torch.randint(2, sign.shape)
    out = SocialEvidence(evidence, SignedAdjacency(edge_index, sign, U), relation).of_pairs(PAIRS)
    groups = [(edge_index.flip(0), signs) for signs in (relation, sign * (relation == 0))]
    kinds = [(*group, value) for group in (*groups, (edge_index, sign)) for value in (1, -1)]
    for column, kind in enumerate(kinds):
        neighbors = dense.adjacency(*kind, (U, U), mean=False).float()
        count = (neighbors @ known).flatten()
        assert_close(out[:, column], (3 * (neighbors @ residual).flatten() / (count + 2)).asinh())
        assert_close(out[:, 6 + column], count.log1p())


def test_author_evidence():
    known, _, evidence = rating_evidence()
    links = SignedAdjacency(torch.tensor([[2, 0], [0, 3]]), torch.tensor([-1, 1]), U)
    writes = torch.tensor([[0, 0, 1], [0, 1, 2]])
    out = AuthorEvidence(evidence, links, writes).of_pairs(PAIRS).view(U, ITEMS, -1)
    assert_close(out[:, 0, 3], known[:, :2].sum(dim=1).log1p())
    assert out[2, 1, 6:].tolist() == [0, 2, 0, 0] and out[3, 1, 6:].tolist() == [0, 0, 2, 0]
    assert out[1, 2, 4] == 1 and not out[:, 3:].any()


def test_tendencies_solve_their_logistic_regression():
    edge_index, sign = random_graph(30, num_edges=60)
    sign = torch.where(sign < 0, -1, 1)
    evidence = LinkEvidence(SignedAdjacency(edge_index, sign, 30), torch.empty(60, 0), rank=0)
    effect = evidence.tendencies[:, :2].clone().requires_grad_()
    logit = evidence.mean + effect[edge_index[0], 0] + effect[edge_index[1], 1]
    (effect.square().sum() / 2 - (sign * logit).sigmoid().log().sum()).backward()
    assert effect.abs().max() > 0.3 and effect.grad.abs().max() < 0.01
    assert_close(evidence.of_pairs(edge_index)[:, 0], logit)
