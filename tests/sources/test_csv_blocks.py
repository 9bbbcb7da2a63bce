"""Where a CSV file is cut into blocks changes neither its rows nor its errors."""

import gzip
import random

import pytest

import sparkfair as sf
from sparkfair.io.csv import blocks
from sparkfair.io.opening import open_columns

CELLS = {
    "F": "F",
    " Zürich ": "Zürich",
    "": None,
    '"a,b"': "a,b",
    '"two\nlines"': "two\nlines",
    '"two\r\nlines"': "two\nlines",
    '"say ""x""\n"': 'say "x"',
    '""': None,
}
IRREGULAR = {"5'10\"": "5'10\"", ' "x\ny" ': "x\ny"}


def read(path, columns, **options):
    table = open_columns(sf.Source(str(path), engine="local", options=options), columns)
    return [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize("seed", range(24))
def test_any_size_of_block_gives_the_rows_that_were_written(seed, monkeypatch, tmp_path):
    rng = random.Random(seed)
    cells = CELLS | IRREGULAR if seed % 2 else CELLS
    rows = [[str(i), *rng.choices(list(cells), k=2)] for i in range(60)]
    lines = ["Hiring", "id,a,b"]
    for row in rows:
        lines += [",".join(row), *rng.choices([[], [""], [",,"], ["id,a,b"]], [20, 1, 1, 1])[0]]
    end, encoding = ["\n", "\r\n", "\r"][seed % 3], rng.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"])
    data = (end.join(lines) + rng.choice(["", end])).encode(encoding)
    path = tmp_path / rng.choice(["t.csv", "t.csv.gz"])
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    for size in (rng.randrange(40, 60), rng.randrange(60, 400), 2**20):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        assert read(path, ["a", "b"], encoding=encoding, sep=",") == [(cells[a], cells[b]) for _, a, b in rows]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("line", "message"),
    [("F,1", "has 2 fields"), ("Total,,12", "is a row of totals"), ('F,"open,1', "has a quote that is not closed")],
)
def test_an_error_names_its_line_in_any_block(line, message, end, monkeypatch, tmp_path):
    lines = ["sex,note,hired", f'F,"a{end}b",1', *["M,c,0"] * 700, line, *["M,c,0"] * 50]
    (tmp_path / "t.csv").write_bytes(end.join(lines).encode())
    for size in (997, 1000, 2**20):
        monkeypatch.setattr(blocks, "BLOCK_BYTES", size)
        with pytest.raises(sf.DataError, match=f"Line 704 of .* {message}"):
            read(tmp_path / "t.csv", ["hired"])


@pytest.mark.parametrize(("start", "message"), [("F,", "over 2,097,152 bytes"), ('F,"', "quote that is not closed")])
def test_a_row_with_no_end_is_never_taken_in_part(start, message, monkeypatch, tmp_path):
    (tmp_path / "t.csv").write_text("sex,note\n" + "M,a\n" * 600 + start + "x" * 5000 + "\nM,a\n")
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 500)
    monkeypatch.setattr(blocks, "LONGEST_ROW", 1000)
    with pytest.raises(sf.DataError, match=message):
        read(tmp_path / "t.csv", ["sex"])
