"""Other forecasters of a stream of signed links.

Each takes the links in order of time, the number of them to train on, and for each link how many
links it may see. It returns the probabilities of the links after the training links.
"""

from collections import defaultdict

import numpy as np
import torch
from torch_geometric.nn import TGNMemory, TransformerConv
from torch_geometric.nn.models.tgn import IdentityMessage, LastAggregator, LastNeighborLoader

from torch_geometric_signed.features.history import Links

HOUR, DAY = 3600, 86400
HALF_LIVES = np.array([HOUR, DAY, 7 * DAY, 30 * DAY, 182 * DAY, np.inf])


def history_trees(links: Links, cut: int, seen: np.ndarray) -> np.ndarray:
    """LightGBM on fading counts, weights and ages of both ends, the pair's past, and its triads."""
    from lightgbm import LGBMClassifier

    size = int(links.pairs.max()) + 2  # The last node is the whole network.
    # By node and direction: fading counts by sign; the sum of weights, the last, and two times.
    counts, notes = np.zeros((size, 2, 2, len(HALF_LIVES))), np.full((size, 2, 4), np.nan)
    past: dict[tuple[int, int], tuple[float, float]] = {}
    kinds: dict[int, dict[int, set[int]]] = defaultdict(lambda: defaultdict(set))
    columns = *links.pairs, links.sign * links.weight, links.time
    events = list(zip(*(column.tolist() for column in columns), strict=True))

    def faded(nodes: list[int], time: float) -> np.ndarray:
        age = np.nan_to_num(time - notes[nodes, :, 3])
        return counts[nodes] * 0.5 ** (age[..., None, None] / HALF_LIVES)

    def take_in(u: int, v: int, value: float, time: float) -> None:
        for node, side in ((u, 0), (v, 1), (-1, 0)):
            counts[node, side] = faded([node], time)[0, side]
            counts[node, side, int(value < 0)] += 1
            total, _, first, _ = notes[node, side]
            notes[node, side] = np.nansum([total, value]), value, np.fmin(first, time), time
        past[u, v] = value, time
        kinds[u][v].add(int(value < 0))
        kinds[v][u].add(2 + int(value < 0))

    def row(u: int, v: int, time: float) -> np.ndarray:
        sums, own, triads = faded([u, v, -1], time), notes[[u, v]], np.zeros((4, 4))
        for middle in kinds[u].keys() & kinds[v].keys():
            for first in kinds[u][middle]:
                for second in kinds[middle][v]:
                    triads[first, second] += 1
        share = sums[:, :, 1] / (sums.sum(axis=2) + 0.1)
        mean = own[..., 0] / sums[:2, :, :, -1].sum(axis=2).clip(1)
        pair = [past.get(key, (np.nan, np.nan)) for key in ((v, u), (u, v))]
        parts = [sums[:2], share, mean, own[..., 1], time - own[..., 2:], triads]
        return np.concatenate([*map(np.ravel, parts), *([w, time - t] for w, t in pair)])

    rows, taken = [], 0
    for (u, v, _, time), limit in zip(events, seen, strict=True):
        for event in events[taken:limit]:
            take_in(*event)
        taken = limit
        rows.append(row(u, v, time))
    model = LGBMClassifier(n_estimators=300, learning_rate=0.03, colsample_bytree=0.5, verbose=-1)
    table = np.array(rows)
    return model.fit(table[:cut], links.sign[:cut]).predict_proba(table[cut:])[:, 1]


def tgn(links: Links, cut: int, seen: np.ndarray, epochs: int = 10, width: int = 32) -> np.ndarray:
    """PyG's TGN with one attention layer, whose messages are the sign and the signed weight.

    It trains on batches of about 100 links, and keeps the epoch that does best on the last tenth.
    """
    torch.manual_seed(0)
    size, (src, dst) = int(links.pairs.max()) + 1, torch.tensor(links.pairs)
    t = torch.tensor((links.time - links.time[0]) // HOUR).long()
    msg = torch.tensor(np.array([links.sign, links.sign * np.log1p(links.weight)]).T).float()
    memory = TGNMemory(size, 2, width, width, IdentityMessage(2, width, width), LastAggregator())
    conv = TransformerConv(width, width // 2, heads=2, dropout=0.1, edge_dim=width + 2)
    head = torch.nn.Sequential(
        torch.nn.Linear(2 * width, width), torch.nn.ReLU(), torch.nn.Linear(width, 1)
    )
    model, neighbors = torch.nn.ModuleList([memory, conv, head]), LastNeighborLoader(size, 10)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.002)

    def run(starts: np.ndarray, end: int) -> torch.Tensor:
        logits = []
        for batch in map(slice, starts, [*starts[1:], end]):
            nodes, edges, ids = neighbors(torch.cat([src[batch], dst[batch]]).unique())
            z, last_update = memory(nodes)
            age = memory.time_enc((last_update[edges[0]] - t[ids]).float())
            z = z + conv(z, edges, torch.cat([age, msg[ids]], dim=1))
            ends = [z[torch.searchsorted(nodes, end[batch])] for end in (src, dst)]
            logits.append(head(torch.cat(ends, dim=1)).flatten())
            memory.update_state(src[batch], dst[batch], t[batch], msg[batch])
            neighbors.insert(src[batch], dst[batch])
            if model.training:
                optimizer.zero_grad()
                torch.nn.functional.softplus(-msg[batch, 0] * logits[-1]).mean().backward()
                optimizer.step()
                memory.detach()
        return torch.cat(logits).detach()

    check, best = seen[int(0.9 * cut)], (np.inf, {})

    def replay(is_training: bool) -> float:
        model.train(is_training)
        memory.reset_state()
        neighbors.reset_state()
        with torch.set_grad_enabled(is_training):
            run(np.unique(seen[:check:100]), check)
        model.eval()
        with torch.no_grad():
            logits = run(np.unique(seen[check:cut:100]), cut)
        return float(torch.nn.functional.softplus(-msg[check:cut, 0] * logits).mean())

    for _ in range(epochs):
        if (loss := replay(True)) < best[0]:
            best = loss, {name: value.clone() for name, value in model.state_dict().items()}
    model.load_state_dict(best[1])
    replay(False)
    with torch.no_grad():
        return run(np.unique(seen[cut:]), len(seen)).sigmoid().numpy()
