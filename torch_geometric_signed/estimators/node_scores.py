"""How each node is judged, and how it judges."""

import numpy as np
import pandas as pd
from scipy.special import expit
from torch_geometric.data import Data

from torch_geometric_signed.estimators.forecaster import Forecaster
from torch_geometric_signed.features import VisibleGraph
from torch_geometric_signed.features.tendencies import fit_tendencies
from torch_geometric_signed.graph import uncompacted

# A node's chances are averaged over so many typical partners.
_PARTNERS = 32


def node_scores(data: Data, forecaster: Forecaster | None) -> pd.DataFrame:
    """Return a row for each node of a model's graph, as ``LinkSignClassifier.node_scores`` has."""
    graph = VisibleGraph(uncompacted(data))
    if forecaster is None:
        risk, harshness = _by_tendencies(graph)
    else:
        logits = forecaster.node_logits(data.num_nodes)
        risk, harshness = expit(-logits["target"]), expit(-logits["source"])
    table = pd.DataFrame({"risk": risk, "harshness": harshness})
    for verb, adj in (("received", graph.adjacency()), ("given", graph.adjacency().flip())):
        table[[f"positive_{verb}", f"negative_{verb}"]] = adj.degree()[:, :2].long().cpu().numpy()
    return table


def _by_tendencies(graph: VisibleGraph) -> tuple[np.ndarray, np.ndarray]:
    adj, fit = graph.adjacency(), graph.shared(fit_tendencies)
    levels, chances = (np.arange(_PARTNERS) + 0.5) / _PARTNERS, []
    for own, other, partner in ((1, 0, adj.source), (0, 1, adj.target)):
        typical = np.quantile(fit.effect[other][partner].cpu().numpy(), levels)
        logit = (fit.mean + fit.effect[own]).cpu().numpy()
        chances.append(expit(-logit[:, None] - typical).mean(axis=1))
    return chances[0], chances[1]
