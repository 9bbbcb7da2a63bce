"""Workbooks, statistics files, structs, other frames, filters by value, and numbers in CSV in any row order."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.cli import main

DECISION = {"outcome": "y", "favorable": 1}
PEOPLE = pd.DataFrame({"g": ["F", "F", "M", "M", "M"], "state": ["NY", "ny ", "NY", "NJ", None], "y": [1, 0, 1, 1, 0]})


def figures(data, **options):
    return (
        sf.count(data, **{"protected": "g", **DECISION, **options}).to_pandas()[["n", "selected"]].to_numpy().tolist()
    )


def test_a_workbook_with_a_title_and_several_sheets(engine, tmp_path):
    path = tmp_path / "hires.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame([["About this file"]]).to_excel(book, sheet_name="Notes", index=False, header=False)
        PEOPLE[:2].to_excel(book, sheet_name="Old")
        pd.DataFrame([["Hires in 2024"]]).to_excel(book, sheet_name="Data", index=False, header=False)
        PEOPLE.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    with pytest.raises(sf.DataError, match=r"sheets 'Old', 'Data'. Choose one"):
        figures(sf.Source(path, engine=engine))
    assert figures(sf.Source(path, options={"sheet": "data"}, engine=engine)) == [[2, 1], [3, 2]]
    if engine == "spark":
        assert figures(sf.Source(path, options={"sheet": "Data"}, where="y > 0 OR g = 'F'")) == [[2, 1], [2, 2]]


def test_a_cell_merged_over_rows_holds_for_each_of_them(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "hires.xlsx") as book:
        pd.DataFrame([["Hires in 2024"]]).to_excel(book, sheet_name="Data", index=False, header=False)
        PEOPLE.to_excel(book, sheet_name="Data", index=False, startrow=1)
        for cells in ("A1:B1", "A3:A4", "A5:A7", "D9:D12"):
            book.sheets["Data"].merge_cells(cells)
    assert figures(path) == [[2, 1], [3, 2]]


def test_in_a_workbook_only_text_leaves_the_decimal_mark_in_doubt(tmp_path):
    options = {"outcome": None, "score": "s", "cutoff": 2, "favorable": "high"}
    pd.DataFrame({"g": "F", "s": [1.234, 2.345]}).to_excel(tmp_path / "numbers.xlsx")
    assert figures(tmp_path / "numbers.xlsx", **options) == [[2, 1]]
    pd.DataFrame({"g": "F", "s": ["1.234", "2.345"]}).to_excel(tmp_path / "text.xlsx")
    with pytest.raises(sf.DataError, match="Set the option decimal"):
        figures(tmp_path / "text.xlsx", **options)


def test_a_stata_file_with_value_labels(tmp_path):
    PEOPLE.assign(g=[2, 2, 1, 1, 7]).to_stata(tmp_path / "a.dta", value_labels={"g": {1: "Male", 2: "Female"}})
    attribute = sf.count(tmp_path / "a.dta", protected="g", **DECISION).attribute("g")
    assert (attribute.bin_names, attribute.ordered) == (("7", "Female", "Male"), False)


def test_a_sas_transport_file():
    assert figures(os.path.join(os.path.dirname(__file__), "people.xpt")) == [[2, 1], [3, 2]]


@pytest.mark.parametrize("name", ["a.xlsx", "a.dta", "a.sas7bdat", "a.xpt"])
def test_a_damaged_document(tmp_path, name):
    (tmp_path / name).write_text("g,y\nF,1\n")
    with pytest.raises(sf.DataError, match="cannot be read as"):
        figures(tmp_path / name)


def test_no_header(engine, tmp_path):
    (tmp_path / "a.csv").write_text("Ann Lee,000-00-6001,F,no\nBo Li,000-00-6002,M,yes\nCy Wu,000-00-6003,F,yes\n")
    with pytest.raises(sf.DataError, match="header=false") as error:
        figures(sf.Source(tmp_path / "a.csv", engine=engine))
    assert "Ann" not in str(error.value) and "000" not in str(error.value)
    source = sf.Source(tmp_path / "a.csv", options={"header": False}, engine=engine)
    assert figures(source, protected="(column 3)", outcome="(column 4)", favorable="yes") == [[2, 1], [1, 1]]


def test_a_repeated_column_is_named_as_such(engine, tmp_path):
    (tmp_path / "a.csv").write_text("g,y,y,v_y\nA,1,1,9\nB,0,0,1\n")
    with pytest.raises(sf.DataError, match=r"more than once. Choose one of 'y \(column 2\)', 'y \(column 3\)'\.$"):
        figures(sf.Source(tmp_path / "a.csv", engine=engine))


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl"])
def test_a_field_of_a_struct(engine, tmp_path, name):
    nested, path = pd.DataFrame({"user": [{"about": {"g": g}} for g in PEOPLE.g], "y": PEOPLE.y}), tmp_path / name
    nested.to_parquet(path) if name == "a.parquet" else nested.to_json(path, orient="records", lines=True)
    for data in (sf.Source(path, engine=engine), nested):
        assert figures(data, protected="user.about.g") == [[2, 1], [3, 2]]
    counts = sf.count(sf.Source(path, engine=engine), protected="user.about.g", **DECISION)
    sql = sf.discrepancy(counts, {"user.about.g": "M"}).rule.sql
    assert sql == "trim(`user`.`about`.`g`) = 'M'" and (engine == "local" or sf.read(path).where(sql).count() == 3)


def test_polars_frames():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(PEOPLE.astype(object).where(PEOPLE.notna(), None).to_dict("list"))
    for data in (frame, frame.lazy(), frame.with_columns(pl.col("g").cast(pl.Categorical))):
        assert figures(data) == [[2, 1], [3, 2]]


@pytest.mark.classic
def test_a_probability_vector_is_a_score(spark):
    from pyspark.ml.functions import array_to_vector

    rows = spark.range(10).selectExpr(
        "id % 2 AS g", "array(1 - id / 10, id / 10) AS two", "array(.1D, .2D, .7D) AS three"
    )
    rows = rows.select("g", *(array_to_vector(rows[name]).alias(name) for name in ("two", "three")))
    options = {"outcome": None, "cutoff": 0.5, "favorable": "high"}
    assert figures(rows, score="two", **options) == [[5, 2], [5, 3]]
    with pytest.raises(sf.DataError, match="other than two classes"):
        figures(rows, score="three", **options)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_filter_by_value(engine, tmp_path, name):
    PEOPLE.to_csv(tmp_path / name, index=False) if name == "a.csv" else PEOPLE.to_parquet(tmp_path / name)
    assert figures(sf.Source(tmp_path / name, where={"State": "NY"}, engine=engine)) == [[2, 1], [1, 1]]
    assert figures(sf.Source(tmp_path / name, where={"state": ["", "NJ"], "y": "1.0"}, engine=engine)) == [[1, 1]]


@pytest.mark.parametrize(
    ("where", "people"),
    [
        ("score >= mark", 3),
        ("`score` BETWEEN mark AND top", 2),
        ("score != mark", 5),
        ("g < h", 1),
        ("score + 0 > mark", 3),
    ],
)
def test_a_filter_compares_two_columns_of_numbers_as_numbers(spark, tmp_path, where, people):
    lines = ["g,h,score,mark,top", "F,A,100,70,100", "F,A,100,70,99", "F,Z,9,70,100", "M,A,80,70,100", "M,A,n/a,70,100"]
    (tmp_path / "a.csv").write_text("\n".join(lines[:5] if "+" in where else lines))
    assert sf.read(sf.Source(tmp_path / "a.csv", where=where)).count() == people


def test_records_on_one_json_line_are_counted_or_refused(engine, tmp_path):
    (tmp_path / "a.jsonl").write_text('{"g":"F","y":1,"t":"}{"}\n{"g":"M","y":0}{"g":"F","y":0}\n')
    source = sf.Source(tmp_path / "a.jsonl", engine=engine)
    if engine == "local":
        assert figures(source) == [[2, 1], [1, 0]]
    else:
        with pytest.raises(sf.DataError, match=r"'a.jsonl' has JSON records that run together"):
            figures(source)


def test_a_link_to_files_that_are_there_already(engine, tmp_path):
    (tmp_path / "2024").mkdir()
    PEOPLE.to_parquet(tmp_path / "2024" / "a.parquet")
    (tmp_path / "latest").symlink_to("2024")
    with pytest.raises(sf.DataError, match=r"latest.* counted twice"):
        figures(sf.Source(tmp_path, engine=engine))
    assert figures(sf.Source(tmp_path / "latest", engine=engine)) == [[2, 1], [3, 2]]


@pytest.mark.parametrize(
    ("sep", "rare", "expected"),
    [
        (";", ["1.250", "1.000,5"], 2),
        (";", ["1.250", "2.5"], 0),
        (";", ["1.250"], "decimal"),
        (";", ["2.5", "2,5"], "decimal"),
        (",", ['"1,250"', "2.5"], 1),
        (",", ['"1,250"'], "decimal"),
        (",", ["1.250", "1 250"], 1),
    ],
)
def test_a_column_is_read_alike_in_any_row_order(engine, tmp_path, sep, rare, expected):
    """The rare values decide the column's format, wherever they are, and the list of codes beside them does not."""
    rows = [sep.join(["F", value, '"1,2"']) for value in ["850"] * 700 + rare]
    random = np.random.default_rng(0)
    for number, order in enumerate((rows, rows[::-1], random.permutation(rows))):
        path = tmp_path / f"{number}.csv"
        path.write_text("\n".join([sep.join(["g", "s", "codes"]), *order]))
        options = {"outcome": None, "score": "s", "cutoff": 1000, "favorable": "high"}
        if expected == "decimal":
            with pytest.raises(sf.DataError, match="Set the option decimal"):
                figures(sf.Source(path, engine=engine), **options)
        else:
            assert figures(sf.Source(path, engine=engine), **options) == [[len(rows), expected]]


def test_a_large_file_on_spark_stops_at_a_value_that_its_head_did_not_foretell(spark, tmp_path, monkeypatch):
    monkeypatch.setattr("sparkfair.io.csv.spark._ONE_TASK_BYTES", 100)
    (tmp_path / "a.csv").write_text("g;s\n" + "F;850\n" * 700 + "F;1.250\n")
    with pytest.raises(sf.DataError, match="Set the option decimal"):
        figures(sf.Source(tmp_path / "a.csv", engine="spark"), outcome=None, score="s", cutoff=1000, favorable="high")


def test_a_filter_and_a_reference_on_a_column_whose_name_holds_an_equals_sign(tmp_path, capsys):
    PEOPLE.rename(columns={"g": "1=F"}).to_csv(tmp_path / "a.csv", index=False)
    flags = "--protected 1=F --outcome y --favorable 1 --reference 1=F=F --keep state NY NJ --engine local --json -"
    assert main(["audit", str(tmp_path / "a.csv"), *flags.split()]) == 0
    data = json.loads(capsys.readouterr().out)
    assert (data["rows"]["total"], data["impact"][0]["reference"]) == (4, {"1=F": "F"})


@pytest.mark.parametrize("output", ["sample.csv", "sample"])
def test_a_local_sample_needs_no_spark(tmp_path, output):
    rows = pd.DataFrame({"id": range(10_020), "g": ["F", "M"] * 10 + [None] * 10_000, "y": 1})
    drawn = []
    for number, order in enumerate((rows, rows[::-1])):
        order.to_csv(tmp_path / "a.csv", index=False)
        arguments = [
            "sample",
            "a.csv",
            *f"--strata g --size 5 --key id --engine local --output {number}{output}".split(),
        ]
        program = (
            f"import sys; from sparkfair.cli import main; assert not main({arguments}) and 'pyspark' not in sys.modules"
        )
        subprocess.run([sys.executable, "-c", program], check=True, cwd=tmp_path)
        path = tmp_path / f"{number}{output}"
        drawn.append(sorted(map(int, (pd.read_csv(path) if "." in output else pd.read_parquet(path)).id)))
    assert len(drawn[0]) == 15 and drawn[0] == drawn[1]
