from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from functools import partial
from importlib.metadata import version
from typing import Any, NoReturn

_TABLE = "a table, or a data set's name such as {}"
_RAW_IDS = "neither write nor remove the ' that keeps a spreadsheet from running an id"
_SIGNS = {"+": 1, "1": 1, "+1": 1, "-": -1, "-1": -1, "0": 0}


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pyg-signed: error: {message} (see {self.prog} --help)\n")


class _Version(Action):
    def __call__(self, parser: ArgumentParser, *_: Any, **__: Any) -> NoReturn:
        print(f"pyg-signed {version('torch_geometric_signed')}")
        parser.exit()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _count(text: str) -> int:
    return 0 if text == "0" else _positive(text)


def _period(text: str) -> str | float:
    return float(text) if text.replace(".", "", 1).isdecimal() else text


def _columns(text: str) -> list[str | int | None]:
    return [int(name) if name.strip().isdecimal() else name or None for name in text.split(",")]


def _signs(text: str) -> dict[str, int]:
    entries = [entry.rpartition("=") for entry in text.split(",")]
    if not all(value and sign.strip() in _SIGNS for value, _, sign in entries):
        raise ArgumentTypeError(f"{text!r} is not a list such as 1=+,2=-,unknown=0")
    return {value: _SIGNS[sign.strip()] for value, _, sign in entries}


def _add_file_options(group: Any, prefix: str = "") -> None:
    """Add the options that describe one file."""

    def add(name: str, text: str, **details: Any) -> None:
        shown = f"as --{name}" if prefix else text
        group.add_argument(f"--{prefix}{name}", help=shown, **details)

    add("columns", "headings, or positions counted from 0", type=_columns, metavar="A,B,C")
    add("header", "whether the first row holds headings", action=BooleanOptionalAction)
    text = "the separator; \\t for a tab"
    add("sep", text, type=lambda sep: sep.replace("\\t", "\t"), metavar="SEP")
    add("sheet", "the name of a workbook's sheet", metavar="NAME")
    add("format", "table, matrix, graphml, gml, pajek, mtx or npz", metavar="NAME")


def _add_table_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("table options, for when a file is ambiguous")
    _add_file_options(group)
    add, flag = group.add_argument, partial(group.add_argument, action="store_true", default=None)
    add("--signs", type=_signs, metavar="VALUE=SIGN,...", help="such as 1=+,2=-,unknown=0")
    add("--threshold", type=float, metavar="X", help="values above are positive, below negative")
    flag("--unsigned", help="there is no sign column, and every link is positive")
    text = "whether source 7 is not target 7; by default, whether headings such as item say so"
    add("--bipartite", action=BooleanOptionalAction, help=text)
    flag("--skip-blank", help="leave out the rows without a sign or rating")
    flag("--skip-time", help="leave a column of times unread")
    flag("--raw-ids", help=_RAW_IDS)
    add("--comments", metavar="CHARS", help="what begins a comment row; '' for nothing")
    add("--quotes", action=BooleanOptionalAction, help='whether " encloses cells')
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    add("--dayfirst", action=BooleanOptionalAction, help="whether 01/02/2024 is in February")
    add("--encoding", help="of a text file (default: utf-8)")


def _add_scaling_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("large graphs and long fits").add_argument
    text = "pairs in a mini-batch, for each rank; by default none unless the graph would not fit"
    add("--batch-size", type=_positive, metavar="N", help=text)
    text = "in a mini-batch, the edges of each sign and direction that a node draws"
    add("--neighbors", type=_positive, metavar="N", help=text)
    add("--checkpoint", metavar="FILE", help="resumed if it exists; deleted once MODEL is written")
    add("--map-folder", metavar="FOLDER", help="keep the graph in memory-mapped files there")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="pyg-signed",
        description="Predict links' signs and weights, find camps, and recommend.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(group: Any, name: str, text: str, *shared: str, run: str = "") -> ArgumentParser:
        command = group.add_parser(name, help=text, description=text)
        command.set_defaults(command=run or name)
        if "model" in shared:
            command.add_argument("path", metavar="MODEL", help="a file that fit wrote")
        if "table" in shared:
            _add_table_options(command)
        if "plot" in shared:
            command.add_argument("--plot", metavar="FOLDER", help="write pictures there")
        if "json" in shared:
            command.add_argument("--json", action="store_true", help="print JSON")
        if "csv" in shared and "table" not in shared:
            command.add_argument("--raw-ids", action="store_true", help=_RAW_IDS)
        if "fit" in shared:
            command.add_argument("--out", required=True, metavar="MODEL", help="the file to write")
            command.add_argument(
                "--model", metavar="NAME", help="by default our own GNN for the task"
            )
            command.add_argument("--steps", type=_positive, metavar="N", help="fewer is faster")
            _add_scaling_options(command)
        if {"fit", "search"} & {*shared}:
            command.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
        if {"fit", "search", "model"} & {*shared}:
            command.add_argument("--device", help="by default a GPU if there is one")
        return command

    add(commands, "demo", "run both tasks on generated data")
    inspect = add(commands, "inspect", "describe a signed network", "table", "plot", "json")
    inspect.add_argument("edges", metavar="EDGES", help=_TABLE.format("bitcoin-alpha"))

    text = "find the camps; print each node's as CSV, and a summary"
    cluster = add(commands, "cluster", text, "table", "plot", "search")
    cluster.add_argument("edges", metavar="EDGES", help=_TABLE.format("highland-tribes"))
    text = "the likeliest camps (the default), the fewest broken links, or opposed cores"
    objectives = ["blocks", "frustration", "polarity"]
    cluster.add_argument("--objective", choices=objectives, default="blocks", help=text)
    text = "the number of camps; by default it is found"
    cluster.add_argument("-k", "--n-clusters", type=_positive, metavar="N", help=text)
    text = "the most camps that blocks finds (default: 10)"
    cluster.add_argument("--max-clusters", type=_positive, metavar="N", help=text)
    text = "searches on shuffled signs to compare with (default: 5)"
    cluster.add_argument("--shuffles", type=_count, default=5, metavar="N", help=text)

    fit = commands.add_parser("fit", help="train a model and save it")
    tasks = fit.add_subparsers(required=True, metavar="TASK")
    fitting = ("table", "plot", "fit")
    for name, column in (("signs", "sign"), ("weights", "signed weight")):
        links = add(tasks, name, f"learn from source, target, {column}", *fitting, run="fit_links")
        links.set_defaults(task=name)
        links.add_argument("edges", metavar="EDGES", help=_TABLE.format("bitcoin-alpha"))
        text = "whether (u, v) is (v, u); by default, whether nearly all links come both ways"
        links.add_argument("--undirected", action=BooleanOptionalAction, help=text)
    ratings = add(tasks, "ratings", "learn from user, item, rating", *fitting, run="fit_ratings")
    ratings.add_argument("ratings", metavar="RATINGS", help=_TABLE.format("filmtrust"))
    ratings.add_argument("--links", help="a table of source, target and optionally sign")
    ratings.add_argument("--authors", help="a table of item, author")
    for table in ("links", "authors"):
        _add_file_options(ratings.add_argument_group(f"table options of --{table}"), f"{table}-")
    text = "the numbers are counts, such as plays, so that none is a dislike"
    ratings.add_argument("--counts", action="store_true", help=text)
    text = "skip the second fit that measures what the links add"
    ratings.add_argument("--no-comparison", action="store_true", help=text)

    predict = add(commands, "predict", "print predictions as CSV", "model", "table", "csv")
    predict.add_argument("pairs", metavar="PAIRS", help="a table of source, target or user, item")
    recommend = add(commands, "recommend", "print users' best items as CSV", "model", "csv")
    recommend.add_argument("users", metavar="USER", nargs="*")
    recommend.add_argument("--all", action="store_true", help="for every user, in bounded memory")
    recommend.add_argument("--reasons", action="store_true", help="say why each item is listed")
    recommend.add_argument("-k", type=_positive, default=10, help="items per user (default: 10)")
    text = "score a model on held-out data"
    evaluate = add(commands, "evaluate", text, "model", "table", "plot", "json")
    evaluate.add_argument("test", metavar="TEST", help="a table like the one that was fitted")
    explain = add(commands, "explain", "print the parts of a pair's logit as CSV", "model", "csv")
    explain.add_argument("source", metavar="SOURCE")
    explain.add_argument("target", metavar="TARGET")
    explain.add_argument("--time", help="when the link is made; by default now")
    text = "list the pair's common neighbours instead"
    explain.add_argument("--neighbors", action="store_true", help=text)

    update = add(commands, "update", "add new rows to a model, without training", "model", "table")
    text = "forecast later links period by period, and print the scores as CSV"
    backtest = add(commands, "backtest", text, "model", "table", "plot")
    for command in (update, backtest):
        command.add_argument("new", metavar="NEW", help="a table like the one that was fitted")
    update.add_argument("--links", help="for a model of ratings, a table of new links")
    text = "such as 1D (the default) or 6h, or a number in the unit of the times"
    backtest.add_argument("--every", type=_period, default="1D", metavar="PERIOD", help=text)
    rank = add(commands, "rank", "print the riskiest or harshest nodes as CSV", "model", "csv")
    rank.add_argument("--by", choices=["risk", "harshness"], default="risk", help="default: risk")
    rank.add_argument("-k", type=_positive, help="only so many nodes")
    return parser
