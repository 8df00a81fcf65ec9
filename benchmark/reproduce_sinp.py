"""SiNP's experiments: its table 2 beside the paper's figures, and its two sweeps."""

from functools import cache

import experiments
import pandas as pd
from experiments import Run, Scores
from link_signs import signed_graph

from torch_geometric_signed import LinkSignClassifier
from torch_geometric_signed.estimators.recipes import SIGN_MODELS
from torch_geometric_signed.train import sign_metrics
from torch_geometric_signed.transforms import RandomSplit

METRICS = {"auc": "AUC", "micro_f1": "micro-F1", "macro_f1": "macro-F1", "binary_f1": "binary F1"}
METHODS = ["sine", "sign2vec", "sgcn", "snea", "sinp-paper", "sinp"]
SWEEPS = {"channels": [16, 32, 64, 128, 256], "encoding_channels": [4, 8, 16, 32, 64, 128]}
# Table 2 of Chen et al., Entropy 25(1), 38, in thousandths: the first five methods' metrics.
PAPER = {
    "bitcoin-alpha": "781 825 655 895, 790 824 665 892, 801 864 706 915, 816 874 743 927, "
    "891 928 791 959",
    "bitcoin-otc": "782 908 679 876, 802 828 724 892, 804 850 754 908, 818 864 770 924, "
    "913 920 835 950",
    "slashdot": "785 754 541 850, 791 801 761 862, 786 802 760 859, 799 805 763 868, "
    "887 836 771 894",
    "epinions": "831 858 671 902, 859 854 785 912, 849 872 800 920, 861 887 816 933, "
    "925 903 819 941",
}

load = cache(signed_graph)


def measure(run: Run, device: str) -> Scores:
    train, _, test = RandomSplit(0, 0.2, seed=run.seed)(load(run.data))
    model = LinkSignClassifier(**run.estimator_arguments(device)).fit(train)
    # At a threshold of 0.5, as the paper's logistic regression has it.
    scores = sign_metrics(test.edge_label, model.predict_proba(test)[:, 1])
    return {name: scores[name] for name in METRICS}


def beside_the_paper(table: pd.DataFrame) -> pd.DataFrame:
    for data, method in table.index:
        printed = PAPER.get("slashdot" if data.startswith("slashdot-") else data, "").split(", ")
        figures = dict(zip(METHODS, printed, strict=False)).get(method, "").split()
        for metric, figure in zip(METRICS, figures, strict=False):
            table.loc[(data, method), metric] += f" (0.{figure})"
    return table.rename(columns=METRICS)


def main() -> None:
    parser = experiments.parser(__doc__, METHODS, SIGN_MODELS)
    parser.add_argument("--data", nargs="+", default=list(PAPER), help="names or tables' paths")
    parser.add_argument("--sweep-data", nargs="*", default=list(PAPER)[:2])
    args = parser.parse_args()
    planned = experiments.planned(args, "sinp", SWEEPS, args.sweep_data)
    runs = experiments.completed(planned, measure, args)
    table = experiments.summarised(runs[runs["option"] == ""], ["data", "method"], list(METRICS))
    table = beside_the_paper(experiments.in_order(table, METHODS))
    experiments.write_report(args.folder, table, runs, "auc")


if __name__ == "__main__":
    main()
