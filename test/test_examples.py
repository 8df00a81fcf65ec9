import runpy

import pytest
from helpers import ROOT


@pytest.mark.filterwarnings("ignore:Using 'NeighborSampler' without a 'pyg-lib'")
@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.py")), ids=lambda p: p.stem)
def test_each_example_learns(path):
    if path.stem == "link_neighbor_loader":
        pytest.importorskip("torch_sparse")
    result = runpy.run_path(path, run_name="__main__")
    if path.stem == "essrec":
        assert result["rmse"] < 0.95 * result["spread"]
    else:
        assert result["auc"] > 0.75
