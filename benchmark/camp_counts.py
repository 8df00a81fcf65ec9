"""How often the number of camps is found: in generated graphs, and with their signs shuffled."""

import argparse
from itertools import product

import pandas as pd
import torch
from common import write_json

from torch_geometric_signed import SignedClustering
from torch_geometric_signed.datasets import generate_signed_blocks

LINKS_PER_NODE = 60


def measure(nodes: int, camps: int, size_ratio: int) -> dict[str, int]:
    seed, clustering = 1000 * size_ratio + camps, SignedClustering(random_state=0)
    density = LINKS_PER_NODE / nodes
    data = generate_signed_blocks(nodes, camps, density, size_ratio=size_ratio, seed=seed)
    found = clustering.fit(data).n_clusters_
    sign = data.edge_sign[: data.num_edges // 2]  # The second half mirrors the first.
    order = torch.randperm(len(sign), generator=torch.Generator().manual_seed(seed))
    data.edge_sign = sign[order].repeat(2)
    shuffled = clustering.fit(data).n_clusters_
    return {"nodes": nodes, "camps": camps, "found": found, "shuffled": shuffled}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", nargs="+", type=int, default=[200, 1000, 5000])
    parser.add_argument("--camps", nargs="+", type=int, default=range(2, 9))
    parser.add_argument("--json", help="write every run there")
    args = parser.parse_args()

    rows = [measure(*case) for case in product(args.nodes, args.camps, (1, 2))]
    write_json(args.json, rows)
    table = pd.DataFrame(rows)
    print(f"The number is right in {(table['found'] == table['camps']).sum()} of {len(table)}.")
    print(f"With shuffled signs, {(table['shuffled'] == 1).sum()} get one camp.")


if __name__ == "__main__":
    main()
