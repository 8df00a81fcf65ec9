import bz2
import gzip
import lzma
import zipfile

import pandas as pd
import pytest
import torch
from helpers import REAL_DATA, needs_real_data, rows
from hypothesis import given
from hypothesis import strategies as st

from torch_geometric_signed.graph import LINKS, RATES
from torch_geometric_signed.io import TableError, files, read_edges, read_ratings

CLEAN = "source,target,sign\nZoë,007,1\nNA,Zoë,-1\n007,7,1\n"
ROWS = [("Zoë", "007", 1), ("NA", "Zoë", -1), ("007", "7", 1)]
BODY = CLEAN.partition("\n")[2]


SAVED_FORMS = {
    "clean": CLEAN,
    "no header": BODY,
    "no last newline": CLEAN.strip(),
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": BODY.replace(",", "|"),
    "blanks": "  " + BODY.replace(",", " \t ").replace("\n", " \n "),
    "padding": CLEAN.replace(",", " , "),
    "semicolons": "sep=;\n" + CLEAN.replace(",", ";").replace("1\n", "1,0\n"),
    "quotes": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "headings": "FROM,To User,Rating (-10 to 10)\n" + BODY,
    "unknown headings": "wer,wen,wie\n" + BODY,
    "column order": 'Sign,note,Target,Source\n1,,007,Zoë\n-1,"a,\nb",Zoë,NA\n1,x,7,007\n',
    "signs first": "1,Zoë,007\n-1,NA,Zoë\n1,007,7\n",
    "row index": ",source,target,sign\n0,Zoë,007,1\n1,NA,Zoë,-1\n2,007,7,1\n",
    "trailing separator": BODY.replace("\n", ",\n"),
    "title": 'Our "club, as of today\nExported,2024\n\n' + CLEAN,
    "title, no header": "Our club,,\n" + BODY,
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,\n  \n"),
    "comments": "# a, b, c\n" + CLEAN.replace("NA", "% it's, so\n# x,y,z\nNA"),
    "SNAP": "# Nodes: 4 Edges: 3\n# FromNodeId\tToNodeId\tSign\n" + BODY.replace(",", "\t"),
    "KONECT": "% asym signed\n% 3 4 4\n" + BODY.replace(",", " "),
    "zero and one": CLEAN.replace("-1", "0"),
    "plus and minus": BODY.replace("-1", "\u2212").replace(",1", ",+"),
    "words": CLEAN.replace("-1", "Distrust").replace(",1", ",TRUST"),
    "two colons": BODY.replace(",", "::"),
    "typed headings": "source:token\ttarget:token\tsign:float\n" + BODY.replace(",", "\t"),
    "numbered rows": "#,source,target,sign\n1,Zoë,007,1\n2,NA,Zoë,-1\n3,007,7,1\n",
    "R's row names": "source target sign\n1 Zoë 007 1\n2 NA Zoë -1\n3 007 7 1\n",
    "pandas' index, unknown headings": ",p,q,r\n5,Zoë,007,1\n3,NA,Zoë,-1\n9,007,7,1\n",
    "pandas' index and numbers": ",0,1,2\n0,Zoë,007,1\n1,NA,Zoë,-1\n2,007,7,1\n",
    "no heading for the sign": "source,target,\n" + BODY,
    "marks in free text": "note,from,to,sign\n# 1,Zoë,007,1\n%off,NA,Zoë,-1\nok,007,7,1\n",
    "Gephi's empty label": "Source,Target,Type,Label,Weight\n"
    "Zoë,007,Directed,,1\nNA,Zoë,Directed,,-1\n007,7,Directed,,1\n",
    "decomposed accent": CLEAN.replace("ë", "e\u0308", 1),
}


@pytest.mark.parametrize("form", SAVED_FORMS)
def test_saved_forms_read_alike(file, form):
    data = read_edges(file(SAVED_FORMS[form]))
    assert rows(data) == ROWS
    assert data.edge_index.tolist() == [[0, 1, 2], [2, 0, 3]] and "edge_weight" not in data


def test_other_formats(file, tmp_path):
    for suffix, module in (("GZ", gzip), ("bz2", bz2), ("xz", lzma)):
        assert rows(read_edges(file(module.compress(CLEAN.encode()), f"e.csv.{suffix}"))) == ROWS
    with zipfile.ZipFile(tmp_path / "e.zip", "w") as archive:
        archive.writestr("e.csv", CLEAN)
    frame = pd.DataFrame(ROWS, columns=["Source", "Target", "Sign"])
    frame.to_parquet(tmp_path / "e.parquet")
    with pd.ExcelWriter(tmp_path / "e.xlsx") as workbook:
        pd.DataFrame([["About this file"]]).to_excel(workbook, sheet_name="notes", header=False)
        frame.replace("7", 7).to_excel(workbook, index=False, startrow=2, startcol=1)
    for source in (
        frame,
        pd.DataFrame(ROWS),
        *(tmp_path / f"e.{s}" for s in ("zip", "parquet", "xlsx")),
    ):
        assert rows(read_edges(source)) == ROWS


def test_several_sheets_need_a_choice(tmp_path):
    with pd.ExcelWriter(tmp_path / "e.xlsx") as workbook:
        for name in "ab":
            pd.DataFrame([[name, "x", 1]]).to_excel(
                workbook, sheet_name=name, header=False, index=False
            )
    with pytest.raises(TableError, match="'sheet'"):
        read_edges(tmp_path / "e.xlsx")
    assert rows(read_edges(tmp_path / "e.xlsx", sheet="b")) == [("b", "x", 1)]


names = st.text("aé0 7,;\"'-=", min_size=1, max_size=4).map(str.strip).filter(bool)
ids = st.one_of(names, st.integers(-(2**64), 2**64).map(str))


@given(
    st.lists(st.tuples(ids, ids, st.sampled_from([-2.5, -1, 3])), min_size=1),
    st.sampled_from(",;\t"),
)
def test_what_pandas_writes_comes_back(file, edges, sep):
    edges = [*edges, ("1", "2", -1)]  # Without a negative value, a column has no signs.
    text = pd.DataFrame(edges, columns=["source", "target", "sign"]).to_csv(sep=sep, index=False)
    data = read_edges(file(text), raw_ids=True)
    assert [(str(u), str(v), w) for u, v, w in rows(data)] == edges


def test_a_column_of_whole_floats_is_integers(file):
    assert rows(read_edges(file("12.0,3,1\n3.0,12,-1\n"))) == [(12, 3, 1), (3, 12, -1)]


def test_a_huge_id_is_one_node(file):
    data = read_edges(file(f"{2**63 - 1},-5,1\n{2**63 - 2},0,-1\n"))
    assert data.num_nodes == 4 and data.node_id.tolist() == [2**63 - 1, 2**63 - 2, -5, 0]


@pytest.mark.parametrize(
    "dates",
    [
        ("2024-01-02", "2024-01-13"),
        ("2024-01-02T01:00:00+01:00", "2024-01-13 00:00"),
        ("2024-01-01 19:00-05:00", "2024-01-13T00:00:00Z"),
        ("2 Jan 2024 01:00 +0100", "13 Jan 2024"),
        ("2024/01/02", "2024/01/13"),
        ("02/01/2024", "13/01/2024"),
        ("1/2/24", "1/13/24"),
        ("1/2/2024 12:00 AM", "1/13/2024 12:00 AM"),
        ("02.01.2024 00:00", "13.01.2024 00:00"),
        ("2 Jan 2024", '"January 13, 2024"'),
        ("1704153600", "1705104000"),
    ],
)
def test_date_spellings(file, dates):
    data = read_edges(file("a,b,1,{}\nb,c,-1,{}\n".format(*dates)))
    assert data.edge_time.tolist() == [1704153600, 1705104000]


@pytest.mark.parametrize(
    ("text", "message", "options", "expected"),
    [
        ("a,b,1,01/02/2024\n", "row 1.*'dayfirst'", {"dayfirst": True}, [("a", "b", 1)]),
        ("a,b,1,soon\n", "row 1.*'skip_time'", {"skip_time": True}, [("a", "b", 1)]),
        ("a;b;-1,250\n", "row 1.*'decimal'", {"decimal": ","}, [("a", "b", -1.25)]),
        ("a,b,4,5,-1\n", "5 columns.*'columns'", {"columns": [0, 1, 4]}, [("a", "b", -1)]),
        ("p,q,r,s\na,b,1,-1\n", "'columns'", {"columns": ["Q", "p", "s"]}, [("b", "a", -1)]),
        ("#a,b,1\n", "row 1.*'comments'", {"comments": ""}, [("#a", "b", 1)]),
        ("a,b,1\n#a,b,1\n", "row 2.*'comments'", {"comments": "#"}, [("a", "b", 1)]),
        ("a:b:1\n", "'sep'", {"sep": ":"}, [("a", "b", 1)]),
        (
            b"a,b,1\n\xe9,b,1\n",
            "row 2.*'encoding'",
            {"encoding": "cp1252"},
            [("a", "b", 1), ("é", "b", 1)],
        ),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(file, text, message, options, expected):
    with pytest.raises(TableError, match=rf"edges\.csv: .*{message}"):
        read_edges(file(text))
    assert rows(read_edges(file(text), **options)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "found no row"),
        ("source,target,sign\n", "no rows"),
        ("source\na\n", "found no row with the columns"),
        (CLEAN + "\n# note\na,b,maybe\n", "row 7: the sign 'maybe'"),
        (CLEAN + "a,b,nan\n", "row 5: the sign 'nan'"),
        (CLEAN + "a,,1\n", "row 5: the target is missing"),
        (CLEAN + "a,b\n", "row 5: 'a,b' has 2 cells"),
        (CLEAN + "a,b,1,2\n" + BODY, "row 5.*4 cells"),
        ("007,7,trsut\n" + BODY, "row 1: the sign 'trsut'"),
        ("NA,7\n" + BODY, "row 1"),
        (CLEAN + '"a,b,1\n' + BODY, "row 5"),
    ],
)
def test_what_is_broken_names_the_row(file, text, message):
    with pytest.raises(TableError, match=rf"edges\.csv: .*{message}"):
        read_edges(file(text))


@pytest.mark.parametrize("name", ["e.csv.gz", "e.xlsx", "e.parquet", "e.zip"])
def test_a_damaged_file(file, name):
    with pytest.raises(TableError, match=name):
        read_edges(file(gzip.compress(CLEAN.encode())[:30], name))


def test_the_size_limit_holds_for_the_uncompressed_text(file, monkeypatch):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    for path in (file(BODY * 100), file(gzip.compress(BODY.encode() * 100), "e.csv.gz")):
        with pytest.raises(TableError, match="limit"):
            read_edges(path)


def test_zeros_are_neutral_unless_the_column_is_zero_and_one(file):
    assert read_edges(file("a,b,2\nb,c,0\nc,a,-1\n")).edge_sign.tolist() == [1, 0, -1]
    assert read_edges(file("a,b,2\nb,c,0\n"), threshold=0).edge_sign.tolist() == [1, 0]
    assert read_edges(file("a,b,trust\nb,c,neutral\n")).edge_sign.tolist() == [1, 0]


def test_ids_match_across_files(file):
    data = read_ratings(file("Item;Stars;User\nUp;4,5;7\nUp;2;8\n", "r.csv"), file("007,7,-1\n"))
    assert data["user"].node_id.tolist() == ["7", "8", "007"]
    assert data[LINKS].edge_index.tolist() == [[2], [0]] and data[RATES].rating.tolist() == [4.5, 2]


@needs_real_data
def test_konect_and_snap_copies_of_one_network_agree():
    konect = read_edges(REAL_DATA / "derived" / "out.soc-sign-bitcoinalpha")
    snap = read_edges(REAL_DATA / "snap" / "soc-sign-bitcoinalpha.csv.gz")
    for name in ("edge_index", "edge_sign", "edge_weight", "edge_time"):
        assert torch.equal(konect[name], snap[name])
