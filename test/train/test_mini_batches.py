import gc
import weakref
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch.testing import assert_close

from torch_geometric_signed import LinkSignClassifier, SocialRecommender
from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.estimators import memory, plan
from torch_geometric_signed.estimators.plan import with_more_steps
from torch_geometric_signed.graph import LINKS, RATES, WRITES, labelled_edges, signed_adjacency
from torch_geometric_signed.loader import BatchBuilder, Folds, SignedLinkLoader
from torch_geometric_signed.nn import DirectedSignedConv
from torch_geometric_signed.nn.models import (
    ESSRec,
    LinkSignModel,
    SignedPairGNN,
    SiNP,
    SocialResidualGNN,
)
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.tasks import SignTask
from torch_geometric_signed.train import (
    Batching,
    Predictor,
    TrainSettings,
    memory_mapped,
    validation,
)
from torch_geometric_signed.transforms import RandomSplit, RatingSplit, ToUndirectedSigned


def network():
    return generate_signed_network(400, 700)


def ratings(links=True):
    data = generate_social_ratings(600, 600, 900, 700)
    data[WRITES].edge_index = torch.stack([torch.arange(20) % 7, torch.arange(20)])
    if not links:
        del data[LINKS]
    return data


class UsersOwn(LinkSignModel):
    """It only states its hops."""

    num_hops = 1

    def __init__(self):
        super().__init__()
        self.conv = DirectedSignedConv(4, 4)

    def summarise(self, data):
        return {
            "number": torch.arange(data.num_nodes, device=data.edge_index.device).cos(),
            "adj": signed_adjacency(data),
        }

    def forward(self, pairs, number, adj):
        h = self.conv(torch.cat([adj.degree(), number.unsqueeze(1)], dim=1), adj)
        return (h[pairs[0]] * h[pairs[1]]).sum(dim=1)


all_models = pytest.mark.parametrize(
    ("make_data", "make_model"),
    [
        (network, SignedPairGNN),
        (network, lambda: SignedPairGNN(num_layers=2)),
        (network, lambda: SignedPairGNN(encode_polarity=True, num_layers=1)),
        (network, SiNP),
        (network, UsersOwn),
        (ratings, lambda: ESSRec(600, 600)),
        (lambda: ratings(links=False), lambda: ESSRec(600, 600, rating_layers=0)),
        (ratings, lambda: SocialResidualGNN(authors=True)),
        (lambda: ratings(links=False), lambda: SocialResidualGNN(links=False)),
    ],
)


@all_models
@pytest.mark.parametrize("graph_stays", [False, True])
def test_without_limits_a_sample_gives_the_whole_graphs_gradients(
    make_data, make_model, device, graph_stays
):
    if graph_stays and device == "cpu":
        pytest.skip("the model is on the CPU too")
    data, model = make_data().to("cpu" if graph_stays else device), make_model()
    pairs, target = (t[..., :3] for t in labelled_edges(data))
    results = []
    for batching, place in ((None, pairs.device), (Batching(3, -1), device)):
        model.to(place).zero_grad()
        (inputs,) = Predictor(model, data, batching).inputs(pairs)
        loss = model.loss(inputs, target.to(place))
        loss.backward()
        results.append([loss, *(p.grad.clone() for p in model.parameters() if p.grad is not None)])
    assert_close(*results, check_device=False, atol=1e-4, rtol=1e-3)


@all_models
def test_a_pairs_output_does_not_depend_on_its_batch(make_data, make_model):
    data, model = make_data(), make_model()
    pairs = labelled_edges(data)[0][:, :40]
    alone, together = (Predictor(model, data, Batching(size, 1))(pairs) for size in (3, 40))
    assert_close(alone, together)
    is_exact = model.num_hops == 0
    assert torch.allclose(together, Predictor(model, data)(pairs), atol=1e-6) == is_exact


@all_models
@pytest.mark.parametrize("num_neighbors", [None, -1])
def test_the_loader_gives_a_model_the_batches_that_the_estimators_use(
    make_data, make_model, num_neighbors
):
    data, model = make_data(), make_model().eval()
    graph, pairs, label = Folds(data)[0]
    targets = {"edge_label_index": pairs, "edge_label": label, "batch_size": 40}
    batches = list(SignedLinkLoader(data, num_neighbors, model=model, **targets))
    assert_close(torch.cat([batch.edge_label for batch in batches]), label)
    out = torch.cat([model(**batch.inputs) for batch in batches])
    assert_close(out, Predictor(model, graph)(pairs), atol=1e-4, rtol=1e-3)


def test_thinned_validation_pairs_keep_both_orders_of_a_link(monkeypatch):
    monkeypatch.setattr(validation, "MAX_SAMPLED_PAIRS", 20)
    data = ToUndirectedSigned()(network().update({"edge_time": torch.arange(700) // 100}))
    pairs = validation.hold_out(data, SignTask(), 0.1, True, 0, is_sampled=True).pairs
    assert 0 < pairs.size(1) <= 20
    assert sorted(pairs.t().tolist()) == sorted(pairs.flip(0).t().tolist())


def test_a_sampled_matrix_is_right_on_average():
    data = generate_social_ratings(6, 12, 50, 10)
    (user, item), x = data[RATES].edge_index, torch.rand(12, 2)
    matrix = SparseMatrix(user, item, (6, 12), data[RATES].rating)
    sampler = BatchBuilder(ESSRec(6, 12), data, RATES, 3).sampler
    pairs = torch.stack([torch.arange(12) % 6, torch.arange(12)])
    samples = (sampler.sample(pairs, RATES, seed) for seed in range(300))
    mean = sum(sample.matrix(matrix, RATES).matmul(x) for sample in samples) / 300
    assert_close(mean, matrix.matmul(x), rtol=0.1, atol=0)


def test_a_classifier_learns_as_well_and_is_saved_with_its_batches(device, tmp_path):
    train, _, test = RandomSplit(0, 0.2)(generate_signed_network(200, 4000, within=0.6))
    options = {"train_options": {"steps": 40, "folds": 4}, "random_state": 0, "device": device}
    whole = LinkSignClassifier(**options).fit(train)
    model = LinkSignClassifier(batch_size=150, **options).fit(train, map_folder=tmp_path)
    assert (whole.batch_size_, model.batch_size_) == (None, 150) and not any(tmp_path.iterdir())
    assert model.evaluate(test)["auc"] > whole.evaluate(test)["auc"] - 0.01 > 0.8
    assert model.embeddings().shape == (200, 32)
    model.save(tmp_path / "model")
    loaded = LinkSignClassifier.load(tmp_path / "model", device=device)
    assert loaded.batch_size_ == 150
    assert_allclose(loaded.predict_proba(test), model.predict_proba(test), atol=1e-3)


@pytest.mark.parametrize("name", ["residual-gnn", "essrec", "offsets"])
def test_a_recommender_on_mapped_mini_batches(name, device, tmp_path):
    train, _, test = RatingSplit(0, 0.2)(generate_social_ratings(100, 50, 2000, 500))
    options = {"train_options": {"steps": 20, "folds": 4}, "random_state": 0, "batch_size": 200}
    model = SocialRecommender(name, device="cpu" if name == "offsets" else device, **options)
    model.fit(train, map_folder=tmp_path)
    assert model.evaluate(test)["rmse"] < model.baseline(test)["rmse"] - 0.03
    assert len(model.recommend([0, 1], 3)) == 6
    assert name == "offsets" or len(model.reconstruction()) == 500


def test_one_summary_is_in_memory_at_a_time_and_none_after_the_fit(monkeypatch):
    alive, summarise = weakref.WeakValueDictionary(), SignedPairGNN.summarise

    def watched(model, data):
        assert not alive
        summary = summarise(model, data)
        alive.update(summary)
        return summary

    monkeypatch.setattr(SignedPairGNN, "summarise", watched)
    model = LinkSignClassifier(batch_size=20, train_options={"steps": 9, "reuse": 1})
    gc.disable()
    try:
        model.fit(network())
        assert not alive
    finally:
        gc.enable()


def test_validation_stays_small_when_many_links_share_the_last_time(monkeypatch):
    monkeypatch.setattr(validation, "MAX_SAMPLED_PAIRS", 20)
    data, sizes, score = network(), [], LinkSignClassifier._scores
    data.edge_time = torch.arange(700) // 100
    monkeypatch.setattr(
        LinkSignClassifier, "_scores", lambda *args: sizes.append(len(args[1])) or score(*args)
    )
    LinkSignClassifier("sinp", batch_size=50, train_options={"steps": 1}).fit(data)
    assert sizes == [20]


def test_mapping_changes_no_result(tmp_path):
    data = generate_signed_network(60, 600)
    options = {"train_options": {"steps": 3}, "batch_size": 20, "random_state": 0, "device": "cpu"}
    plain, mapped = (
        LinkSignClassifier(**options).fit(data, map_folder=folder) for folder in (None, tmp_path)
    )
    assert_array_equal(*(model.predict_proba(data.edge_index.t()) for model in (plain, mapped)))


def test_a_mapped_tensor_lives_in_a_file_without_a_name(tmp_path):
    x = memory_mapped(lambda: torch.arange(10_000), tmp_path)
    maps = psutil.Process().memory_maps(grouped=False)
    spans = [[int(n, 16) for n in m.addr.split("-")] for m in maps if str(tmp_path) in m.path]
    assert any(start <= x.data_ptr() < end for start, end in spans)
    assert not any(tmp_path.iterdir()) and x.sum() == 49_995_000


def test_mini_batches_are_the_default_when_memory_is_short(monkeypatch):
    data = generate_signed_network(60, 600)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=100_000))
    monkeypatch.setattr(plan, "BATCH_SIZE", 17)
    model = LinkSignClassifier("pair-gnn-fast", device="cpu").fit(data)
    # A fold of 150 has nine parts in place of four.
    assert (model.batch_size_, model.history_[-1].step) == (17, round(64 * (9 / 4) ** 0.5))
    assert model.set_params(batch_size=None).fit(data).batch_size_ is None


@pytest.mark.parametrize(
    ("own_groups", "limit_file"),
    [
        ("0::/job/step", "job/memory.max"),
        ("0::/", "memory.max"),
        ("4:memory:/docker/abc\n1:cpu:/", "memory/memory.limit_in_bytes"),
    ],
)
def test_a_containers_memory_limit_counts(own_groups, limit_file, tmp_path, monkeypatch):
    (tmp_path / "own").write_text(own_groups)
    for path, content in (("job/step/memory.max", "max"), (limit_file, f"{2 << 30}\n")):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(content)
    monkeypatch.setattr(memory, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_GROUPS", tmp_path)
    cpu = torch.device("cpu")
    assert memory.total_memory(cpu) == 2 << 30
    # Measured peaks: 2.5 GiB with all folds in memory and 1.0 without; 1.7 for the larger graph.
    million, larger = (SimpleNamespace(num_edges=k * 10**6, num_nodes=k * 20_000) for k in (1, 3))
    assert not plan.has_room_for_folds(million, cpu)
    assert plan.chosen_batch_size("auto", million, cpu, is_mapped=False) is None
    assert plan.chosen_batch_size("auto", larger, cpu, is_mapped=False) == plan.BATCH_SIZE


@pytest.mark.parametrize("size", [0, -3, 2.5, "all", np.nan])
def test_a_bad_batch_size_is_named(size):
    with pytest.raises(ValueError, match="batch_size"):
        LinkSignClassifier(batch_size=size).fit(network())


@pytest.mark.parametrize(("passes", "steps"), [(float("inf"), 400), (1, 160), (0.1, 100)])
def test_smaller_batches_get_more_steps_up_to_their_passes(passes, steps):
    settings = TrainSettings(steps=100, max_targets=1600, batch_size=100, batch_passes=passes)
    assert with_more_steps(settings, num_edges=16_000, num_ranks=1).steps == steps
