import torch
from torch_geometric.data import HeteroData

from torch_geometric_signed.estimators.inputs import checked_rating_graph
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io.ids import IdMap


def grown(
    graph: HeteroData, maps: tuple[IdMap, IdMap], new: HeteroData, scale: float
) -> tuple[HeteroData, tuple[IdMap, IdMap]]:
    """Return a model's graph and ids with those of a user's graph added, whose repeats win."""
    out, ids, numbers = HeteroData(), [IdMap(own.ids) for own in maps], {}
    for kind, own in zip(("user", "item"), ids, strict=True):
        numbers[kind] = own.extend(IdMap.of_nodes(new[kind]).ids)
        out[kind].num_nodes = len(own) + 1
    for edge_type, store in graph.edge_items():
        out[edge_type].update({name: value.cpu() for name, value in store.items()})
    out[RATES].edge_time = out[RATES].pop("edge_recorded", None)
    for edge_type, store in new.edge_items():
        if edge_type not in out.edge_types:
            raise ValueError(f"The model was fitted without {edge_type}, so it cannot take any in")
        if store.num_edges == 0:
            continue
        if edge_type == RATES and ("edge_time" in store) != ("edge_time" in out[RATES]):
            how = "without" if "edge_time" in store else "with"
            raise ValueError(f"The model was fitted {how} times, so new ratings must come {how}")
        store = {name: store[name].cpu() for name in out[edge_type]}
        ends = zip(edge_type[::2], store["edge_index"], strict=True)
        store["edge_index"] = torch.stack([numbers[kind][end] for kind, end in ends])
        if edge_type == RATES:
            store["rating"] = store["rating"].float() / scale
        if edge_type == LINKS and "edge_time" in new[LINKS]:
            order = new[LINKS].edge_time.cpu().argsort(stable=True)
            store = {name: values[..., order] for name, values in store.items()}
        for name, values in store.items():
            out[edge_type][name] = torch.cat([out[edge_type][name], values], dim=-1)
    return checked_rating_graph(out), (ids[0], ids[1])
