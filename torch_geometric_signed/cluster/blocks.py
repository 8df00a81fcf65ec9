"""The most likely camps: eigenvectors give a start, and belief propagation refines it."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor
from torch.nn.functional import normalize

from torch_geometric_signed.cluster.beliefs import Beliefs, BlockModel
from torch_geometric_signed.cluster.correlations import FactorModel, is_dense_and_graded
from torch_geometric_signed.cluster.links import UndirectedLinks
from torch_geometric_signed.cluster.starts import allowed_camps, first_beliefs, next_seed
from torch_geometric_signed.features.camps import Spectrum, camp_spectrum

# Eigenvalues are sure guides only on large graphs. Up to so many links, more starts are tried, and
# more numbers of camps.
_TINY, _SMALL = 5_000, 50_000
# A larger graph has no camp of fewer nodes, unless the number of camps is given.
_FEW_NODES, _SMALL_SHARE = 5, 1e-4
_ROUNDS = 4


def explained_variance(links: UndirectedLinks, labels: Tensor) -> float:
    """Return the squared correlation of a link's value with its lying within a camp."""
    table = torch.stack([links.value, links.are_within(labels).to(links.value)]).double()
    return float(table.corrcoef()[0, 1].nan_to_num().square()) if len(links) > 1 else 0.0


def most_likely_camps(
    links: UndirectedLinks, num_camps: int | None, max_camps: int, seeds: Tensor
) -> Tensor:
    """Return each node's chance of each camp. ``seeds`` holds its camp if known, and else -1."""
    possible = range(max(1, int(seeds.max()) + 1), max_camps + 1)
    is_uniform = bool(links.value.min() == links.value.max())
    if num_camps == 1 or (is_uniform and links.value[0] > 0 and (num_camps or possible[0]) == 1):
        return _one_camp(links)
    if is_uniform:
        raise ValueError(
            f"All links are {'positive' if links.value[0] > 0 else 'negative'} and equally "
            "strong, so they do not tell likely camps apart; the objective 'frustration' takes them"
        )
    if not is_dense_and_graded(links):
        probabilities = _by_beliefs(links, num_camps, possible, seeds)
    elif num_camps is None:
        probabilities = FactorModel(links).choose(possible, seeds)
    else:
        probabilities = FactorModel(links).fit(num_camps, seeds)
    if num_camps is not None:
        return probabilities
    sizes = probabilities.argmax(dim=1).bincount(minlength=probabilities.size(1))
    fewest = 1 if len(links) <= _SMALL else max(_FEW_NODES, _SMALL_SHARE * links.num_nodes)
    is_kept = sizes >= fewest
    is_kept[: int(seeds.max()) + 1] = True
    return normalize(probabilities[:, is_kept] + 1e-30, p=1, eps=0)


def _one_camp(links: UndirectedLinks) -> Tensor:
    return links.value.new_ones(links.num_nodes, 1)


def _by_beliefs(
    links: UndirectedLinks, num_camps: int | None, possible: range, seeds: Tensor
) -> Tensor:
    model, component, centred = BlockModel(links), links.components(), _centred(links)
    spectrum = camp_spectrum(centred.matrix, (num_camps or possible[-1]) + 3, _ROUNDS, next_seed())
    embedding, is_linked = spectrum.vectors * spectrum.value.abs(), links.degree > 0

    @cache
    def fit(count: int) -> Beliefs:
        if count == 1:
            return Beliefs(_one_camp(links), 0.0)
        widths = range(count - 1, count + 2 * (len(links) <= _TINY))
        starts = (first_beliefs(embedding[:, -w:], count, seeds, is_linked) for w in widths)
        fits = (model.fit(start, allowed_camps(seeds, count)) for start in starts)
        return max(fits, key=lambda beliefs: beliefs.evidence)

    if num_camps is None:
        num_camps = 1 + _num_outliers(spectrum, centred, component)
        num_camps = max(possible[0], min(num_camps, possible[-1]))
        if len(links) <= _SMALL:
            num_camps = _best_count(fit, num_camps, possible[: int(is_linked.sum()) // 2])
        if 1 in possible and fit(num_camps).evidence <= 0:
            num_camps = 1
    return _with_anchors(model, fit(num_camps).probabilities, links, component, seeds)


def _best_count(fit: Callable[[int], Beliefs], count: int, possible: range) -> int:
    """Take a camp more or less, for as long as the evidence grows."""
    while True:
        near = [count, *(n for n in (count - 1, count + 1) if n in possible)]
        best = max(near, key=lambda n: fit(n).evidence)
        if best == count:
            return count
        count = best


def _centred(links: UndirectedLinks) -> UndirectedLinks:
    """Return values of mean 0, of which none is so large as to make an eigenvector of its own."""
    value = (links.value / (3 * links.value.abs().median().clamp(min=1e-30))).asinh()
    return links.with_value(value - value.mean())


def _num_outliers(spectrum: Spectrum, links: UndirectedLinks, component: Tensor) -> int:
    """Count the eigenvalues beyond any of shuffled links, in the component that has most."""
    shuffled = links.with_value(links.value[torch.randperm(len(links), device=component.device)])
    edge = camp_spectrum(shuffled.matrix, 4, _ROUNDS, next_seed()).value.abs().max()
    # The last vectors found are noise too, unless there are very many camps, and converged further.
    edge = spectrum.value[1].clamp(edge, 1.1 * edge)
    mass = spectrum.vectors[:, spectrum.value > 1.03 * edge].square().sum(dim=1)
    return round(float(component.bincount(mass).max()))


def _with_anchors(
    model: BlockModel,
    probabilities: Tensor,
    links: UndirectedLinks,
    component: Tensor,
    seeds: Tensor,
) -> Tensor:
    """Fix one node of each undecided component, which could else swap its camps at no cost."""
    sureness, likeliest = probabilities.max(dim=1)
    rank = (sureness + (seeds >= 0)).double() + 1e-3 * torch.rand_like(sureness, dtype=torch.double)
    surest = torch.zeros_like(rank).scatter_reduce_(0, component, rank, "amax")[component]
    is_minor = component != component.bincount().argmax()
    is_anchor = (rank == surest) & (sureness < 0.9) & (links.degree > 0) & is_minor
    if not is_anchor.any():
        return probabilities
    allowed = allowed_camps(torch.where(is_anchor, likeliest, seeds), probabilities.size(1))
    return model.fit(probabilities, allowed).probabilities
