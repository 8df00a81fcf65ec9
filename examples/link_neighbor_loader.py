"""Our layers with PyG's own LinkNeighborLoader, which needs the `sparse` extra.

That loader leaves a batch's targets among its edges, where a model would read their signs. So the
edges are split once: some carry messages, and the others are the targets.
"""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits
from torch_geometric.loader import LinkNeighborLoader

from torch_geometric_signed import SignedAdjacency
from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.nn import BalancedSignedConv
from torch_geometric_signed.train import sign_metrics
from torch_geometric_signed.transforms import AddSpectralFeatures, RandomSplit


class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first = BalancedSignedConv(8, 8, first_aggr=True)
        self.second = BalancedSignedConv(8, 8, first_aggr=False)

    def forward(self, batch):
        adj = SignedAdjacency(batch.edge_index, batch.edge_sign, batch.num_nodes)
        source, target = self.second(self.first(batch.x, adj).tanh(), adj)[batch.edge_label_index]
        return (source * target).sum(dim=1)


def batches(targets, **options):
    labels = {"edge_label_index": targets.edge_label_index, "edge_label": targets.edge_label}
    return LinkNeighborLoader(messages, [10, 10], batch_size=256, **labels, **options)


torch.manual_seed(0)
messages, supervised, test = RandomSplit(0.3, 0.2)(generate_signed_network(200, 4000))
messages = AddSpectralFeatures(8)(messages)
model = Net()
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)

loader = batches(supervised, shuffle=True)
for _ in range(10):
    for batch in loader:
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(model(batch), (batch.edge_label > 0).float()).backward()
        optimizer.step()

with torch.no_grad():
    probability = torch.cat([model(batch) for batch in batches(test)]).sigmoid()
auc = sign_metrics(test.edge_label, probability)["auc"]
print(f"AUC on generated data: {auc:.3f}")
