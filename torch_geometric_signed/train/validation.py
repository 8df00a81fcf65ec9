import torch
from torch import Tensor
from torch.nn.functional import mse_loss
from torch_geometric.data import HeteroData

from torch_geometric_signed.nn.models.base import sign_loss
from torch_geometric_signed.train.deriver import Deriver
from torch_geometric_signed.train.hiding import Episode
from torch_geometric_signed.train.predictor import outputs


class Validation:
    """Held-out pairs whose inputs are derived once. Each rank scores a share, and all see all."""

    def __init__(self, deriver: Deriver, episode: Episode) -> None:
        self.model, self.ranks, self.target = deriver.model, deriver.ranks, episode.target
        self.criterion = mse_loss if isinstance(episode.graph, HeteroData) else sign_loss
        self.share = torch.arange(len(self.target)).tensor_split(self.ranks.size)[self.ranks.rank]
        derived, pairs = deriver(episode.graph), episode.pairs[:, self.share]
        self.inputs = list(deriver.blocks(derived, pairs)) if len(self.share) else []

    def outputs(self) -> Tensor:
        """Return the model's output for each pair."""
        out = next(self.model.parameters()).new_zeros(len(self.target))
        if self.inputs:
            out[self.share] = outputs(self.model, self.inputs).to(out.dtype)
        return self.ranks.total(out)

    def loss(self) -> float:
        out = self.outputs()
        return float(self.criterion(out, self.target.to(out.device)))
