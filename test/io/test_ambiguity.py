"""Tables that could be misread are refused, and the option that the error names then works."""

import logging

import pandas as pd
import pytest
from helpers import rows

from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io import ReadOptions, TableError, read_edges, read_ratings
from torch_geometric_signed.io.parsing import read_columns
from torch_geometric_signed.io.vocabulary import Schema

BODY = "20,21,1\n21,22,-1\n22,20,1\n20,22,-1\n"
ROWS = [(20, 21, 1), (21, 22, -1), (22, 20, 1), (20, 22, -1)]
POSITIVE = [(u, v, 1) for u, v, _ in ROWS]


def table(template, values):
    """Write ROWS' pairs, each with its number k and one of the values."""
    cells = enumerate(zip(ROWS, values.split(), strict=True))
    return "".join(template.format(k=k, u=u, v=v, x=x) + "\n" for k, ((u, v, _), x) in cells)


def valued(values, heading=None):
    return (f"source,target,{heading}\n" if heading else "") + table("{u},{v},{x}", values)


SIGNS = "1 -1 1 -1"
LINKS_IN_DOUBT = {
    "open quote": (
        "source,target,sign,note\n" + BODY.replace("\n", ',"slow\n', 1).replace("1\n", "1,ok\n"),
        {"quotes": False},
        ROWS,
    ),
    "two stray quotes": (
        '20,21,1,"a\n21,22,-1,b\n22,20,1,c"\n20,22,-1,d\n',
        {"quotes": False, "skip_time": True},
        ROWS,
    ),
    "index": (table("{k},{u},{v},{x}", SIGNS), {"columns": [1, 2, 3]}, ROWS),
    "shuffled index": (table("7{v}{k},{u},{v},{x}", SIGNS), {"columns": [1, 2, 3]}, ROWS),
    "index and flags": (table("{k},{u},{v},{x}", "1 0 1 0"), {"columns": [1, 2, 3]}, ROWS),
    "numbered header": ("0,1,2\n" + BODY, {"header": True}, ROWS),
    "numbered header of pairs": ("0,1\n" + table("{u},{v}", SIGNS), {"header": True}, POSITIVE),
    "sizes": ("23,23,4\n" + BODY, {"header": True}, ROWS),
    "sizes of a larger whole": ("3,3,900\n" + BODY, {"header": True}, ROWS),
    "nodes and edges": ("23,4\n" + table("{u},{v}", SIGNS), {"header": True}, POSITIVE),
    "a sign word as heading": ("a,b,trust\n" + BODY, None, ROWS),
    "names alone": (
        "one,other\nann,bo\nbo,cy\n",
        {"header": True},
        [("ann", "bo", 1), ("bo", "cy", 1)],
    ),
    "flag for negative": (valued("0 1 0 1", "is_distrust"), {"signs": {0: 1, 1: -1}}, ROWS),
    "words for negative": (
        valued("no YES no yes", "flagged"),
        {"signs": {"yes": -1, "no": 1}},
        ROWS,
    ),
    "signs for negative": (valued("-1 1 -1 1", "isFoe"), {"signs": {1: -1, -1: 1}}, ROWS),
    "stars": (valued("4 2 4 2", "rating"), {"threshold": 3}, ROWS),
    "shares": (valued("1 0.5 1 0.5"), {"threshold": 0.75}, [(u, v, s / 4) for u, v, s in ROWS]),
    "codes": (valued("1 2 1.0 2"), {"signs": {"1": 1, 2: -1}}, ROWS),
    "periods": (valued("1 3 11 7"), {"unsigned": True}, POSITIVE),
    "other words": (valued("Up down UP Down", "sign"), {"signs": {"up": 1, "down": -1}}, ROWS),
    "fourth column": (table("{u},{v},{x},0.{k}5", SIGNS), {"skip_time": True}, ROWS),
    "blank signs": (BODY + "5,6,\n6,7,NA\n", {"skip_blank": True}, ROWS),
    "fractions for ids": (
        table("0.{k}5,{u},{x}", SIGNS),
        {"columns": [1, 1, 2]},
        [(u, u, s) for u, _, s in ROWS],
    ),
    "more headings than columns": (
        "Source ID Target ID Sign\n" + BODY.replace(",", " "),
        {"columns": [0, 1, 2]},
        ROWS,
    ),
    "weights against signs": (
        "u,v,label,weight\n" + table("{u},{v},1,{x}", SIGNS),
        {"columns": ["u", "v", "weight"]},
        ROWS,
    ),
}


@pytest.mark.parametrize("case", LINKS_IN_DOUBT)
def test_links(file, case):
    text, options, expected = LINKS_IN_DOUBT[case]
    if options is not None:
        with pytest.raises(TableError, match="|".join(f"'{name}'" for name in options)):
            read_edges(file(text))
    assert rows(read_edges(file(text), **options or {})) == expected


def test_skipping_the_time_does_not_let_an_index_pass_for_ids(file):
    with pytest.raises(TableError, match="'columns'"):
        read_edges(file(table("{k},{u},{v},{x}", SIGNS)), skip_time=True)
    with pytest.raises(TableError, match="rows' numbers"):
        read_ratings(file(table("{k},{u},{v},{x}", "4 2 5 1")), skip_time=True)


@pytest.mark.parametrize(
    "text", [table("{k},{u},{v}", SIGNS), table("{u},{v},160000000{k}", SIGNS), "4.5,1,7\n3,2,7\n"]
)
def test_what_cannot_be_user_item_and_rating(file, text):
    with pytest.raises(TableError, match="'columns'"):
        read_ratings(file(text))


def test_one_rating_for_each_user_is_no_index(file):
    data = read_ratings(file(table("{k},{u},{x},160000000{k}", "4 2 5 1")))
    assert data["user"].node_id.tolist() == [0, 1, 2, 3]
    assert data[RATES].rating.tolist() == [4, 2, 5, 1]


@pytest.mark.parametrize(
    ("text", "is_clear"),
    [
        (",a,b\n" + table("{k},{u},{v}", SIGNS), True),
        ("Unnamed: 0,a,b\n" + table("{k},{u},{v}", SIGNS), True),
        (BODY, True),
        ("id,a,b\n" + table("{k},{u},{v}", SIGNS), False),
        (table("9{k},{u},{v}", SIGNS), False),
    ],
)
def test_pairs_beside_another_column(file, text, is_clear):
    def pairs(**options):
        values = read_columns(
            file(text), Schema(("source", "target")), ReadOptions(**options)
        ).values
        return list(zip(values["source"], values["target"], strict=True))

    if not is_clear:
        with pytest.raises(TableError, match="'columns'"):
            pairs()
    assert pairs(**{} if is_clear else {"columns": [1, 2]}) == [row[:2] for row in ROWS]


@pytest.mark.parametrize("header", ["", "person,pal\n", "# FromNodeId,ToNodeId\n", "user,friend\n"])
@pytest.mark.parametrize("end", ["", ","])
def test_a_list_of_friends_is_all_positive(file, header, end):
    friends = file(header + table("{u},{v}" + end, SIGNS))
    assert rows(read_edges(friends)) == POSITIVE
    assert read_ratings(file("20,7,5\n", "r.csv"), friends)[LINKS].edge_sign.tolist() == [1] * 4


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from,to\nuser 1,user 2\nuser 2,user 3\n", ("user 1", "user 2", 1)),
        ("shop 1\tshop 2\nshop 2\tshop 3\n", ("shop 1", "shop 2", 1)),
        ("5 6\t-2\n6 7\t1\n", (5, 6, -2)),
        ("5 6 -2,5\n6 7 1,5\n", (5, 6, -2.5)),
    ],
)
def test_blanks_within_ids_and_between_cells(file, text, expected):
    assert rows(read_edges(file(text)))[0] == expected


def test_a_first_row_with_one_id_is_no_title(file):
    with pytest.raises(TableError, match="row 1: the source is missing"):
        read_edges(file(",52\n52,41\n"))


def test_a_note_may_span_lines(file):
    text = "source,target,sign,note\n" + table(
        '{u},{v},{x},"so,\nit is, on, the whole, fine"', SIGNS
    )
    assert rows(read_edges(file(text))) == ROWS


def test_rows_that_are_left_out_are_counted(file, caplog):
    with pytest.warns(UserWarning, match="1 rows that look like data.*row 5"):
        assert rows(read_edges(file(BODY + "# 5,6,1\n"))) == ROWS
    with pytest.raises(TableError, match=r"row 5.*2 of 6 rows"):
        read_edges(blanks := file(BODY + "5,6,\n6,7,\n"))
    with caplog.at_level(logging.INFO):
        read_edges(blanks, skip_blank=True)
    assert "Left out 2 of 6 rows" in caplog.text and "the sign from column 2" in caplog.text


@pytest.mark.parametrize("spelling", ["{}.0", "{:.7e}", "{:.18e}", "  {:.3f}"])
def test_integer_ids_spelled_as_floats(file, spelling):
    text = "".join(f"{spelling.format(u)},{v},{s}\n" for u, v, s in ROWS[:3]) + "20,22,-1\n"
    assert rows(read_edges(file(text))) == ROWS


def test_ids_that_only_resemble_floats(file):
    text = "source,target,sign\n1e5,1.10,1\n100000,1.1,-1\n"
    assert rows(read_edges(file(text))) == [("1e5", "1.10", 1), ("100000", "1.1", -1)]
    with pytest.raises(TableError, match=r"row 1.*lost its last digits"):
        read_edges(file("1.23457E+15,2,1\n3,2,-1\n"))


def test_two_sides_keep_equal_ids_apart(file):
    data = read_edges(file("0,0,1\n0,1,-1\n1,0,1\n"), bipartite=True)
    assert data.num_nodes == 4 and not data.has_self_loops()
    assert rows(data)[1] == ("source:0", "target:1", -1)


def test_the_options_of_the_links_and_the_authors(file):
    ratings, links = file("20,7,5\n", "r.csv"), file(table("{k};{u};{v};{x}", "4 2 4 2"))
    authors = file("0,20,7\n", "a.csv")
    with pytest.raises(TableError, match="'links_columns'"):
        read_ratings(ratings, links)
    options = {"links_columns": [1, 2, 3], "threshold": 3, "authors_columns": [2, 1]}
    data = read_ratings(ratings, links, authors, **options)
    assert data[LINKS].edge_sign.tolist() == [1, -1, 1, -1] and data["item"].num_nodes == 1
    with pytest.raises(TableError, match="'threshold' needs a table of links"):
        read_ratings(ratings, threshold=3)


def test_ids_in_a_frames_index():
    frame = pd.DataFrame(ROWS, columns=["source", "target", "sign"])
    assert rows(read_edges(frame.set_index("source"))) == ROWS
