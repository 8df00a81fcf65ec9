"""Time every layer and model in every input form, beside PyG's SignedConv and the plain paths."""

import argparse
import os
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from itertools import accumulate, product
from typing import Any

import pandas as pd
import torch
from common import load, write_json
from torch import Tensor
from torch_geometric import EdgeIndex
from torch_geometric.data import Batch, Data
from torch_geometric.nn import GATConv, SignedConv

from torch_geometric_signed import SignedAdjacency, nn
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.graph import keep_edges, labelled_edges
from torch_geometric_signed.nn import models
from torch_geometric_signed.ops import SparseMatrix, use_backend
from torch_geometric_signed.ops.backends import BACKENDS

Variants = Iterator[tuple[str, Callable[[], Tensor]]]

GRAPHS = ["bitcoin-otc", "slashdot-090216", "epinions", "epinions-x10", "tiny-graphs", "hub"]
# name: (constructor of the width, how many widths its input has)
LAYERS: dict[str, tuple[Callable[[int], Any], int]] = {
    "balanced": (lambda c: nn.BalancedSignedConv(c, c, False), 2),
    "balanced-first": (lambda c: nn.BalancedSignedConv(c, c, True), 1),
    "attention": (
        lambda c: nn.BalancedSignedConv(c, c, False, form="attention", heads=1 if c % 8 else 8),
        2,
    ),
    "essrec-form": (lambda c: nn.BalancedSignedConv(c, c, False, form="essrec"), 2),
    "neutral-first": (lambda c: nn.NeutralConv(c, c, True), 1),
    "neutral": (lambda c: nn.NeutralConv(c, c, False), 3),
    "directed": (lambda c: nn.DirectedSignedConv(c, c), 1),
    "reconstruct": (lambda c: nn.ConsistencyReconstruct(), 1),
    "polarity": (lambda c: nn.PolarityEncoding(c), 0),
    "pair-encoding": (lambda c: nn.PairEncoding(), 0),
}
MODELS = ["sinp", "pair-gnn", "essrec", "residual-gnn"]


def graph(name: str) -> Data:
    if name == "tiny-graphs":  # Generated.
        return Batch.from_data_list([generate_signed_network(12, 30, seed=k) for k in range(64)])
    if name == "generated":  # Of the size of Epinions.
        return generate_signed_network(130_000, 840_000)
    if name == "hub":  # Generated: half of the edges end at one node.
        data = generate_signed_network(100_000, 800_000)
        data.edge_index[1, ::2] = 0
        return data
    if name.endswith("-x10"):  # Ten copies, with their nodes interleaved.
        data = load(name.removesuffix("-x10"))
        edge_index = torch.cat([data.edge_index * 10 + k for k in range(10)], dim=1)
        sign = data.edge_sign.repeat(10)
        return Data(edge_index=edge_index, edge_sign=sign, num_nodes=10 * data.num_nodes)
    return load(name)


def forms(edge_index: Tensor, value: Tensor, n: int) -> dict[str, Any]:
    order = (edge_index[1] * n + edge_index[0]).argsort()
    coo = torch.sparse_coo_tensor(edge_index.flip(0), value.float(), (n, n)).coalesce()
    out = {
        "edges": edge_index,
        "EdgeIndex": EdgeIndex(
            edge_index[:, order].contiguous(), sparse_size=(n, n), sort_order="col"
        ),
        "csr": coo.to_sparse_csr(),
    }
    if find_spec("torch_sparse"):
        from torch_sparse import SparseTensor

        out["SparseTensor"] = SparseTensor.from_torch_sparse_coo_tensor(coo)
    return out | {"sorted value": value[order]}


def layer_variants(name: str, width: int, data: Data, every_form: bool, compiled: bool) -> Variants:
    (make, parts), n, device = LAYERS[name], data.num_nodes, data.edge_index.device
    layer, plain = make(width).to(device), make(width).to(device)
    plain.fuse = False
    x = torch.randn(n, parts * width, device=device, requires_grad=True)
    edges, sign = data.edge_index, data.edge_sign
    if name.startswith("neutral"):
        sign = sign * (torch.arange(len(sign), device=device) % 3 > 0)

    def call(layer: Any, *graph: Any) -> Tensor:
        x.grad = None
        return layer(x, *graph) if parts else layer(*graph, size=n)

    yield "ours: SignedAdjacency", partial(call, layer, SignedAdjacency(edges, sign, n))
    yield "ours: edges", partial(call, layer, edges, sign)
    if every_form:
        other = forms(edges, sign, n)
        yield "ours: EdgeIndex", partial(call, layer, other["EdgeIndex"], other["sorted value"])
        for form in sorted(other.keys() & {"csr", "SparseTensor"}):
            yield f"ours: {form}", partial(call, layer, other[form])
    if name != "pair-encoding":
        yield "plain scatter", partial(call, plain, edges, sign)
    if name == "attention":
        peer = GATConv(2 * width, width // layer.heads, 2 * layer.heads).to(device)
        yield "GATConv: edges", partial(call, peer, edges)
        if compiled:
            yield "GATConv: compiled", partial(call, _compiled(peer), edges)
    if not name.startswith("balanced"):
        return
    peer = SignedConv(width, width, parts == 1).to(device)
    pos, neg = (forms(edges[:, mask], sign[mask].abs(), n) for mask in (sign > 0, sign < 0))
    for form in list(pos)[:-1]:
        yield f"SignedConv: {form}", partial(call, peer, pos[form], neg[form])
    if compiled:
        yield "SignedConv: compiled", partial(call, _compiled(peer), pos["edges"], neg["edges"])
    if find_spec("torch_geometric_signed_directed"):
        from torch_geometric_signed_directed.nn.signed import SGCNConv

        peer = SGCNConv(width, width, parts == 1).to(device)
        yield "SGCNConv", partial(call, peer, pos["edges"], neg["edges"])
    # One aggregation over all edges, and as many multiplications as the layer's weights need.
    matrix = SparseMatrix(edges[1], edges[0], (n, n))
    lin = torch.nn.Linear(parts * width, (4 if parts == 1 else 3) * width, bias=False).to(device)
    yield "floor", partial(call, lambda x: lin(matrix.matmul(x)))


def _compiled(layer: torch.nn.Module) -> Any:
    torch.compiler.reset()  # Or a new graph's size would make it compile for any size.
    return torch.compile(layer)


def model_variants(name: str, data: Data) -> Variants:
    """One step on prepared inputs; rating models get generated ratings of the graph's size."""
    n, device = data.num_nodes, data.edge_index.device
    if name in ("sinp", "pair-gnn"):
        model: Any = models.SiNP() if name == "sinp" else models.SignedPairGNN(num_layers=2)
    else:
        data = generate_social_ratings(n, n, data.num_edges, data.num_edges).to(device)
        model = models.ESSRec(n, n) if name == "essrec" else models.SocialResidualGNN()
    pairs = labelled_edges(data)[0]
    is_target = torch.rand(pairs.size(1), device=device) < min(0.1, 8192 / pairs.size(1))
    summary = model.to(device).summarise(keep_edges(data, ~is_target))
    inputs = model.prepare(summary, pairs[:, is_target])
    yield "ours: SignedAdjacency", lambda: model(**inputs)
    for layer in model.modules():
        if isinstance(layer, nn.SignedMessagePassing):
            layer.fuse = False
    with use_backend("gather"):
        yield "plain scatter", lambda: model(**inputs)


def peak_bytes(step: Callable[[], None], device: str) -> int:
    if device != "cpu":  # A profiler would leave every later launch slower.
        step()
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        step()
        return torch.cuda.max_memory_allocated(device) - before
    with torch.autograd.profiler.profile(profile_memory=True) as profile:
        step()
    events = sorted(profile.kineto_results.events(), key=lambda event: event.start_ns())
    return max(accumulate(e.nbytes() for e in events if e.name() == "[memory]"), default=0)


def measure(forward: Callable[[], Tensor], device: str, seconds: float) -> dict[str, float]:
    """Return median milliseconds, and the peak of new tensors in a step, after a warm-up."""
    out = forward()
    grad = torch.randn_like(out) if out.requires_grad else None
    del out

    def step() -> None:
        out = forward()
        if grad is not None:
            out.backward(grad)

    def median_ms(function: Callable[[], Any]) -> float:
        times: list[float] = []
        while sum(times) < seconds:
            start = time.perf_counter()
            function()
            if device != "cpu":
                torch.accelerator.synchronize()
            times.append(time.perf_counter() - start)
        return 1000 * statistics.median(times)

    peak = peak_bytes(step, device)
    both = median_ms(step)
    with torch.no_grad():
        return {"forward_ms": median_ms(forward), "step_ms": both, "peak_mib": peak / 2**20}


def draw(rows: list[dict[str, Any]], path: str) -> None:
    from matplotlib.figure import Figure

    table = pd.DataFrame(rows).query("layer == 'balanced'")
    table["case"] = table["graph"] + "\nwidth " + table["width"].astype(str)
    times = table.pivot_table("step_ms", "case", "variant", sort=False)
    speed = times.rdiv(times["SignedConv: edges"], axis=0)
    bars = speed[["ours: SignedAdjacency", "ours: edges"]].copy()
    bars["SignedConv: its fastest form"] = speed.filter(like="SignedConv").max(axis=1)
    axes = Figure(figsize=(max(7, 1.3 * len(bars)), 3.6), layout="constrained").subplots()
    bars.plot.bar(ax=axes, rot=0, xlabel="", ylabel="times SignedConv on edge tensors", fontsize=8)
    axes.axhline(1, color="grey", linestyle=":")
    axes.set_title("BalancedSignedConv: speed of forward and backward")
    axes.legend(title=None)
    axes.figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--graphs", nargs="+", default=GRAPHS)
    add("--layers", nargs="+", choices=[*LAYERS, *MODELS], default=[*LAYERS, *MODELS])
    add("--widths", nargs="+", type=int, default=[16, 32, 33, 64, 256])
    add("--every-form", action=argparse.BooleanOptionalAction, default=True)
    add("--compile", action="store_true", help="also time PyG's layers under torch.compile")
    add("--device", default="cpu")
    add("--backend", choices=BACKENDS, help="by default the device's own")
    add("--seconds", type=float, default=0.5, help="the least time that each figure is from")
    add("--json", help="write every figure there")
    add("--plot", help="draw BalancedSignedConv's ratios there")
    args = parser.parse_args()
    os.environ.setdefault("KINETO_LOG_LEVEL", "6")  # The profiler announces every start and stop.
    warnings.filterwarnings("ignore", "Sparse")

    rows: list[dict[str, Any]] = []
    for graph_name in args.graphs:
        data = graph(graph_name).to(args.device)
        for name, width in product(args.layers, args.widths):
            if name in (*MODELS, "pair-encoding") and width != args.widths[0]:
                continue
            variants = model_variants(name, data)
            if name in LAYERS:
                variants = layer_variants(name, width, data, args.every_form, args.compile)
            with use_backend(args.backend) if args.backend else nullcontext():
                figures = {label: measure(f, args.device, args.seconds) for label, f in variants}
            table = pd.DataFrame(figures).T
            table["step / ours"] = table["step_ms"] / table["step_ms"].iloc[0]
            print(f"\n{graph_name}, {name}" + (f", width {width}" if name in LAYERS else ""))
            print(table.to_string(float_format="{:.2f}".format), flush=True)
            case = {"graph": graph_name, "layer": name, "width": width}
            rows += [case | {"variant": label} | row for label, row in figures.items()]
            write_json(args.json, rows, args.device)
    if args.plot:
        draw(rows, args.plot)


if __name__ == "__main__":
    main()
