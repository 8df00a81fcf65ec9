from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from typing import Any, NoReturn

_TABLE = "a table, or a data set's name such as {}"


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pyg-signed: error: {message} (see {self.prog} --help)\n")


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def _columns(text: str) -> list[str | int]:
    return [int(name) if name.strip().isdecimal() else name for name in text.split(",")]


def _add_table_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("table options, for when a file is ambiguous").add_argument
    add("--columns", type=_columns, metavar="A,B,C", help="headings, or positions counted from 0")
    add("--header", action=BooleanOptionalAction, help="whether the first row holds headings")
    add("--sep", type=lambda sep: sep.replace("\\t", "\t"), help="the separator; \\t for a tab")
    add("--comments", metavar="CHARS", help="what begins a comment row; '' for nothing")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark")
    add("--dayfirst", action=BooleanOptionalAction, help="whether 01/02/2024 is in February")
    add("--skip-time", action="store_true", help="leave a column of times unread")
    add("--encoding", help="of a text file (default: utf-8)")
    add("--sheet", help="the name of a workbook's sheet")


def _add_scaling_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("large graphs and long fits").add_argument
    text = "pairs in a mini-batch, for each rank; by default none unless the graph would not fit"
    add("--batch-size", type=_positive, metavar="N", help=text)
    text = "in a mini-batch, the edges of each sign and direction that a node hears"
    add("--neighbors", type=_positive, metavar="N", help=text)
    add("--checkpoint", metavar="FILE", help="resumed if it exists; deleted once MODEL is written")
    add("--map-folder", metavar="FOLDER", help="keep the graph in memory-mapped files there")


def build_parser() -> ArgumentParser:
    parser = _Parser(
        prog="pyg-signed", description="Predict the signs of links, and ratings given signed links."
    )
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
        if "csv" in shared:
            text = "do not put ' before ids that a spreadsheet would take for formulas"
            command.add_argument("--raw-ids", action="store_true", help=text)
        if "fit" in shared:
            command.add_argument("--out", required=True, metavar="MODEL", help="the file to write")
            command.add_argument("--model", metavar="NAME", help="by default the most accurate")
            command.add_argument("--seed", type=int, default=0, metavar="N", help="default: 0")
            command.add_argument("--steps", type=_positive, metavar="N", help="fewer is faster")
            _add_scaling_options(command)
        if "fit" in shared or "model" in shared:
            command.add_argument("--device", help="by default a GPU if there is one")
        return command

    add(commands, "demo", "run both tasks on generated data")
    inspect = add(commands, "inspect", "describe a signed network", "table", "plot", "json")
    inspect.add_argument("edges", metavar="EDGES", help=_TABLE.format("bitcoin-alpha"))

    fit = commands.add_parser("fit", help="train a model and save it")
    tasks = fit.add_subparsers(required=True, metavar="TASK")
    fitting = ("table", "plot", "fit")
    signs = add(tasks, "signs", "learn from source, target, sign", *fitting, run="fit_signs")
    signs.add_argument("edges", metavar="EDGES", help=_TABLE.format("bitcoin-alpha"))
    signs.add_argument("--undirected", action="store_true", default=None, help="(u, v) is (v, u)")
    ratings = add(tasks, "ratings", "learn from user, item, rating", *fitting, run="fit_ratings")
    ratings.add_argument("ratings", metavar="RATINGS", help=_TABLE.format("filmtrust"))
    ratings.add_argument("--links", help="a table of source, target, sign")
    ratings.add_argument("--authors", help="a table of item, author")
    text = "skip the second fit that measures what the links add"
    ratings.add_argument("--no-comparison", action="store_true", help=text)

    predict = add(commands, "predict", "print predictions as CSV", "model", "table", "csv")
    predict.add_argument("pairs", metavar="PAIRS", help="a table of source, target or user, item")
    recommend = add(commands, "recommend", "print users' best items as CSV", "model", "csv")
    recommend.add_argument("users", metavar="USER", nargs="+")
    recommend.add_argument("-k", type=_positive, default=10, help="items per user (default: 10)")
    text = "score a model on held-out data"
    evaluate = add(commands, "evaluate", text, "model", "table", "plot", "json")
    evaluate.add_argument("test", metavar="TEST", help="a table like the one that was fitted")
    explain = add(commands, "explain", "print a pair's common neighbours as CSV", "model", "csv")
    explain.add_argument("source", metavar="SOURCE")
    explain.add_argument("target", metavar="TARGET")
    return parser
