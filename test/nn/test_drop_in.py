"""What makes a layer a drop-in for PyG, checked for every layer."""

import copy
import pickle
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass

import dense
import pytest
import torch
from helpers import assert_same_function, graphs, leaf, random_graph
from hypothesis import given
from torch.testing import assert_close
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import MessagePassing, Sequential, to_hetero
from torch_geometric.transforms import ToSparseTensor

from torch_geometric_signed import SignedAdjacency
from torch_geometric_signed.nn import (
    BalancedSignedConv,
    ConsistencyReconstruct,
    DirectedSignedConv,
    NeutralConv,
    PolarityEncoding,
)
from torch_geometric_signed.ops import backends, convolve
from torch_geometric_signed.ops.attention import in_blocks
from torch_geometric_signed.ops.backends import with_torch

N, WIDTH = 7, 4


@dataclass
class Case:
    name: str
    make: Callable  # (in_channels, **kwargs) -> layer
    reference: Callable
    parts: int = 1  # x is this many times in_channels wide
    maps_x: bool = True  # It has weights whose shape follows in_channels.
    per_node: bool = True

    def build(self, in_channels=WIDTH, **kwargs):
        return self.make(in_channels, **kwargs).double()

    def features(self, num_nodes=N, width=WIDTH):
        return leaf(num_nodes, self.parts * width)


def conv_case(name, cls, reference, parts, maps_x=True, **options):
    def make(in_channels, **kwargs):
        return cls(in_channels, WIDTH, first_aggr=parts == 1, **options, **kwargs)

    return Case(name, make, reference, parts, maps_x)


BALANCED, NEUTRAL = (BalancedSignedConv, dense.balanced), (NeutralConv, dense.neutral)
CASES = [
    conv_case("sgcn-first", *BALANCED, 1),
    conv_case("sgcn-deep", *BALANCED, 2),
    conv_case("sgcn-no-self", *BALANCED, 2, self_term=False),
    conv_case("essrec-deep", *BALANCED, 2, maps_x=False, form="essrec"),
    conv_case("attention-first", *BALANCED, 1, form="attention", heads=2),
    conv_case("attention-deep", *BALANCED, 2, form="attention", heads=2),
    conv_case("attention-no-self", *BALANCED, 2, form="attention", self_term=False),
    conv_case("neutral-first", *NEUTRAL, 1),
    conv_case("neutral-deep", *NEUTRAL, 3, maps_x=False),
    Case("directed", lambda c, **kwargs: DirectedSignedConv(c, WIDTH, **kwargs), dense.directed),
    Case(
        "reconstruct",
        lambda _, **kwargs: ConsistencyReconstruct(0.1, **kwargs),
        dense.reconstruct,
        maps_x=False,
        per_node=False,
    ),
    Case(
        "polarity",
        lambda _, **kwargs: PolarityEncoding(WIDTH, act="tanh", **kwargs),
        dense.polarity,
        maps_x=False,
    ),
]


def cases(condition=lambda case: True):
    chosen = [case for case in CASES if condition(case)]
    return pytest.mark.parametrize("case", chosen, ids=[case.name for case in chosen])


all_cases, node_cases = cases(), cases(lambda case: case.per_node)


def call(layer, x, edges, edge_sign=None, edge_weight=None, **kwargs):
    """Call any layer with the arguments that it takes."""
    if isinstance(layer, PolarityEncoding):
        kwargs.setdefault("size", tuple(map(len, x)) if isinstance(x, tuple) else x.size(0))
        return layer(edges, edge_sign, edge_weight, **kwargs)
    if isinstance(layer, ConsistencyReconstruct):
        return layer(x, edges, edge_sign, **kwargs)
    return layer(x, edges, edge_sign, edge_weight, **kwargs)


class Model(torch.nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.layer = layer

    def forward(self, x, edge_index, edge_sign):
        if isinstance(self.layer, PolarityEncoding):
            return self.layer(edge_index, edge_sign, size=x.size(0))
        return self.layer(x, edge_index, edge_sign)


@pytest.fixture(autouse=True)
def on_each_device(device):
    with nullcontext() if device == "cpu" else torch.device(device):
        yield


@pytest.fixture(params=["fused", "blocks", "scatter"])
def path(request, monkeypatch):
    """Return a function that puts a layer on one of its paths."""
    if request.param == "blocks":
        monkeypatch.setattr(convolve, "_BLOCK", 20)
        monkeypatch.setattr(convolve, "_WIDE", 1)
        monkeypatch.setattr(in_blocks, "_BLOCK", 40)
        monkeypatch.setattr(backends, "_attention_on_cpu", lambda: "torch")

    def choose(layer):
        layer.fuse = request.param != "scatter"
        return layer

    return choose


@all_cases
@given(graphs())
def test_matches_the_dense_equations(case, path, graph):
    edge_index, edge_sign, num_nodes = graph
    layer, x = path(case.build()), case.features(num_nodes)
    out = call(layer, x, edge_index, edge_sign)
    expected = case.reference(layer, x, x, edge_index, edge_sign)
    assert_same_function(out, expected, [x, *layer.parameters()])


@all_cases
@pytest.mark.parametrize("learn_weights", [True, False])
def test_edge_weight(case, path, device, learn_weights):
    layer, x, graph = path(case.build()), case.features(), random_graph()
    weight = leaf(24).requires_grad_(learn_weights)
    on_device = copy.deepcopy(layer).to(device)
    out = call(on_device, *(t.to(device) for t in (x, *graph, weight)))
    assert_same_function(out, case.reference(layer, x, x, *graph, weight), [x, weight])


def sparse_tensor(edge_index, edge_sign):
    SparseTensor = pytest.importorskip("torch_sparse").SparseTensor
    col, row = edge_index
    return (SparseTensor(row=row, col=col, value=edge_sign, sparse_sizes=(N, N), is_sorted=True),)


def csr(edge_index, edge_sign):
    ptr = torch.searchsorted(edge_index[1].contiguous(), torch.arange(N + 1))
    return (torch.sparse_csr_tensor(ptr, edge_index[0], edge_sign * 3.0, (N, N)),)


FORMS = {
    "int32": lambda edge_index, sign: (edge_index.int(), sign.to(torch.int8)),
    "ratings": lambda edge_index, sign: (edge_index, sign * 7.5),
    "EdgeIndex": lambda edge_index, sign: (
        EdgeIndex(edge_index, sparse_size=(N, N), sort_order="col"),
        sign,
    ),
    "coo": lambda edge_index, sign: (torch.sparse_coo_tensor(edge_index.flip(0), sign, (N, N)),),
    "csr": csr,
    "SparseTensor": sparse_tensor,
    "SignedAdjacency": lambda edge_index, sign: (SignedAdjacency(edge_index, sign, N),),
    "new signs": lambda edge_index, sign: (SignedAdjacency(edge_index, -sign, N), sign),
}


@all_cases
@pytest.mark.parametrize("form", FORMS)
def test_graph_forms(case, path, form):
    layer, x, (edge_index, edge_sign) = path(case.build()), case.features(), random_graph()
    edge_index, weight = edge_index[:, edge_index[1].argsort()].contiguous(), leaf(24)
    out = call(layer, x, *FORMS[form](edge_index, edge_sign), edge_weight=weight)
    expected = case.reference(layer, x, x, edge_index, edge_sign, weight)
    assert_same_function(out, expected, [x, weight])


@all_cases
@pytest.mark.parametrize("flow", ["source_to_target", "target_to_source"])
def test_bipartite_in_both_flows(case, path, flow):
    widths = (WIDTH, 6 if case.maps_x else WIDTH)
    layer = path(case.build(widths, flow=flow))
    x = case.features(N, widths[0]), case.features(5, widths[1])
    edge_index, edge_sign = random_graph(N, 5)
    out = call(layer, x, edge_index, edge_sign, size=(N, 5))
    if flow == "target_to_source":
        x, edge_index = x[::-1], edge_index.flip(0)
    expected = case.reference(layer, *x, edge_index, edge_sign)
    assert_same_function(out, expected, [*x, *layer.parameters()])


@cases(lambda case: case.name.startswith(("sgcn", "essrec", "neutral", "directed")))
def test_receivers_without_features(case, path):
    layer, x, graph = path(case.build()), case.features(), random_graph(N, 5)
    expected = case.reference(layer, x, 0 * case.features(5), *graph)
    assert_close(layer((x, None), *graph, size=(N, 5)), expected)


@all_cases
def test_the_output_depends_on_values_and_not_on_which_tensor_holds_them(case, path):
    layer, x, graph = path(case.build()), case.features(), random_graph()
    assert_close(call(layer, (x, x), *graph), call(layer, (x, x.clone()), *graph))


@all_cases
@pytest.mark.parametrize("weighted", [True, False])
def test_after_to_sparse_tensor(case, weighted):
    layer, x = case.build(), case.features()
    edge_index = torch.tensor([[0, 1, 2, 3, 4, 5], [1, 0, 0, 6, 1, 1]])
    data = Data(edge_index=edge_index, edge_sign=torch.tensor([1, -1, 1, -1, -1, 1]), num_nodes=N)
    data.edge_weight = torch.arange(1.0, 7) if weighted else None
    weights, signs = ToSparseTensor()(data), ToSparseTensor(attr="edge_sign")(data)
    with pytest.raises(ValueError, match="'edge_sign'"):
        call(layer, x, weights.adj_t)
    order = edge_index[1].argsort(stable=True)
    expected = case.reference(layer, x, x, edge_index[:, order], data.edge_sign[order])
    assert_close(call(layer, x, weights.adj_t, weights.edge_sign), expected)
    assert_close(call(layer, x, signs.adj_t), expected)


@cases(lambda case: case.maps_x)
def test_lazy_channels(case):
    layer, x, graph = case.make(-1), case.features().float(), random_graph()
    out = layer(x, *graph)
    eager = case.make(WIDTH)
    eager.load_state_dict(layer.state_dict())
    assert_close(out, eager(x, *graph))


@all_cases
def test_module_protocol(case):
    layer, x, graph = case.build(), case.features(), random_graph()
    assert isinstance(layer, MessagePassing)
    assert repr(layer).startswith(f"{type(layer).__name__}(")
    out, other = call(layer, x, *graph), case.build()
    other.load_state_dict(layer.state_dict())
    for twin in (other, copy.deepcopy(layer), pickle.loads(pickle.dumps(layer))):
        assert_close(call(twin, x, *graph), out)
    for parameter in layer.parameters():
        parameter.data.fill_(torch.nan)
    layer.reset_parameters()
    assert all(parameter.isfinite().all() for parameter in layer.parameters())


@node_cases
@pytest.mark.parametrize("autocast", [False, True])
def test_bfloat16(case, path, device, autocast):
    layer, x, graph = path(case.build()), case.features(), random_graph()
    expected = case.reference(layer, x, x, *graph)
    dtype = torch.float32 if autocast else torch.bfloat16
    layer, inputs = layer.to(device, dtype), [t.to(device) for t in (x.to(dtype), *graph)]
    with torch.autocast(device, torch.bfloat16, enabled=autocast):
        out = call(layer, *inputs)
    assert autocast or out.dtype == torch.bfloat16
    assert_close(out.double(), expected, atol=0.05, rtol=0.05)
    out.sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in layer.parameters())


@node_cases
@pytest.mark.parametrize("learn_weights", [True, False])
def test_double_backward(case, path, learn_weights):
    layer, graph = path(case.build()), random_graph()
    x, weight = case.features(), leaf(24).requires_grad_(learn_weights)
    inputs = [t for t in (x, weight, *layer.parameters()) if t.requires_grad]

    def first_derivatives(out):
        loss = out.square().sum() + sum(t.square().sum() for t in inputs)
        return torch.cat(
            [g.flatten() for g in torch.autograd.grad(loss, inputs, create_graph=True)]
        )

    actual, expected = call(layer, x, *graph, weight), case.reference(layer, x, x, *graph, weight)
    assert_same_function(first_derivatives(actual), first_derivatives(expected), inputs)


@node_cases
def test_hooks_see_and_change_messages(case):
    layer, x, graph, seen = case.build(), case.features(), random_graph(), []
    handle = layer.register_message_forward_hook(lambda _, __, out: seen.append(out) or 2 * out)
    doubled = case.reference(layer, x, x, *graph, torch.full((24,), 2.0))
    assert_close(call(layer, x, *graph), doubled)
    assert {len(messages) for messages in seen} == {24}
    handle.remove()
    assert layer.is_fused


@cases(lambda case: case.name.startswith(("sgcn", "essrec", "neutral", "directed")))
def test_fused_hooks(case, monkeypatch):
    monkeypatch.setattr(convolve, "_BLOCK", 20)
    layer, x, graph = case.build(), case.features(), random_graph()
    layer.register_message_and_aggregate_forward_hook(lambda _, __, out: 2 * out)
    layer.register_message_and_aggregate_forward_pre_hook(
        lambda _, inputs: (inputs[0], inputs[1] | {"x": 3 * inputs[1]["x"]})
    )
    assert_close(layer(x, *graph), case.reference(layer, x, x, *graph, torch.full((24,), 6.0)))


@node_cases
def test_another_aggr(case):
    """With at most one edge into each node, every reduction gives the same."""
    layer, x = case.build(aggr="max"), case.features()
    graph = torch.tensor([[1, 2, 3, 4], [0, 1, 2, 3]]), torch.tensor([1, -1, 0, 1])
    assert_close(call(layer, x, *graph), case.reference(layer, x, x, *graph))
    default = case.build()
    default.load_state_dict(layer.state_dict())
    crowded = random_graph(num_edges=60)
    assert not torch.allclose(call(layer, x, *crowded), call(default, x, *crowded))


@node_cases
def test_an_edge_mask_acts_as_edge_weights(case):
    layer, x, graph, mask = case.build(), case.features(), random_graph(), leaf(24)
    set_masks(layer, mask, graph[0], apply_sigmoid=False)
    assert_same_function(call(layer, x, *graph), case.reference(layer, x, x, *graph, mask), [mask])
    clear_masks(layer)
    assert layer.is_fused


@node_cases
def test_explainer(case):
    edge_index, edge_sign = random_graph()
    explainer = Explainer(
        Model(case.make(WIDTH)),
        GNNExplainer(epochs=2),
        explanation_type="model",
        edge_mask_type="object",
        model_config={"mode": "regression", "task_level": "node", "return_type": "raw"},
    )
    mask = explainer(case.features().float().detach(), edge_index, edge_sign=edge_sign).edge_mask
    assert mask.shape == (24,) and mask.max() > 0


@all_cases
def test_sequential(case):
    layer, x, graph = case.build(), case.features(), random_graph()
    arguments = "edge_index, edge_sign" if case.name == "polarity" else "x, edge_index, edge_sign"
    model = Sequential("x, edge_index, edge_sign", [(layer, f"{arguments} -> out")])
    assert_close(model(x, *graph), case.reference(layer, x, x, *graph))


@node_cases
def test_to_hetero(case):
    x = {"a": case.features(N), "b": case.features(5)}
    edges = {("a", "to", "a"): random_graph(), ("a", "to", "b"): random_graph(N, 5)}
    model = to_hetero(Model(case.build()), (list(x), list(edges)))
    out = model(x, *({key: graph[k] for key, graph in edges.items()} for k in range(2)))
    for key, graph in edges.items():
        layer = model.layer["__".join(key)]
        assert_close(out[key[2]], case.reference(layer, x["a"], x[key[2]], *graph))


@all_cases
def test_batch(case):
    layer, parts = case.build(), []
    for seed in range(3):
        edge_index, edge_sign = random_graph(seed=seed)
        parts.append(Data(x=case.features(), edge_index=edge_index, edge_sign=edge_sign))
    batch = Batch.from_data_list(parts)
    expected = [case.reference(layer, d.x, d.x, d.edge_index, d.edge_sign) for d in parts]
    assert_close(call(layer, batch.x, batch.edge_index, batch.edge_sign), torch.cat(expected))


@all_cases
@pytest.mark.parametrize("prepared", [False, True])
def test_compile(case, prepared, monkeypatch):
    monkeypatch.setattr(convolve, "_BLOCK", 20 if prepared else 1000)
    torch.compiler.reset()
    layer, x, graph = case.build(), case.features(), random_graph()
    model = torch.compile(Model(layer), fullgraph=True, backend="aot_eager")
    edges = (SignedAdjacency(*graph, N), None) if prepared else graph
    expected = case.reference(layer, x, x, *graph)
    for _ in range(2):
        assert_same_function(model(x, *edges), expected, [x, *layer.parameters()])
    if not prepared:
        with pytest.raises(IndexError, match="out of range"):
            model(x, graph[0] + 1, graph[1])


@all_cases
@pytest.mark.parametrize("signs", [[], [1, 1, 1], [-1, -1, -1], [0, 0, 0], [1, -1, 1]])
def test_degenerate_graphs(case, path, signs):
    layer, x = path(case.build()), case.features()
    graph = torch.tensor([[0, 0, 2], [1, 1, 2]])[:, : len(signs)], torch.tensor(signs)
    out = call(layer, x, *graph)
    assert out.isfinite().all()
    assert_same_function(out, case.reference(layer, x, x, *graph), [x, *layer.parameters()])


@all_cases
def test_bad_input_is_named(case, path):
    layer, x, (edge_index, edge_sign) = path(case.build()), case.features(), random_graph()
    for shift in (-1, 1):
        with pytest.raises(IndexError, match=r"'edge_index'.*out of range"):
            call(layer, x, edge_index + shift, edge_sign)
    with pytest.raises(ValueError, match=r"'edge_sign'.*24 edges"):
        call(layer, x, edge_index, edge_sign[1:])
    with pytest.raises(ValueError, match="'edge_sign' is NaN"):
        call(layer, x, edge_index, edge_sign * torch.nan)
    with pytest.raises(ValueError, match="'edge_sign' is missing"):
        call(layer, x, edge_index)
    with pytest.raises(ValueError, match="'edge_index' must hold integers"):
        call(layer, x, edge_index.float(), edge_sign)
    with pytest.raises(ValueError, match="nodes"):
        call(layer, x, SignedAdjacency(edge_index, edge_sign, N + 1))
    if case.per_node:
        with pytest.raises(ValueError, match="'edge_weight'"):
            call(layer, x, edge_index, edge_sign, leaf(23))


@all_cases
def test_no_stale_cache(case, path):
    layer, x, (edge_index, edge_sign) = path(case.build()), case.features(), random_graph()
    weight, adj = torch.rand(24).double(), SignedAdjacency(edge_index, edge_sign, N)
    original = edge_index.clone(), edge_sign.clone()
    call(layer, x, edge_index, edge_sign, weight), call(layer, x, adj, None, weight)
    edge_sign.neg_(), edge_index[0, :9].fill_(3), weight.mul_(2)
    expected = case.reference(layer, x, x, edge_index, edge_sign, weight)
    assert_close(call(layer, x, edge_index, edge_sign, weight), expected)
    assert_close(call(layer, x, adj, None, weight), case.reference(layer, x, x, *original, weight))


@node_cases
def test_an_adjacency_first_used_in_inference_mode_still_trains(case, path):
    layer, x, graph = path(case.build()), case.features(), random_graph()
    adj = SignedAdjacency(*graph, N)
    with torch.inference_mode():
        call(layer, x, adj)
    assert_same_function(call(layer, x, adj), case.reference(layer, x, x, *graph), [x])


@all_cases
def test_the_fused_path_holds_no_edges_by_channels_tensor(case, monkeypatch):
    monkeypatch.setattr(with_torch, "_BLOCK", 500)
    monkeypatch.setattr(in_blocks, "_BLOCK", 500)

    class Largest(torch.utils._python_dispatch.TorchDispatchMode):
        numel = 0

        def __torch_dispatch__(self, func, types, args=(), kwargs=None):
            out = func(*args, **(kwargs or {}))
            self.numel = max(self.numel, out.numel() if torch.is_tensor(out) else 0)
            return out

    layer, x, graph = case.build(), case.features(), random_graph(num_edges=1000)
    with Largest() as largest:
        out = call(layer, x, *graph, leaf(1000))
        if case.per_node:
            out.sum().backward()
    assert 1000 <= largest.numel < 1000 * WIDTH
