from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch_geometric.nn.inits import reset

from torch_geometric_signed.features import PairLookup
from torch_geometric_signed.graph import EdgeType, Graph, rating_matrix, signed_adjacency
from torch_geometric_signed.nn import ConsistencyReconstruct
from torch_geometric_signed.nn.models.objectives import sign_loss, squared_error
from torch_geometric_signed.ops import SignedAdjacency

#: The keyword arguments of a model's ``forward``.
Inputs = dict[str, Any]


class PairModel(torch.nn.Module):
    """A module that the trainer can fit: it scores pairs of nodes, given a graph without them.

    A subclass needs a ``forward`` whose first argument is ``pairs`` ``[2, P]``, and a
    :meth:`summarise` that returns the other arguments.
    """

    #: How many edges away from a pair its output looks, or a dictionary of that by edge type. With
    #: ``None``, mini-batches too run on the whole graph.
    num_hops: int | dict[EdgeType, int] | None = None
    #: Whether the model is tied to no node, so that it can score a graph with new ones.
    inductive = False
    #: Whether its predictions depend on the graph that it is given, and not on parameters alone.
    reads_graph = True
    #: The loss of outputs and labels. The trainer sets it to that of its task.
    criterion: Callable[[Tensor, Tensor], Tensor]

    def reset_parameters(self) -> None:
        for child in self.children():
            reset(child)

    def summarise(self, data: Graph) -> Inputs:
        """Compute from the visible graph what depends neither on the pairs nor on parameters.

        In a mini-batch, a tensor with a row for each node is cut down to the sampled nodes, and an
        adjacency to the sampled edges. A list of adjacencies is one for each layer, and each then
        leaves out the nodes that the later layers do not need.
        """
        raise NotImplementedError

    def prepare(self, summary: Inputs, pairs: Tensor) -> Inputs:
        """Return the arguments of ``forward``, with the summary's pair features looked up."""
        looked_up = {k: v(pairs) for k, v in summary.items() if isinstance(v, PairLookup)}
        return {"pairs": pairs} | summary | looked_up

    def freeze(self, summary: Inputs) -> Inputs:
        """Return a whole graph's summary with what trained parameters give for all pairs alike."""
        return summary

    def adapt(self, inputs: Inputs) -> None:
        """See the first step's inputs before training, for example to fix their scale."""

    def observe(self, inputs: Inputs) -> None:
        """See each training pair once, for example to count the unusual ones."""

    def refine(self, batches: Iterable[tuple[Inputs, Tensor]]) -> None:
        """Fit a last part after the gradient steps, from inputs and labels of all training pairs.

        The trainer asks for this as far as ``refine_below`` allows, and undoes it unless the
        validation loss falls.
        """

    def training_step(self, inputs: Inputs, target: Tensor) -> Tensor:
        """Return :meth:`loss`, and fit to this batch any part that is not learned by gradients."""
        return self.loss(inputs, target)

    def loss(self, inputs: Inputs, target: Tensor) -> Tensor:
        """Return the training objective for prepared inputs."""
        return self.criterion(self(**inputs), target)


class LinkSignModel(PairModel):
    """A model whose output is the logit that each pair's sign is positive."""

    criterion = staticmethod(sign_loss)

    def embeddings(self, summary: Inputs) -> Tensor:
        """Return one row for each node."""
        raise NotImplementedError(f"{type(self).__name__} has no node embeddings")


class RatingModel(PairModel):
    """A model whose output is the rating of each (user, item) pair."""

    criterion = staticmethod(squared_error)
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
        return {"ratings": rating_matrix(data), "links": signed_adjacency(data)}


Layers = Sequence[SignedAdjacency] | None


def receivers(x: Tensor, adj: SignedAdjacency) -> Tensor:
    """Return the rows of the nodes that a layer's edges lead to, which are the first ones."""
    return x if len(x) == adj.size[1] else x[: adj.size[1]]
