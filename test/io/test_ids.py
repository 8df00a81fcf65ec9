import pandas as pd
import torch
from helpers import rows
from hypothesis import given
from hypothesis import strategies as st
from torch_geometric.data import Batch, Data

from torch_geometric_signed.io import IdMap, read_edges, read_ratings
from torch_geometric_signed.io.ids import with_guard, without_guard
from torch_geometric_signed.transforms import RandomSplit

TABLE = pd.DataFrame({"source": list("abc"), "target": list("bcd"), "sign": [1, -1, 1]})


def test_text_ids_follow_their_nodes_through_pyg():
    data = read_edges(TABLE)
    for nodes in (torch.tensor([1, 2]), torch.tensor([False, True, True, False])):
        part = data.subgraph(nodes)
        assert part.node_id == ["b", "c"] and part.edge_sign.tolist() == [-1]
    assert data.clone().node_id == list("abcd")
    assert Batch.from_data_list([data, data])[1].node_id == list("abcd")


def test_text_ids_of_a_rating_graphs_subgraph(tmp_path):
    part = read_ratings(TABLE).subgraph({"user": torch.tensor([0, 2])})
    torch.save(part.to_dict(), tmp_path / "graph.pt")
    assert torch.load(tmp_path / "graph.pt", weights_only=True)["user"]["node_id"] == ["a", "c"]


def test_as_many_text_ids_as_edges_are_not_taken_for_the_edges():
    ring = read_edges(TABLE.replace("d", "a"))
    train = RandomSplit(0, 0.34)(ring).train
    assert train.node_id == list("abc") and set(rows(train)) < set(rows(ring))
    assert train.subgraph(torch.tensor([2])).node_id == ring.subgraph(torch.tensor([2])).node_id


def test_text_ids_survive_a_weights_only_load(tmp_path):
    torch.save(read_edges(TABLE).to_dict(), tmp_path / "graph.pt")
    loaded = Data.from_dict(torch.load(tmp_path / "graph.pt", weights_only=True))
    assert rows(loaded) == list(TABLE.itertuples(index=False, name=None))


@given(st.text("'=@-+a1", max_size=4))
def test_a_guarded_id_is_no_formula_and_comes_back(id_):
    guarded = with_guard(id_)
    assert without_guard(guarded) == id_
    assert not guarded.startswith(tuple("=@+-")) or guarded[1:].isdigit()


def test_spellings_of_one_id():
    assert IdMap(["@a", "7", "b"]).lookup(["'@a", 7.0, 7, "'b"]).tolist() == [0, 1, 1, -1]
