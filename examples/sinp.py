"""Train SiNP in a plain PyG loop. Each step's targets are hidden from its edges and features."""

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from torch_geometric_signed.datasets import generate_signed_network
from torch_geometric_signed.loader import SignedLinkLoader
from torch_geometric_signed.nn.models import SiNP
from torch_geometric_signed.train import sign_metrics
from torch_geometric_signed.transforms import AddSpectralFeatures, RandomSplit

torch.manual_seed(0)
train, _, test = RandomSplit(0, 0.2)(generate_signed_network(200, 4000))
model, add_features = SiNP(), AddSpectralFeatures()
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)

# A batch is the whole graph without the batch's own edges.
loader = SignedLinkLoader(train, batch_size=320, shuffle=True, transform=add_features)
for _ in range(6):
    for batch in loader:
        optimizer.zero_grad()
        logit = model(batch.edge_label_index, batch.x, batch.edge_index, batch.edge_sign)
        binary_cross_entropy_with_logits(logit, (batch.edge_label > 0).float()).backward()
        optimizer.step()

with torch.no_grad():
    test = add_features(test)
    logit = model(test.edge_label_index, test.x, test.edge_index, test.edge_sign)
auc = sign_metrics(test.edge_label, logit.sigmoid())["auc"]
print(f"AUC on generated data: {auc:.3f}")
