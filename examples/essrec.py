"""Train ESSRec in a plain PyG loop. Each step's target ratings are hidden from its graph."""

import torch
from torch.nn.functional import mse_loss

from torch_geometric_signed.datasets import generate_social_ratings
from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.loader import SignedLinkLoader
from torch_geometric_signed.nn.models import ESSRec
from torch_geometric_signed.ops import RatingMatrix
from torch_geometric_signed.transforms import RatingSplit

torch.manual_seed(0)
size = (200, 200)
train, _, test = RatingSplit(0, 0.2)(generate_social_ratings(*size, 4000, 3000))
model = ESSRec(*size)
optimizer = torch.optim.Adam(model.parameters(), lr=0.02)


def loss_of(graph):
    rates, links = graph[RATES], graph[LINKS]
    ratings = RatingMatrix(rates.edge_index, rates.rating, size)
    predicted = model(rates.edge_label_index, ratings, links.edge_index, links.edge_sign)
    return mse_loss(predicted, rates.edge_label)


# A batch is the whole graph without the batch's own ratings.
loader = SignedLinkLoader(train, batch_size=320, shuffle=True)
for _ in range(30):
    for batch in loader:
        optimizer.zero_grad()
        loss_of(batch).backward()
        optimizer.step()

with torch.no_grad():
    rmse, spread = float(loss_of(test).sqrt()), float(test[RATES].edge_label.std())
print(f"RMSE on generated data: {rmse:.3f}; the mean rating has {spread:.3f}")
