from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, mse_loss
from torch_geometric.data import Data, HeteroData

from torch_geometric_signed.graph import LINKS, RATES, Graph
from torch_geometric_signed.nn import ConsistencyReconstruct
from torch_geometric_signed.ops import RatingMatrix, SignedAdjacency
from torch_geometric_signed.ops.sample import EdgeType, Sample
from torch_geometric_signed.ops.spectral import spectral_features

Inputs = dict[str, Any]


class Reach(NamedTuple):
    """Nodes fewer than ``hops`` from a pair hear their ``"in"``, ``"out"`` or ``"both"`` edges."""

    hops: int
    direction: str = "both"


class PairModel(torch.nn.Module):
    """A model that the trainer can fit: it scores pairs of nodes, given a graph without them."""

    #: Whether the model is tied to no node, so that it can score a graph with new ones.
    inductive = False
    #: Whether its predictions depend on the graph that it is given, and not on parameters alone.
    reads_graph = True

    def summarise(self, data: Graph) -> Inputs:
        """Derive from the visible graph what does not depend on the pairs or the parameters."""
        raise NotImplementedError

    def prepare(self, summary: Inputs, pairs: Tensor) -> Inputs:
        """Return the arguments of ``forward`` for ``[2, P]`` pairs, again without parameters."""
        return {"pairs": pairs, **summary}

    def reach(self) -> dict[EdgeType, Reach] | None:
        """Say how far messages travel; with ``None``, mini-batches too run on the whole graph."""
        return None

    def restrict(self, inputs: Inputs, sample: Sample) -> Inputs:
        """Cut the result of :meth:`prepare` down to a sample that covers the :meth:`reach`."""
        raise NotImplementedError

    def adapt(self, inputs: Inputs) -> None:
        """See the first step's inputs before training, for example to fix their scale."""

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        """Return the training objective for prepared inputs."""
        raise NotImplementedError


class LinkSignModel(PairModel):
    """A model whose output is the logit that each pair's sign is positive."""

    def embeddings(self, summary: Inputs) -> Tensor:
        """Return one row for each node."""
        raise NotImplementedError(f"{type(self).__name__} has no node embeddings")

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return sign_loss(self(**inputs), target)


def sign_loss(logit: Tensor, sign: Tensor) -> Tensor:
    """Return the cross-entropy of logits, averaged over any leading axes too."""
    return binary_cross_entropy_with_logits(logit, (sign > 0).to(logit.dtype).expand_as(logit))


class RatingModel(PairModel):
    """A model whose output is the rating of each (user, item) pair."""

    #: Whether links are what sets the model apart, so that it refuses to train without them.
    needs_links = False
    #: Whether links have any effect on it.
    reads_links = True

    def __init__(self) -> None:
        super().__init__()
        self.reconstruct: ConsistencyReconstruct | None = None

    def tastes(self, summary: Inputs) -> Tensor:
        """Return the user embeddings that ``reconstruct`` compares, if the model has that step."""
        raise NotImplementedError

    def summarise(self, data: Graph) -> Inputs:
        return {"ratings": rating_matrix(data), "links": link_adjacency(data)}

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        return mse_loss(self(**inputs), target)


def rating_matrix(data: HeteroData) -> RatingMatrix:
    size = (data["user"].num_nodes, data["item"].num_nodes)
    return RatingMatrix(data[RATES].edge_index, data[RATES].rating, size)


def link_adjacency(data: HeteroData) -> SignedAdjacency:
    if LINKS in data.edge_types:
        edge_index, edge_sign = data[LINKS].edge_index, data[LINKS].edge_sign
    else:
        edge_index, edge_sign = data[RATES].edge_index[:, :0], data[RATES].rating[:0]
    return SignedAdjacency(edge_index, edge_sign, data["user"].num_nodes)


def starting_features(data: Data, rank: int) -> Tensor:
    """Return squashed spectral features of a signed graph, followed by its own ``x``."""
    x = spectral_features(data.edge_index, data.edge_sign, data.num_nodes, rank).asinh()
    return x if data.x is None else torch.cat([x, data.x], dim=1)


def signed_adjacency(data: Data) -> SignedAdjacency:
    return SignedAdjacency(data.edge_index, data.edge_sign, data.num_nodes)


def ends(first: Tensor, second: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Return the rows of each pair's two nodes; unlike indexing, with repeatable gradients."""
    return first.index_select(0, pairs[0]), second.index_select(0, pairs[1])
