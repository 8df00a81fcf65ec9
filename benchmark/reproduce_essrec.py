"""ESSRec's experiments: five baselines, the two ablations, and its two sweeps."""

from functools import cache

import experiments
from experiments import Run, Scores
from ratings import rating_data

from torch_geometric_signed import SocialRecommender
from torch_geometric_signed.estimators.recipes import RATING_MODELS
from torch_geometric_signed.graph import RATES
from torch_geometric_signed.transforms import RatingSplit

BASELINES = ["socialmf", "trustmf", "tdrec", "recssn", "graphrec"]
METHODS = [*BASELINES, "essrec", "essrec-a", "essrec-b", "essrec-literal", "offsets"]
SWEEPS = {"beta": [-0.5, -0.3, -0.1, 0.0, 0.1, 0.3, 0.5], "channels": [8, 16, 32, 64, 128]}

load = cache(rating_data)


def measure(run: Run, device: str) -> Scores:
    # 80/10/10. The Extended Epinions has a few 6s, which mean 5.
    data = load(run.data.split("=", 1)[-1], max_rating=5)
    train, _, test = RatingSplit(0, 0.1, seed=run.seed)(data)
    model = SocialRecommender(**run.estimator_arguments(device), validation_share=1 / 9).fit(train)
    return model.evaluate(test[RATES].edge_label_index.t(), test[RATES].edge_label)


def main() -> None:
    parser = experiments.parser(__doc__, METHODS, RATING_MODELS)
    text = "data sets' names such as extended-epinions, or LABEL=RATINGS,LINKS; ratings up to 5"
    parser.add_argument("--data", nargs="+", default=["wiki-elec"], help=text)
    args = parser.parse_args()
    planned = experiments.planned(args, "essrec", SWEEPS, args.data)
    runs = experiments.completed(planned, measure, args)
    runs["data"] = runs["data"].str.split("=").str[0]
    table = experiments.summarised(runs[runs["option"] == ""], ["data", "method"], ["mae", "rmse"])
    table = experiments.in_order(table, METHODS).rename(columns=str.upper)
    experiments.write_report(args.folder, table, runs, "rmse")


if __name__ == "__main__":
    main()
