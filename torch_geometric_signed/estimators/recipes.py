"""The models that the estimators know by name, each with the way that it is trained."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

from torch_geometric_signed.nn.models import (
    ESSRec,
    Offsets,
    PairModel,
    SignedPairGNN,
    SiNP,
    SocialResidualGNN,
    baselines,
)
from torch_geometric_signed.train import TrainSettings


@dataclass(frozen=True)
class Recipe:
    """A model and how to train it.

    Args:
        build: A :class:`~torch_geometric_signed.nn.models.PairModel` class, or a function that
            returns a model. It gets those of ``num_nodes``, ``num_users``, ``num_items`` and
            ``feature_channels`` that it names as arguments, and the estimator's ``model_options``.
        settings: The defaults that the estimator's ``train_options`` change.
        forecasts: Whether timed links train a forecaster beside this model, which then only fills
            in signs. It needs the arguments of ``SignedPairGNN``.
    """

    build: Callable[..., PairModel]
    settings: TrainSettings = field(default_factory=TrainSettings)
    forecasts: bool = False


# In a fit of few steps, Adam must soon forget its first gradients.
_SHORT_MEMORY = (0.8, 0.95)
_PAIR_GNN = TrainSettings(
    steps=240,
    lr=0.02,
    betas=(0.9, 0.99),
    matrix_step=0.5,
    weight_decay=0.6,
    decay_targets=20_000,
    reuse=8,
    parts=6,
    max_targets=8192,
    eval_every=60,
    # With more pairs the trees add nothing to the networks, and take several times as long.
    refine_below=65_000,
    num_neighbors=3,
)
_DEFAULT = partial(SignedPairGNN, members=4, dropout=0.05, num_trees=100)
_SMALL = partial(SignedPairGNN, channels=16, propagate=False, rank=0, factors=0, members=2)
_FAST = TrainSettings(steps=64, lr=0.02, folds=4, reuse=8, parts=4, max_targets=8192, eval_every=64)
_EMBEDDING = TrainSettings(steps=120, lr=0.02, reuse=12, eval_every=20, max_targets=1 << 17)
SIGN_MODELS = {
    "pair-gnn": Recipe(_DEFAULT, _PAIR_GNN, forecasts=True),
    "pair-gnn-fast": Recipe(_SMALL, _FAST, forecasts=True),
    "sinp": Recipe(
        partial(SiNP, spectral_channels=16),
        TrainSettings(
            steps=70,
            lr=0.03,
            betas=_SHORT_MEMORY,
            matrix_step=0.6,
            folds=7,
            reuse=8,
            eval_every=14,
            max_targets=1 << 17,
        ),
    ),
    "sinp-paper": Recipe(
        partial(SiNP, directed=False, linear_head=True),
        TrainSettings(steps=500, lr=0.001, anneal=False, l2=0.001, reuse=5, patience=50),
    ),
    "sgcn": Recipe(baselines.SGCN, _EMBEDDING),
    "snea": Recipe(baselines.SNEA, _EMBEDDING),
    "sdgnn": Recipe(baselines.SDGNN, replace(_EMBEDDING, steps=80, eval_every=10)),
    "sine": Recipe(baselines.SiNE, replace(_EMBEDDING, lr=0.003)),
    "sign2vec": Recipe(baselines.Sign2vec, _EMBEDDING),
}
WEIGHT_MODELS = {
    "pair-gnn": Recipe(
        partial(_DEFAULT, predict_weights=True),
        replace(_PAIR_GNN, weight_decay=0.3),
    ),
    "pair-gnn-fast": Recipe(partial(_SMALL, predict_weights=True), _FAST),
}

# In mini-batches, ESSRec's embeddings gain nothing from a second pass.
_ESSREC = TrainSettings(steps=200, lr=0.02, weight_decay=0.1, batch_passes=1)
_FACTORS = TrainSettings(steps=200, lr=0.05, folds=5, reuse=8, eval_every=20)
RATING_MODELS = {
    "residual-gnn": Recipe(
        SocialResidualGNN,
        TrainSettings(
            steps=150, lr=0.02, weight_decay=0.2, reuse=8, max_targets=16384, eval_every=25
        ),
    ),
    "essrec": Recipe(ESSRec, _ESSREC),
    "essrec-a": Recipe(partial(ESSRec, reconstruct=False), _ESSREC),
    "essrec-b": Recipe(partial(ESSRec, neutral=False), _ESSREC),
    "essrec-literal": Recipe(partial(ESSRec, self_term=False, offsets=False), _ESSREC),
    "offsets": Recipe(Offsets, TrainSettings(steps=40, lr=0.2, reuse=4)),
    "socialmf": Recipe(partial(baselines.SocialMF, l2=6.0, social_weight=3.0), _FACTORS),
    "trustmf": Recipe(partial(baselines.TrustMF, l2=4.0), _FACTORS),
    "tdrec": Recipe(partial(baselines.TDRec, social_weight=3.0), _FACTORS),
    "recssn": Recipe(baselines.RecSSN, _FACTORS),
    "graphrec": Recipe(
        baselines.GraphRec, TrainSettings(steps=200, lr=0.005, weight_decay=0.1, reuse=4)
    ),
}
