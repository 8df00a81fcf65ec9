import networkx as nx
import pytest
import scipy.sparse
import torch

from torch_geometric_signed import io


def test_networkx_both_ways():
    graph = nx.DiGraph([("a", "b", {"weight": -2.0}), ("b", "a", {"sign": 1, "weight": 3.0})])
    graph.add_node("alone")
    data = io.from_networkx(graph)
    assert data.node_id.tolist() == ["a", "b", "alone"] and data.edge_sign.tolist() == [-1, 1]
    back = io.to_networkx(data)
    assert list(back) == list(graph) and back.is_directed()
    assert back["a"]["b"] == {"sign": -1, "weight": 2} and back["b"]["a"] == graph["b"]["a"]


def test_an_undirected_networkx_graph():
    graph = nx.Graph([(5, 9, {"mood": -1})])
    with pytest.raises(ValueError, match="no 'sign' or 'weight'"):
        io.from_networkx(graph)
    data = io.from_networkx(graph, "mood")
    assert data.edge_index.tolist() == [[0, 1], [1, 0]]
    assert list(io.to_networkx(data).edges(data="sign")) == [(5, 9, -1)]


def test_scipy_both_ways():
    matrix = scipy.sparse.csr_array([[0, -2.5, 0], [1, 0, 0], [0, 0, 0]])
    data = io.from_scipy(matrix)
    assert data.edge_index.tolist() == [[0, 1], [1, 0]] and data.edge_sign.tolist() == [-1, 1]
    assert (io.to_scipy(data).toarray() == matrix.toarray()).all()


def test_positive_and_negative_edges_both_ways():
    edges = torch.tensor([[0, 1], [1, 2]]), torch.tensor([[3], [0]])
    data = io.from_pos_neg(*edges)
    assert data.num_nodes == 4 and data.edge_sign.tolist() == [1, 1, -1]
    torch.testing.assert_close(io.to_pos_neg(data), edges)
