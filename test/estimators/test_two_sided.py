import gzip
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import torch
from helpers import REAL_DATA, graphs, needs_real_data
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

from torch_geometric_signed import LinkSignClassifier, analysis
from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import Bonanza, House, Review
from torch_geometric_signed.io import read_edges
from torch_geometric_signed.io.two_sided import as_two_sided
from torch_geometric_signed.loader import SignedLinkLoader
from torch_geometric_signed.transforms import RandomSplit

VOTES = ("voter", "on", "bill")
rng = np.random.default_rng(0)
# Voter k and bill k have nothing to do with each other.
PARTY, SPONSOR = rng.choice([1, -1], (2, 40))
PAIRS = rng.permutation(np.indices((40, 40)).reshape(2, -1).T)[:1000]
SIGNS = PARTY[PAIRS[:, 0]] * SPONSOR[PAIRS[:, 1]]


def classifier(**options):
    return LinkSignClassifier("pair-gnn-fast", random_state=0, device="cpu", **options)


def hetero():
    data = HeteroData(voter={"num_nodes": 40}, bill={"num_nodes": 40})
    data[VOTES].edge_index, data[VOTES].edge_sign = torch.tensor(PAIRS.T), torch.tensor(SIGNS)
    return data


def test_the_sides_stay_apart_however_they_are_given(tmp_path):
    model = classifier(bipartite=True).fit(PAIRS[:800], SIGNS[:800])
    expected = model.predict_proba(PAIRS[800:])
    assert len(model.ids_) == 80 and model.score(PAIRS[800:], SIGNS[800:]) == 1
    table = pd.DataFrame({"User ID": PAIRS[:, 0], "item": PAIRS[:, 1], "sign": SIGNS})
    model.save(tmp_path / "model")
    for other in (
        classifier().fit(table.iloc[:800, :2], SIGNS[:800]),
        classifier().fit(read_edges(table[:800])),
        LinkSignClassifier.load(tmp_path / "model", device="cpu"),
    ):
        assert other.bipartite_
        assert_array_equal(other.predict_proba(PAIRS[800:].astype(str)), expected)
    assert len(classifier(bipartite=False).fit(table.iloc[:, :2], SIGNS).ids_) == 40
    assert not model.held_out(PAIRS[:5]).any() and model.evidence(0, 0).empty


@pytest.mark.parametrize("transform", [lambda data: data, ToUndirected()])
def test_hetero_data_is_split_fitted_and_scored(transform):
    train, _, test = RandomSplit(0, 0.2)(transform(hetero()))
    assert {store.num_edges for store in test.edge_stores} == {800}
    assert classifier().fit(train).evaluate(test)["auc"] > 0.99


def test_the_loader_hides_a_target_in_the_reverse_relation_too():
    batch = next(iter(SignedLinkLoader(ToUndirected()(hetero()), [-1, -1], batch_size=30)))
    targets = set(map(tuple, batch[VOTES].edge_label_index.t().tolist()))
    edges = torch.cat([batch[VOTES].edge_index, batch["bill", "voter"].edge_index.flip(0)], dim=1)
    assert len(targets) == 30 and not targets & set(map(tuple, edges.t().tolist()))
    assert_array_equal(batch[VOTES].edge_label, SIGNS[:30])


def test_new_nodes_join_their_own_side():
    model = classifier(bipartite=True).fit(PAIRS, SIGNS)
    model.update(np.column_stack([np.full(20, 77), np.arange(20)]), SPONSOR[:20])
    assert_array_equal(model.predict([[77, bill] for bill in range(20, 40)]), SPONSOR[20:])
    scores = model.node_scores()
    assert len(scores) == 81 and np.isnan(scores.loc["source:77", "risk"])


def test_contradictions_are_refused():
    with pytest.raises(ValueError, match="undirected"):
        classifier(bipartite=True, undirected=True).fit(PAIRS, SIGNS)
    with pytest.raises(ValueError, match="two sides"):
        classifier(bipartite=False).fit(hetero())


@given(graphs(max_edges=30, signs=(1, -1)))
def test_four_cycles_against_a_search(graph):
    edge_index, edge_sign, size = graph
    sign = dict(zip(map(tuple, edge_index.t().tolist()), edge_sign.tolist(), strict=True))
    products = [
        np.prod([sign.get((u, v), 0) for u in sources for v in targets])
        for sources in combinations(range(size), 2)
        for targets in combinations(range(size), 2)
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(analysis, "_PATHS_AT_ONCE", 5)
        data = Data(edge_index=edge_index, edge_sign=edge_sign, num_nodes=size)
        summary = analysis.describe(as_two_sided(data))
    assert summary.four_cycles == np.count_nonzero(products)
    assert summary.four_cycles == 0 or summary.balanced == products.count(1) / summary.four_cycles


def test_the_command_remembers_the_sides(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = np.column_stack([PAIRS, SIGNS])
    np.savetxt("train.txt", rows[:800], "%d"), np.savetxt("test.txt", rows[800:], "%d")
    fit = "fit signs train.txt --bipartite --model pair-gnn-fast --device cpu --out model"
    assert main(fit.split()) == 0 and main(["inspect", "train.txt", "--bipartite"]) == 0
    assert "100.0% balanced" in capsys.readouterr().out
    assert main(["predict", "model", "test.txt"]) == 0
    predicted = np.loadtxt(capsys.readouterr().out.splitlines()[1:], delimiter=",")
    assert_allclose(predicted[:, [0, 1, 3]], rows[800:])
    assert main(["evaluate", "model", "test.txt"]) == 0 and "200 pairs" in capsys.readouterr().out
    assert main(["predict", "model", "test.txt", "--no-bipartite"]) == 1


def test_a_data_set_keeps_its_published_split(tmp_path):
    (raw := tmp_path / "review-2" / "raw").mkdir(parents=True)
    rows = {"training": "0\t0\t1\n1\t0\t-1\n", "validation": "1\t2\t1\n", "testing": "0\t1\t-1\n"}
    for part, text in rows.items():
        (raw / f"review-2_{part}.txt").write_text(f"2\t3\t4\n{text}")
    train, _, test = Review(tmp_path, split=2).splits()
    assert train.num_edges == 2 and test.edge_label.tolist() == [-1]
    assert [test.node_id[k] for k in test.edge_label_index[:, 0].tolist()] == [
        "source:0",
        "target:1",
    ]
    (raw / "review-2_testing.txt").write_text("2\t3\t4\n")
    with pytest.raises(ValueError, match="3 links, and not 4"):
        Review(tmp_path, split=2)


@needs_real_data
@pytest.mark.parametrize(
    ("kind", "nodes", "edges"), [(Bonanza, 9892, 36543), (House, 1796, 114378), (Review, 486, 1170)]
)
def test_the_real_data_sets(kind, nodes, edges, tmp_path, monkeypatch):
    for file in (REAL_DATA / "bipartite").glob(f"{kind.stem}-1_*"):
        (tmp_path / file.stem).write_bytes(gzip.decompress(file.read_bytes()))
    monkeypatch.setenv("PYG_SIGNED_MIRROR", str(tmp_path))
    data = kind(tmp_path)[0]
    assert (data.num_nodes, data.num_edges) == (nodes, edges)
    assert_allclose(data.edge_part.bincount() / edges, [0.85, 0.05, 0.1], atol=0.002)
