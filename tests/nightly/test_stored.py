import json
import math
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import sparkfair as sf
from sparkfair.counts import stored

SMALL = {
    "protected": ["sex", "age"],
    "outcome": "hired",
    "favorable": 1,
    "bins": {"age": [40]},
    "weight": "w",
    "missing": {"age": [math.inf]},
}


def small_counts():
    columns = {
        "sex": ["F", "f ", "M", None],
        "age": [30, 41.5, math.inf, 30],
        "hired": [1, 0, 1, 1],
        "w": [1, 2, 0.5, 1],
    }
    return sf.count(pd.DataFrame(columns), **SMALL)


def state(counts):
    """Everything that counts hold, with types, which == alone would confuse (1, 1.0 and True)."""
    columns = {k: (repr(list(c.values)), c.codes.tolist(), c.text, c.digits) for k, c in counts.tally.columns.items()}
    return repr(counts.spec), columns, counts.tally.n.tolist(), {k: v.tolist() for k, v in counts.tally.sums.items()}


def test_round_trip_is_exact(tmp_path):
    rng = np.random.default_rng(0)
    odd = np.array([True, 2, 2.5, "2", "ü\n'", None, -math.inf, 2**70, "inf", ""], object)
    table = pd.DataFrame(
        {
            "odd": rng.choice(odd, 5000),
            "income": rng.lognormal(10, 1, 5000),
            "score": rng.random(5000),
            "w": rng.random(5000),
            "people": rng.integers(1, 10**11, 5000),
        }
    )
    counts = sf.count(
        table,
        protected=["odd", "income"],
        categorical="odd",
        recode={"odd": {2.5: "half", "2": None}},
        missing={"income": [math.inf, -1]},
        score="score",
        cutoff=0.3,
        favorable="high",
        weight="w",
        frequency="people",
    )
    assert counts.tally.columns["income"].digits
    counts.save(tmp_path / "deep" / "counts.parquet")
    assert state(sf.Counts.load(tmp_path / "deep" / "counts.parquet")) == state(counts)


def test_two_sample_counts_round_trip(tmp_path):
    counts = sf.count_two_samples(pd.DataFrame({"a": [1, 2]}), pd.DataFrame({"a": [2, 2]}), protected="a")
    counts.save(tmp_path / "c")
    assert state(sf.Counts.load(tmp_path / "c")) == state(counts)


def test_version_1_still_opens():
    counts = sf.Counts.load(Path(__file__).parent / "fixtures" / "counts-v1.parquet")
    assert counts.spec == small_counts().spec
    assert (counts + small_counts()).to_pandas().n.tolist() == (2 * small_counts().to_pandas().n).tolist()
    assert counts.cells.mass.sum() == 4.5


def test_the_format_is_plain_parquet_with_a_strict_json_header(tmp_path):
    small_counts().save(tmp_path / "c")
    table = pq.read_table(tmp_path / "c")
    header = json.loads(table.schema.metadata[b"sparkfair"], parse_constant=pytest.fail)
    assert header["format_version"] == 2
    assert [key["name"] for key in header["keys"]] == ["sex", "age", "hired"]
    assert sum(table["n"].to_pylist()) == 4


def test_damage_never_changes_a_count():
    counts = small_counts()
    whole = stored.dumps(counts.spec, counts.tally)
    refused = 0
    for at in range(0, len(whole), 7):
        try:
            loaded = stored.loads(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :], "c")
        except sf.DataError:
            refused += 1
        else:
            assert state(sf.Counts(*loaded)) == state(counts)
    assert refused


def test_foreign_absent_and_newer_files_are_refused(tmp_path, monkeypatch):
    pd.DataFrame({"a": [1]}).to_parquet(tmp_path / "rows")
    with pytest.raises(sf.DataError, match="not written by"):
        sf.Counts.load(tmp_path / "rows")
    with pytest.raises(sf.DataError, match="No such file"):
        sf.Counts.load(tmp_path / "absent")
    with monkeypatch.context() as patch:
        patch.setattr(stored, "FORMAT_VERSION", 3)
        small_counts().save(tmp_path / "newer")
    with pytest.raises(sf.DataError, match="Upgrade"):
        sf.Counts.load(tmp_path / "newer")


def test_loaded_counts_refuse_another_definition(tmp_path):
    small_counts().save(tmp_path / "c")
    table = pd.DataFrame({"sex": ["F"], "age": [3], "hired": [1], "w": [1]})
    with pytest.raises(sf.OptionError, match="bins is"):
        sf.Counts.load(tmp_path / "c") + sf.count(table, **SMALL | {"bins": {"age": [50]}})
