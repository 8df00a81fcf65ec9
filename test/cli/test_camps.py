import io

import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_rand_score

from torch_geometric_signed import LinkSignClassifier, SignedClustering, plot
from torch_geometric_signed.cli import main
from torch_geometric_signed.datasets import generate_signed_blocks

DATA = generate_signed_blocks(30, 2, 0.6, flip=0, size_ratio=2)
NAMES = pd.Series(["=cmd", "$\\frac$", *(f"n{k}" for k in range(2, 30))])


@pytest.fixture
def edges(tmp_path):
    source, target = (NAMES[row].to_numpy() for row in DATA.edge_index.numpy())
    table = pd.DataFrame({"source": source, "target": target, "sign": DATA.edge_sign.numpy()})
    table.to_csv(tmp_path / "edges.csv", index=False)
    return str(tmp_path / "edges.csv")


@pytest.mark.parametrize("objective", ["blocks", "frustration", "polarity"])
def test_membership_summary_and_pictures(objective, edges, tmp_path, capsys):
    arguments = ["--objective", objective, "--shuffles=2", "--plot", str(tmp_path)]
    assert main(["cluster", edges, *arguments]) == 0
    out, err = capsys.readouterr()
    camp = pd.read_csv(io.StringIO(out), index_col="node")["camp"]
    assert adjusted_rand_score(DATA.y, camp[NAMES.replace("=cmd", "'=cmd")]) == 1
    foes = int((DATA.edge_sign < 0).sum()) // 2
    assert f"Camp 0 opposes camp 1: {foes} of {foes} links are negative" in err
    assert "sizes are 20, 10" in err and "That is better than" in err
    assert (tmp_path / "matrix.png").exists() and (tmp_path / "network.png").exists()


def test_the_matrix_is_ordered_by_camp():
    image = plot.camp_matrix(SignedClustering(random_state=0).fit(DATA)).axes[0].images[0]
    cells = image.get_array()
    assert cells[:20, :20].min() == cells[20:, 20:].min() == 0 == cells[:20, 20:].max()
    assert abs(cells).sum() == DATA.num_edges


def test_embeddings_are_coloured_only_by_camps_that_exist():
    noise = DATA.clone().update({"edge_sign": DATA.edge_sign[torch.randperm(DATA.num_edges)]})
    for data, legend in ((DATA, ["camp 0", "camp 1"]), (noise, ["no camp"])):
        model = LinkSignClassifier("pair-gnn-fast", train_options={"steps": 2}).fit(data)
        texts = plot.embedding_clusters(model).legends[0].get_texts()
        assert [text.get_text() for text in texts] == legend


def test_the_roc_marks_its_threshold():
    roc = plot.roc_and_calibration([-1, -1, 1, 1], [0.1, 0.6, 0.7, 0.3], threshold=0.65).axes[0]
    assert roc.lines[1].get_xydata().tolist() == [[0, 0.5]]
