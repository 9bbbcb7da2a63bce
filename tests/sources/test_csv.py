import csv
import gzip
import io
import os
import random
from importlib.metadata import version

import pytest

import sparkfair as sf
from sparkfair.spark.transfer import fetch

CLEAN = "sex,city,hired,note\nF,Brno,1,a\nM,Zürich,0,b\nM,,1,c\n"
COLUMNS = ["sex", "city", "hired"]
EXPECTED = [("F", "Brno", "1"), ("M", "Zürich", "0"), ("M", None, "1")]
HEADER, _, BODY = CLEAN.partition("\n")
QUOTED = "".join(",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines())
FILLER = "F,Brno,1,a\n" * 600  # more than the head that decides the dialect

SAME_TABLE = {
    "semicolons and CRLF": CLEAN.replace(",", ";").replace("\n", "\r\n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars and CR": CLEAN.replace(",", "|").replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2).rstrip(),
    "BOM before a quote": "\ufeff" + QUOTED,
    "spaces around commas": CLEAN.replace(",", " , "),
    "spaces around quotes": QUOTED.replace(",", " , ").replace('"b"', '"b, c"'),
    "quoted line break": CLEAN.replace(",b", ',"b\n""c"", d"'),
    "inch mark and backslash": CLEAN.replace(",a", ',5" tall').replace(",b", ',"C:\\"'),
    "empty rows": f"\n{HEADER}\n\n   \n,,,\n,,\n{BODY},,,\n\n",
    "title": f"Hiring, 2024\n\n{CLEAN}",
    "padded title and separator rows": f'"Hiring, 2024",,,\nExported,today,,\n,,,\n{CLEAN},,,\n',
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header in capitals": f"SEX , City,Hired,note\n{BODY}",
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "files joined end to end": CLEAN.replace("M,,", f"{HEADER}\nM,,"),
}

# The server does not tell Spark 3.5's Connect client why a file could not be read.
OLD_CLIENT = os.environ.get("SPARKFAIR_TEST_SPARK") == "connect" and version("pyspark").startswith("3.")
OR_NO_CAUSE = r"|t\.csv.* cannot be read" * OLD_CLIENT


def write(folder, text, name="t.csv", encoding="utf-8"):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))
    return path


@pytest.mark.parametrize("variant", SAME_TABLE)
def test_files_as_people_save_them(rows, tmp_path, variant):
    assert rows(write(tmp_path, SAME_TABLE[variant]), COLUMNS) == EXPECTED


def test_a_quoted_line_break_is_the_same_from_windows(rows, tmp_path):
    assert rows(write(tmp_path, 'a,b\r\n1,"x\r\ny"\r\n2,"x\ny"\r\n'), ["b"]) == [("x\ny",)] * 2


def test_gzip(rows, tmp_path):
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress(CLEAN.encode()))
    assert rows(tmp_path / "t.csv.gz", COLUMNS) == EXPECTED


def test_gzip_cut_short(rows, tmp_path):
    numbers = "".join(f"F,{random.Random(i).random()},1,a\n" for i in range(20_000))
    (tmp_path / "t.csv.gz").write_bytes(gzip.compress((CLEAN + numbers).encode())[:-500])
    with pytest.raises(sf.DataError, match=r"cut short|damaged" + OR_NO_CAUSE):
        rows(tmp_path / "t.csv.gz", COLUMNS)


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16"])
def test_other_encodings_must_be_named(rows, tmp_path, encoding):
    path = write(tmp_path, CLEAN, encoding=encoding)
    assert rows(path, COLUMNS, encoding=encoding) == EXPECTED
    with pytest.raises(sf.DataError, match=r"not UTF-8.*encoding"):
        rows(path, COLUMNS)


def test_bad_bytes_far_down(rows, tmp_path):
    path = write(tmp_path, f"{HEADER}\n{FILLER * 25}{BODY}", encoding="latin-1")
    with pytest.raises(sf.DataError, match=r"t\.csv.*not UTF-8"):
        rows(path, COLUMNS)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("F,Brno,1\n", "field"),
        ("F,Brno,CZ,1,a\n", "field"),
        ("Total,,602,\n", "totals"),
        ('F,Brno,1,"open\nM,Oslo,0,b\n', "quote"),
        ('F,Brno,1,"5 ft\nM,Oslo,0,"6 ft\n', "quote"),
    ],
)
def test_a_malformed_row_is_refused_even_in_unused_columns(rows, tmp_path, bad, cause):
    with pytest.raises(sf.DataError, match=cause + OR_NO_CAUSE) as caught:
        rows(write(tmp_path, CLEAN + FILLER + bad), ["sex"])
    assert "\n" not in str(caught.value)
    assert "Brno" not in str(caught.value)


def test_the_line_of_a_malformed_row_is_named(tmp_path):
    path = write(tmp_path, f'Title\n{HEADER}\nF,"a\nb",1,c\nF,Brno\n')
    with pytest.raises(sf.DataError, match=r"Line 5 .* has 2 fields, but the header has 4"):
        sf.count(sf.Source(path, engine="local"), protected=["sex"], outcome="hired", favorable=1)


@pytest.mark.parametrize("multi_line", [True, False])
def test_a_filter_hides_no_malformed_row(spark, tmp_path, multi_line):
    source = sf.Source(write(tmp_path, CLEAN + "F,Brno\n"), options={"multiLine": multi_line}, where="hired = '1'")
    with pytest.raises(sf.DataError, match="header's 4 fields"):
        fetch(sf.read(source).groupBy().count())


def test_files_split_into_lines(rows, tmp_path):
    text = f"\ufeffTitle\r\n\r\n{QUOTED},,,\n   \n"
    assert rows(write(tmp_path, text), COLUMNS, multiLine=False) == EXPECTED


def test_a_filter_compares_text_as_numbers(spark, tmp_path):
    path = write(tmp_path, "age,tag\n30,a\n30.5,> 1\n31.0,b\n")
    for where, n in {"age > 30": 2, "age BETWEEN 29 AND 30": 1, "30 < age AND tag = '> 1'": 1}.items():
        assert sf.read(sf.Source(path, where=where)).count() == n


def test_backslash_escapes(spark, tmp_path):
    source = sf.Source(write(tmp_path, 'a,b\n"say \\"hi\\", go",C:\\x\n'), options={"escape": "\\"})
    assert fetch(sf.read(source)).to_pylist() == [{"a": 'say "hi", go', "b": "C:\\x"}]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("x;y\n1,5;a, b\n1.234,5;c\n-2;d\n", {}, ["-2", "1.5", "1234.5"]),
        ('x,y\n"1,234.5",a\n7,b\n', {}, ["1234.5", "7"]),
        ("x;y\n1\u00a0234;a\n1,234;b\n", {"decimal": ","}, ["1.234", "1234"]),
        ("x;y\n1.234;1\n0.5;1\n", {}, ["0.5", "1.234"]),
        ("x,y\n1.234,a\n", {}, ["1.234"]),
    ],
)
def test_decimal_marks(rows, tmp_path, text, options, expected):
    assert [x for (x,) in rows(write(tmp_path, text), ["x"], **options)] == expected


@pytest.mark.parametrize("text", ["x;y\n1,234;a\n", "x;y\n1.234;a\n", 'x,y\n"1,2",a\n'])
def test_an_ambiguous_number_matters_only_where_it_is_used(rows, tmp_path, text):
    with pytest.raises(sf.DataError, match="Set the option decimal"):
        rows(write(tmp_path, text), ["x"])
    assert rows(tmp_path / "t.csv", ["y"]) == [("a",)]


def test_a_folder_is_matched_by_column_name(rows, tmp_path):
    write(tmp_path, "sex,city,hired\nF,Brno,1\n", "a.csv")
    write(tmp_path, "May\nHired;extra;CITY;sex\n0;x;Zürich;M\n", "b.csv")
    write(tmp_path, "city,sex,hired\n,M,1\n", "late/c.csv")
    write(tmp_path, "", "d.csv")
    write(tmp_path, "done", "_SUCCESS")
    assert rows(tmp_path, COLUMNS) == EXPECTED
    with pytest.raises(sf.DataError, match=r"a\.csv' has no column 'extra'"):
        rows(tmp_path, ["extra"])


def test_a_repeated_name_is_never_guessed(rows, tmp_path):
    path = write(tmp_path, "sex,sex,hired\nF,M,1\n")
    with pytest.raises(sf.DataError, match=r"'sex \(column 1\)', 'sex \(column 2\)'"):
        rows(path, ["sex"])
    assert rows(path, ["sex (column 2)"]) == [("M",)]


def test_total_can_be_a_name(rows, tmp_path):
    assert rows(write(tmp_path, "firm,sex,age\nTotal,F,\n"), ["firm"]) == [("Total",)]


def test_a_wide_file(rows, tmp_path):
    text = "".join(",".join(f"{letter}{i}" for i in range(600)) + "\n" for letter in "xy")
    assert rows(write(tmp_path, text), ["x599"]) == [("y599",)]


def test_skip_rows(rows, tmp_path):
    assert rows(write(tmp_path, f"who,where,what,why\n{CLEAN}"), COLUMNS, skip_rows=1) == EXPECTED


def test_no_rows(rows, tmp_path):
    assert rows(write(tmp_path, HEADER), COLUMNS) == []
    with pytest.raises(sf.DataError, match="is empty"):
        rows(write(tmp_path, "\n\n"), COLUMNS)


@pytest.mark.parametrize(
    "options", [{"seperator": ";"}, {"sep": "::"}, {"encoding": "klingon"}, {"decimal": ";"}, {"header": "maybe"}]
)
def test_bad_options(tmp_path, options):
    source = sf.Source(write(tmp_path, CLEAN), options=options, engine="local")
    with pytest.raises(sf.OptionError, match=next(iter(options))):
        sf.count(source, protected=["sex"], outcome="hired", favorable=1)


@pytest.mark.parametrize("seed", range(3))
def test_random_text_survives(rows, tmp_path, seed):
    rng = random.Random(seed)
    pieces = ["a", "é", "典", " ", ",", ";", '"', "'", "\\", "\n", "#", "${x}", "NULL"]
    table = [[str(i), *("".join(rng.choices(pieces, k=rng.randrange(5))) for _ in "ab"), "z"] for i in range(300)]
    text = io.StringIO()
    csv.writer(text, delimiter=",;\t"[seed], lineterminator="\n").writerows([["i", "a", "b", "z"], *table])
    expected = sorted((tuple(cell.strip() or None for cell in row[:3]) for row in table), key=repr)
    assert rows(write(tmp_path, text.getvalue()), ["i", "a", "b"]) == expected
