"""Our layers and our loader in a training loop of your own."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.loader import SignedLinkLoader
from torch_geometric_signed.nn import DirectedSignedConv, PairEncoding, PolarityEncoding
from torch_geometric_signed.train import sign_metrics
from torch_geometric_signed.transforms import RandomSplit


class Net(torch.nn.Module):
    def __init__(self, pair_channels):
        super().__init__()
        self.polarity, self.conv = PolarityEncoding(8), DirectedSignedConv(8 + 3, 8)
        self.head = torch.nn.Linear(2 * 8 + pair_channels, 1)

    def forward(self, batch):
        # Degrees, polarities and pair features are the whole graph's, less the batch's targets.
        x = torch.cat([self.polarity(batch.adj), batch.in_degree.log1p()], dim=1)
        source, target = self.conv(x, batch.adj).relu()[batch.edge_label_index]
        return self.head(torch.cat([source, target, batch.pair_features.log1p()], 1)).squeeze(1)


torch.manual_seed(0)
train, _, test = RandomSplit(0, 0.2)(generate_signed_network(200, 4000))
paths = PairEncoding(budget=0)
options = {"num_neighbors": [5, 5], "pair_encoding": paths, "batch_size": 256}
model = Net(paths.out_channels)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)

loader = SignedLinkLoader(train, shuffle=True, **options)
for _ in range(4):
    for batch in loader:
        optimizer.zero_grad()
        binary_cross_entropy_with_logits(model(batch), (batch.edge_label > 0).float()).backward()
        optimizer.step()

with torch.no_grad():
    loader = SignedLinkLoader(test, edge_label_index=test.edge_label_index, **options)
    probability = torch.cat([model(batch) for batch in loader]).sigmoid()
auc = sign_metrics(test.edge_label, probability)["auc"]
print(f"AUC on generated data: {auc:.3f}")
