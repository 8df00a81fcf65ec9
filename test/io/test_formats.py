"""Matrices and graph files, as the libraries that own the formats write them."""

import gzip
import tracemalloc

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse
from helpers import rows

from torch_geometric_signed.io import TableError, files, read_edges

VALUES = np.array([[0, 2.5, -1, 0], [-3, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0]])
NAMES = ["wren", "tern", "kite", "lone"]
MATRIX = pd.DataFrame(VALUES, NAMES, NAMES)


def entries(ids):
    return {(ids[i], ids[j], VALUES[i, j]) for i, j in zip(*VALUES.nonzero(), strict=True)}


def assert_is_the_matrix(data, ids):
    assert set(rows(data)) == entries(ids) and data.node_id.tolist() == list(ids)


@pytest.mark.parametrize(
    ("write", "name"),
    [(nx.write_graphml, "g.graphml"), (nx.write_gml, "g.gml"), (nx.write_pajek, "g.net.gz")],
)
def test_networkx_formats(tmp_path, write, name):
    write(nx.from_pandas_adjacency(MATRIX, nx.DiGraph), tmp_path / name)
    assert_is_the_matrix(read_edges(tmp_path / name), NAMES)


def test_an_undirected_graph_with_worded_signs_under_another_suffix(tmp_path):
    graph = nx.Graph([(1, 2, {"mood": "foe", "since": 3}), (2, 3, {"mood": "ally", "since": 4})])
    nx.write_graphml(graph, tmp_path / "g.xml")
    with pytest.raises(TableError, match=r"\.xml files.*'format'"):
        read_edges(tmp_path / "g.xml")
    data = read_edges(tmp_path / "g.xml", format="graphml", columns=["source", "target", "mood"])
    assert set(rows(data)) == {(1, 2, -1), (2, 1, -1), (2, 3, 1), (3, 2, 1)}


def test_scipys_formats(tmp_path):
    scipy.sparse.save_npz(tmp_path / "m.npz", scipy.sparse.csr_matrix(VALUES))
    scipy.io.mmwrite(tmp_path / "m.mtx", scipy.sparse.coo_matrix(VALUES))
    assert_is_the_matrix(read_edges(tmp_path / "m.npz"), range(4))
    assert_is_the_matrix(read_edges(tmp_path / "m.mtx"), range(1, 5))


def test_a_matrix_of_two_kinds_of_node(tmp_path):
    scipy.sparse.save_npz(tmp_path / "m.npz", scipy.sparse.csr_matrix(VALUES[:3]))
    with pytest.raises(TableError, match="'bipartite'"):
        read_edges(tmp_path / "m.npz")
    assert read_edges(tmp_path / "m.npz", bipartite=True).num_nodes == 7


def test_a_labelled_matrix_is_recognised(tmp_path):
    MATRIX.to_csv(tmp_path / "m.csv", sep=";", decimal=",")
    MATRIX.replace(0, np.nan).to_excel(tmp_path / "m.xlsx")
    (tmp_path / "reordered.csv").write_text(MATRIX.iloc[:, ::-1].to_csv().replace("\n", ",\n"))
    assert_is_the_matrix(read_edges(tmp_path / "reordered.csv"), NAMES)
    for source in (tmp_path / "m.csv", tmp_path / "m.xlsx", MATRIX, MATRIX + np.eye(4)):
        assert_is_the_matrix(read_edges(source), NAMES)


@pytest.mark.parametrize(("header", "ids"), [(False, range(4)), (True, NAMES)])
def test_a_matrix_without_row_labels_needs_the_option(tmp_path, header, ids):
    MATRIX.to_csv(tmp_path / "m.csv", index=False, header=header)
    with pytest.raises(TableError, match="'format'"):
        read_edges(tmp_path / "m.csv")
    assert_is_the_matrix(read_edges(tmp_path / "m.csv", format="matrix"), ids)


def test_recboles_net_file_is_a_table(file):
    assert rows(read_edges(file("source_id:token\ttarget_id:token\n1\t2\n", "f.net"))) == [
        (1, 2, 1)
    ]


@pytest.mark.parametrize("suffix", ["gexf", "json", "mat", "pkl", "xls"])
def test_another_format_is_named(file, suffix):
    with pytest.raises(TableError, match=rf"\.{suffix} files cannot be read"):
        read_edges(file("a,b,-1\n", f"e.{suffix}"))


@pytest.mark.parametrize("suffix", ["graphml", "gml", "pajek", "mtx", "npz"])
def test_a_file_that_is_not_what_its_suffix_says(file, suffix):
    with pytest.raises(TableError, match=rf"e\.{suffix}"):
        read_edges(file("a,b,-1\n", f"e.{suffix}"))


def test_a_large_gzip_is_measured_before_it_is_kept(file, monkeypatch):
    monkeypatch.setattr(files, "_UNMEASURED_BYTES", 1 << 16)
    assert read_edges(file(gzip.compress(b"a,b,-1\n" * 20_000), "e.gz")).num_edges == 20_000
    monkeypatch.setattr(files, "MAX_BYTES", 1 << 24)
    path = file(gzip.compress(b"a,b,-1\n" * 3_000_000, 1), "e.gz")
    tracemalloc.start()
    with pytest.raises(TableError, match="limit"):
        read_edges(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 21
