"""Links as columns of arrays, which can be taken in one at a time, and as a model's graph."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad
from torch_geometric.data import Data

from torch_geometric_signed.estimators.held_rows import held_times
from torch_geometric_signed.features.history import History, Links
from torch_geometric_signed.graph import link_times
from torch_geometric_signed.io.ids import IdMap

# From here up, times are taken for those of Unix, in seconds or in a finer unit.
UNIX_TIMES = 1e8


def links_of(data: Data) -> Links:
    """Return a graph's edges, with weights of 1 and times of 0 if it has none."""
    source, target = data.edge_index.cpu().long().numpy()
    weight, time = data.get("edge_weight"), held_times(data)
    return Links(
        source,
        target,
        data.edge_sign.cpu().numpy(),
        np.ones(len(source)) if weight is None else weight.cpu().numpy(),
        np.zeros(len(source)) if time is None else time.cpu().numpy(),
    )


def mirrored(links: Links) -> Links:
    """Follow each link by its mirror."""
    both = links.join(links._replace(source=links.target, target=links.source))
    return both.take(np.arange(len(both.time)).reshape(2, -1).T.ravel())


def timed_links(data: Data, undirected: bool) -> Links:
    """Return what a history keeps of a graph: no neutral links, and undirected ones both ways."""
    links = links_of(data)._replace(time=link_times(data, undirected).numpy())
    links = links.take(links.sign != 0)
    return mirrored(links) if undirected else links


def graph_of(links: Links, like: Data, num_nodes: int) -> Data:
    """Return a graph with the kinds of attribute that another has, and with its nodes' ``x``."""
    data = Data(edge_index=torch.tensor(links.pairs), num_nodes=num_nodes)
    columns = {"edge_sign": links.sign, "edge_weight": links.weight.astype(np.float32)}
    for name, values in (columns | {"edge_time": links.time, "edge_recorded": links.time}).items():
        data[name] = torch.tensor(values) if name in like else None
    if like.x is not None:
        data.x = pad(like.x.cpu(), (0, 0, 0, num_nodes - len(like.x)))
    return data


def continued(graph: Data, history: History, own: Data, ids: IdMap, scaling: Tensor | None) -> Data:
    """Put a model's history before a checked graph of links that begin later than it does."""
    if "edge_time" not in graph:
        raise ValueError("The model was trained with 'edge_time', which the graph lacks")
    if graph.num_edges and graph.edge_time.min() <= history.links.time[0]:
        return graph
    ids = IdMap(ids.ids)
    number, new = ids.extend(IdMap.of_nodes(graph).ids), links_of(graph)
    new = new._replace(source=number.numpy()[new.source], target=number.numpy()[new.target])
    out = graph_of(history.links.join(new), own, len(ids))
    out.edge_time, out.edge_recorded, out.node_id = out.edge_recorded, None, ids.node_id()
    if scaling is not None:
        out.x = out.x * scaling[1] + scaling[0]
        if graph.x is not None and graph.x.size(1) != out.x.size(1):
            raise ValueError(f"'x' must have {out.x.size(1)} columns")
        out.x[number] = out.x[number] if graph.x is None else graph.x
    return out


def check_unit(time: np.ndarray, latest: float) -> None:
    """Refuse times that are evidently in another unit, such as milliseconds for seconds."""
    if latest > UNIX_TIMES and len(time) and not latest / 500 < np.median(time) < latest * 500:
        raise ValueError(
            f"The times are about {np.median(time):.3g}, but the model's are about {latest:.3g}: "
            "pass them in the same unit. Dates count as seconds since 1970"
        )
