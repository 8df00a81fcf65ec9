import runpy

import pytest
from helpers import ROOT


@pytest.mark.filterwarnings("ignore:Using 'NeighborSampler' without a 'pyg-lib'")
@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_each_example_learns(path):
    if path.stem == "link_neighbor_loader":
        pytest.importorskip("torch_sparse")
    assert runpy.run_path(path, run_name="__main__")["auc"] > 0.75
