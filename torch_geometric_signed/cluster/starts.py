"""First beliefs about the nodes' camps, from their places in an embedding and any seeds."""

import warnings

import torch
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from torch import Tensor
from torch.nn.functional import normalize, one_hot

_KMEANS_NODES = 10_000


def next_seed() -> int:
    return int(torch.randint(2**31, ()))


def allowed_camps(seeds: Tensor, num_camps: int) -> Tensor:
    """Mark the camps that each node may be in: its seed's, or all where that is -1."""
    camps = torch.arange(num_camps, device=seeds.device)
    return (seeds.unsqueeze(1) == camps) | (seeds.unsqueeze(1) < 0)


def first_beliefs(embedding: Tensor, num_camps: int, seeds: Tensor, is_linked: Tensor) -> Tensor:
    """Run k-means on the nodes' directions, and draw its centres to the seeds."""
    place = normalize(embedding, dim=1)
    sample = place[is_linked][torch.randperm(int(is_linked.sum()))[:_KMEANS_NODES]]
    kmeans = KMeans(num_camps, n_init=4 if len(sample) > 2000 else 10, random_state=next_seed())
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Equal places.
        centres = torch.from_numpy(kmeans.fit(sample.cpu().numpy()).cluster_centers_).to(place)
    if (is_seed := seeds >= 0).any():
        member = one_hot(seeds[is_seed], num_camps).t().to(place)
        camps = linear_sum_assignment((member @ torch.cdist(place[is_seed], centres)).cpu())[1]
        centres = (centres[camps] + member @ place[is_seed]) / (1 + member.sum(1, keepdim=True))
    labels = torch.where(is_seed, seeds, torch.cdist(place, centres).argmin(dim=1))
    return 0.9 * one_hot(labels, num_camps) + 0.1 / num_camps
