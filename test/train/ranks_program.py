"""What each rank of test_distributed.py runs; imported, it gives one process's results."""

import sys

import torch

from torch_geometric_signed.datasets import generate_signed_network, generate_social_ratings
from torch_geometric_signed.nn.models import ESSRec, SignedPairGNN, SiNP, SocialResidualGNN
from torch_geometric_signed.train import Episode, Ranks, Trainer, TrainSettings


def results(ranks, folder):
    network, ratings = generate_signed_network(40, 301), generate_social_ratings(30, 20, 301, 100)
    cases = {
        "pair-gnn": (SignedPairGNN, network),
        "with layers": (lambda: SignedPairGNN(num_layers=2), network),
        "sinp": (SiNP, network),
        "essrec": (lambda: ESSRec(30, 20), ratings),
        "residual-gnn": (SocialResidualGNN, ratings),
        "one target for two ranks": (SiNP, generate_signed_network(5, 3)),
    }
    out = {}
    for name, (build, data) in cases.items():
        torch.manual_seed(0)
        # Folds of 101 give parts of 17 and 16 targets.
        settings = TrainSettings(folds=3, batch_size=18 // ranks.size, num_neighbors=2)
        trainer = Trainer(build(), data, None, settings, map_folder=folder, ranks=ranks)
        trainer.step(0)
        out[name] = [p.grad for p in trainer.model.parameters() if p.grad is not None]

    torch.manual_seed(0)
    # The labels to validate on are the wrong ones, so that training soon stops.
    validation = Episode(network, network.edge_index[:, :31], -network.edge_sign[:31])
    settings = TrainSettings(batch_size=18 // ranks.size, eval_every=2, patience=2)
    history = Trainer(SiNP(16), network, validation, settings, ranks=ranks).run()
    return out | {"history": torch.tensor(history)}


if __name__ == "__main__":
    ranks = Ranks.join(torch.device("cpu"))
    out = results(ranks, sys.argv[1])
    try:
        Trainer(SiNP(), generate_signed_network(40, 300, seed=ranks.rank), ranks=ranks)
    except ValueError as error:
        out["error"] = str(error)
    torch.save(out, f"{sys.argv[1]}/rank{ranks.rank}.pt")
