"""Other people's link sign predictors. Each maps (train, pairs, seed) to probabilities."""

from collections.abc import Callable
from copy import copy

import numpy as np
import scipy.sparse
import torch
from scipy.sparse.linalg import eigsh
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.nn import SignedGCN

from torch_geometric_signed.features import (
    Ends,
    PairFeature,
    ReverseAttributes,
    SignVotes,
    TendencyLogit,
    VisibleGraph,
    WeightBaseline,
    WeightStatistics,
)
from torch_geometric_signed.features.spectral import truncated_svd
from torch_geometric_signed.features.tendencies import fit_tendencies
from torch_geometric_signed.io import to_pos_neg
from torch_geometric_signed.loader import Folds
from torch_geometric_signed.nn import PairEncoding
from torch_geometric_signed.ops import SparseMatrix
from torch_geometric_signed.tasks import SignTask, Task
from torch_geometric_signed.transforms import RandomSplit

# The settings of torch-geometric-signed-directed's example, with early stopping.
WIDTH, LR, WEIGHT_DECAY, EVAL_EVERY, PATIENCE = 20, 0.01, 1e-3, 10, 10


def trees(train: Data, pairs: Tensor, seed: int, task: Task | None = None) -> np.ndarray:
    """LightGBM, with each row's fold left out of its features.

    Those are degrees, the reverse edge, triads, weighted two-step paths, the logistic offsets, and
    a rank-16 SVD of what the offsets leave over. Two sides get neighbours' votes too. With a
    ``WeightTask`` they predict weights, also from the weights' offsets and the reverse weight.
    """
    from lightgbm import LGBMClassifier, LGBMRegressor

    extras: list[PairFeature] = [SignVotes(16)] * bool(train.get("bipartite"))
    if task is not None:
        statistics = WeightStatistics()
        extras += [WeightBaseline(), ReverseAttributes(weights=True), Ends(statistics, statistics)]

    def features(data: Data, pairs: Tensor) -> Tensor:
        graph = VisibleGraph(data)
        adj, fit = graph.adjacency(), graph.shared(fit_tendencies)
        degree = torch.cat([adj.degree()[:, :2], adj.flip().degree()[:, :2]], dim=1)
        residual = SparseMatrix(adj.source, adj.target, adj.size, fit.residual)
        left, right = truncated_svd(residual, 16, fit.residual)
        low_rank = (left[pairs[0]] * right[pairs[1]]).sum(dim=1, keepdim=True)
        offsets = [*fit.effect.t()[pairs], TendencyLogit()(graph)(pairs)]
        more = [feature(graph)(pairs) for feature in extras]
        paths = PairEncoding(budget=0)(adj, pairs=pairs)
        return torch.cat([*degree[pairs], paths, *offsets, low_rank, *more], dim=1)

    timeless = copy(train).update({"edge_time": None})
    rows, labels = [], []
    for graph, hidden, sign in Folds(timeless, task=task, undirected=False, seed=seed):
        rows.append(features(graph, hidden))
        labels.append(sign)
    kind = LGBMClassifier if task is None else LGBMRegressor
    model = kind(n_estimators=300, learning_rate=0.03, colsample_bytree=0.6, verbose=-1)
    model.set_params(random_state=seed).fit(torch.cat(rows).numpy(), torch.cat(labels).numpy())
    asked = features(train, pairs).numpy()
    return model.predict_proba(asked)[:, 1] if task is None else model.predict(asked)


def eigenvectors(train: Data, pairs: Tensor, seed: int, task: Task | None = None) -> np.ndarray:
    """The leading eigenvectors of the centred, symmetrised and regularised signed adjacency.

    A regression on their products, fitted to a hidden tenth of the links, weighs them.
    """

    def products(data: Data, pairs: Tensor) -> np.ndarray:
        value, size = (task or SignTask()).labels(data).double().numpy(), (data.num_nodes,) * 2
        matrix = scipy.sparse.csr_array((value - value.mean(), data.edge_index.numpy()), size)
        degree = np.bincount(data.edge_index.flatten(), minlength=size[0])
        scale = scipy.sparse.diags_array((degree + degree.mean()) ** -0.5)
        start = np.random.default_rng(seed).normal(size=size[0])
        vectors = eigsh(scale @ (matrix + matrix.T) @ scale, 8, which="LA", v0=start, tol=1e-3)[1]
        vectors = scale @ vectors
        vectors /= np.sqrt(np.square(vectors).mean(axis=0))
        return np.arcsinh(vectors[pairs[0].numpy()] * vectors[pairs[1].numpy()])

    timeless = copy(train).update({"edge_time": None})
    graph, hidden, label = Folds(timeless, task=task, undirected=False, seed=seed)[0]
    model = (LogisticRegression() if task is None else Ridge()).fit(products(graph, hidden), label)
    asked = products(train, pairs)
    return model.predict_proba(asked)[:, 1] if task is None else model.predict(asked)


def gnn(name: str, train: Data, pairs: Tensor, seed: int, epochs: int) -> np.ndarray:
    """Train embeddings, and score pairs by logistic regression at the best validation AUC."""
    torch.manual_seed(seed)
    np.random.seed(seed)
    train, validation, _ = RandomSplit(0.1, 0, seed=seed)(train)
    model, embed, loss = _build(name, train)
    optimizer = torch.optim.Adam(model.parameters(), lr=LR, weight_decay=WEIGHT_DECAY)
    best, best_epoch, out = 0.0, 0, np.empty(0)
    for epoch in range(1, epochs + 1):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
        if epoch % EVAL_EVERY:
            continue
        with torch.no_grad():
            z = embed()
        seen, held_out, asked = (
            torch.cat([*z[index]], dim=1).numpy()
            for index in (train.edge_index, validation.edge_label_index, pairs)
        )
        head = LogisticRegression(max_iter=1000).fit(seen, train.edge_sign.numpy())
        auc = roc_auc_score(validation.edge_label, head.predict_proba(held_out)[:, 1])
        if auc > best:
            best, best_epoch, out = auc, epoch, head.predict_proba(asked)[:, 1]
        elif epoch - best_epoch >= PATIENCE * EVAL_EVERY:
            break
    return out


def _build(name: str, train: Data) -> tuple[torch.nn.Module, Callable, Callable]:
    if name == "pyg-signedgcn":
        edges, model = to_pos_neg(train), SignedGCN(WIDTH, WIDTH, num_layers=2)
        x = model.create_spectral_features(*edges, train.num_nodes)
        return model, lambda: model(x, *edges), lambda: model.loss(model(x, *edges), *edges)

    from torch_geometric_signed_directed.nn.signed import SDGNN, SGCN

    rows = torch.cat([train.edge_index, train.edge_sign.unsqueeze(0)]).t()
    model = {"peer-sgcn": SGCN, "peer-sdgnn": SDGNN}[name](train.num_nodes, rows, WIDTH, WIDTH)
    return model, model, model.loss
