"""Put our layers into a model of your own, and train it with the estimator."""

import torch

from torch_geometric_signed import LinkSignClassifier, SignedAdjacency
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.estimators import Recipe
from torch_geometric_signed.nn import DirectedSignedConv, PairEncoding
from torch_geometric_signed.nn.models import LinkSignModel
from torch_geometric_signed.train import TrainSettings
from torch_geometric_signed.transforms import RandomSplit


class Tiny(LinkSignModel):
    def __init__(self):
        super().__init__()
        self.conv, self.paths = DirectedSignedConv(3, 8), PairEncoding(budget=0)
        self.head = torch.nn.Linear(2 * 8 + self.paths.out_channels, 1)

    def summarise(self, data):  # The trainer has already taken this step's targets out of data.
        return {"adj": SignedAdjacency(data.edge_index, data.edge_sign, data.num_nodes)}

    def forward(self, pairs, adj):
        h = self.conv(adj.degree().log1p(), adj).relu()
        features = [h[pairs[0]], h[pairs[1]], self.paths(adj, pairs=pairs).log1p()]
        return self.head(torch.cat(features, dim=1)).squeeze(1)


# The benchmarks take this too: --methods examples.own_model:recipe
recipe = Recipe(Tiny, TrainSettings(steps=60, lr=0.05))

if __name__ == "__main__":
    train, _, test = RandomSplit(0, 0.2)(generate_signed_network(200, 4000))
    auc = LinkSignClassifier(recipe, random_state=0).fit(train).evaluate(test)["auc"]
    print(f"AUC on generated data: {auc:.3f}")
