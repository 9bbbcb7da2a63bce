"""What raw values mean. Meaning is given on the driver, so pandas input tests it for every engine."""

import itertools

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparkfair as sf
from sparkfair.counts.counts import Rows


def count(g, y=None, **options):
    table = pd.DataFrame({"g": g, "y": [1, 0] * (len(g) // 2) + [1] * (len(g) % 2) if y is None else y})
    return sf.count(table, **{"protected": "g", "outcome": "y", "favorable": 1, **options})


def sizes(counts):
    table = counts.to_pandas()
    return dict(zip(table.g, table.n, strict=True))


def test_spellings_merge_under_the_commonest():
    counts = count(["Café", "Café", " café ", "CAFE\u0301", "tea"])
    assert sizes(counts) == {"Café": 4, "tea": 1}
    assert set(counts.attribute("g").merged["Café"]) == {"Café", "café", "CAFÉ"}


def test_full_width_letters_merge_and_nan_is_a_name():
    assert sizes(count(["Green", "Green", "Ｇｒｅｅｎ", "Nan", "NaN"])) == {"Green": 3, "Nan": 1, "(missing)": 1}


def test_missing_is_one_level_and_comes_last():
    assert sizes(count([None, np.nan, "", "  ", "?", "z"], missing=["?"])) == {"z": 1, "(missing)": 5}


def test_numbers_merge_however_they_are_written_but_codes_do_not():
    assert sizes(count(["1", "1", "1.0", "TRUE", "01", "2"])) == {"1": 4, "2": 1, "01": 1}


def test_recode_names_and_joins_levels():
    counts = count([1, 2, 3, 9, 4], recode={"g": {1: "Zed", 2: "Other", "3": "Other", 9: None}})
    assert list(sizes(counts).items()) == [("Zed", 1), ("Other", 2), ("4", 1), ("(missing)", 1)]
    assert sf.discrepancy(counts, {"g": "other"}).rule.sql == "`g` IN (2, 3)"


def test_which_numbers_are_ordered():
    many = [*range(33)] * 2
    assert not count([*range(32)] * 2).attribute("g").ordered
    assert count(many).attribute("g").ordered
    assert count([str(v) for v in many]).attribute("g").ordered
    assert count([0.5, 1.0]).attribute("g").ordered
    assert not count(many, categorical="g").attribute("g").ordered


def attribute_of(name, values, **options):
    table = pd.DataFrame({name: [*values] * 2, "other": "a", "y": [1] * len(values) + [0] * len(values)})
    return sf.count(table, **{"protected": name, "outcome": "y", "favorable": 1, **options}).attribute(name)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("age", range(22, 53)),
        ("Age", [23, 31, 44, 58, 61]),
        ("applicant_age", range(10, 100, 10)),
        ("ageBand", [1, 2, 3, 4]),
        ("AGE AT HIRE", ["30", "45.0", "60"]),
        ("Âge", [5, 8, 13]),
        ("AGEP", range(19, 35)),
        ("年齢", range(38, 43)),
        ("ikä", range(20, 80, 10)),
        ("x", [18, 25, 35, 45, 55, 65]),
        ("x", [21, 23, 24, 27, 29, 32, 33, 36, 38, 41, 45, 47, 52, 56, 63]),
    ],
)
def test_few_ages_are_ordered(name, values):
    assert attribute_of(name, values).ordered
    assert not attribute_of(name, values, categorical=name).ordered
    assert not attribute_of(name, values, protected="other", strata=name).ordered


@pytest.mark.parametrize(
    ("name", "values"),
    [
        *((name, range(1, 10)) for name in ("RAC1P", "wage", "language", "agency", "marriageStatus")),
        ("SEX", [1, 2]),
        ("department", range(10, 70, 10)),
        ("occupation", range(11, 55, 2)),
        ("state", [17, 18, 19, 20, 26, 27, 29, 31, 38, 39, 46, 55]),
        ("branch", range(101, 120)),
        ("age_over_40", [0, 1]),
        ("age", [*range(20, 40), "40+"]),
    ],
)
def test_codes_stay_categories(name, values):
    assert not attribute_of(name, values).ordered


def test_the_rows_that_few_ages_get():
    assert attribute_of("age", range(30, 50)).bin_names == ("30–33", "34–37", "38–41", "42–45", "46–49")
    for ages in (range(30, 40), range(20, 90, 5)):
        assert attribute_of("age", ages).bin_names == tuple(map(str, ages))
    assert len(attribute_of("age", range(30, 50), protected=["age", "other"], strata="age").bin_names) == 20


@pytest.mark.parametrize(
    ("selected", "refused", "reason"),
    [
        (100, 0, "only people who had the favorable outcome have a label"),
        (100, 99, "almost only people who had the favorable outcome have a label"),
        (0, 500, "only people who had the unfavorable outcome have a label"),
        (100, 101, None),
        (3, 20, None),
    ],
)
def test_labels_for_one_outcome_alone_are_an_obstacle(selected, refused, reason):
    people = [selected, 100 - selected, refused, 1000 - refused]
    table = pd.DataFrame({"g": "a", "y": [1, 1, 0, 0], "label": [1, None, 1, None], "n": people})
    counts = sf.count(table, protected="g", outcome="y", favorable=1, label="label", frequency="n")
    assert counts.label_obstacle() == reason


def test_whole_numbers_in_strata_are_codes():
    table = pd.DataFrame({"g": list("ab") * 2000, "job": np.arange(4000) // 2, "y": [1, 0] * 2000})
    assert len(sf.count(table, protected="g", strata="job", outcome="y", favorable=1).groups("job")) == 2000


def test_bins():
    ages = [*range(20, 70)] * 2
    assert sizes(count(ages, bins={"g": [40, 62]})) == {"under 40": 40, "40–61": 44, "62 and over": 16}
    assert sizes(count(ages, bins={"g": 2})) == {"20–44": 50, "45–69": 50}


def test_every_row_is_accounted_for():
    counts = count(list("aabbcc"), ["yes", "no", "withdrew", None, "YES", "no"], favorable="yes", unfavorable="no")
    assert counts.rows == Rows(total=6, analyzed=4, missing_outcome=1, other_outcome=1)
    assert sizes(counts) == {"a": 2, "c": 2}


def test_frequency_equals_repeated_rows():
    table = pd.DataFrame({"g": list("aabc"), "y": [1, 0, 1, 0], "f": [3, 1, 2, 0]})
    options = {"protected": "g", "outcome": "y", "favorable": 1}
    repeated = sf.count(table.loc[table.index.repeat(table.f)], **options)
    pd.testing.assert_frame_equal(sf.count(table, frequency="f", **options).to_pandas(), repeated.to_pandas())


@pytest.mark.parametrize("dtype", ["int8", "uint64", "Int64", "float32", "category", "object", "string"])
@pytest.mark.parametrize("arrow", [False, True])
def test_column_types_agree(dtype, arrow):
    table = pd.DataFrame({"g": pd.Series([0, 127, 127, 5]).astype(dtype), "y": [True, False, True, True]})
    counts = sf.count(pa.table(table) if arrow else table, protected="g", outcome="y", favorable="true")
    assert counts.to_pandas().values.tolist() == [["0", 1, 1], ["5", 1, 1], ["127", 2, 1]]


@pytest.mark.parametrize("seed", range(8))
def test_merged_parts_equal_the_whole(seed):
    rng, rows = np.random.default_rng(seed), 6000
    table = pd.DataFrame(
        {
            "text": rng.choice(["a", "A", "b", None], rows),
            "money": np.where(rng.random(rows) < 0.02, -1, rng.normal(0, 10.0 ** rng.integers(-1, 7), rows)),
            "y": rng.integers(2, size=rows),
        }
    )
    options = {"protected": ["text", "money"], "outcome": "y", "favorable": 1, "missing": {"money": -1}}
    options["bins"] = {"money": [0.0123, 7.77]} if seed % 2 else None
    cuts = [0, 60, 900, 3500, rows]
    merged = sum(sf.count(table[start:stop], **options) for start, stop in itertools.pairwise(cuts))
    whole = sf.count(table, **options)
    assert merged.attribute("money").levels == whole.attribute("money").levels
    pd.testing.assert_frame_equal(merged.to_pandas(), whole.to_pandas())
    assert whole.attribute("money").people[-1] == (table.money == -1).sum()
    if seed % 2:
        assert sf.discrepancy(whole, {"money": sf.Between(0.0123)}).n == (table.money >= 0.0123).sum()


def test_different_definitions_refuse_to_merge():
    with pytest.raises(sf.OptionError, match=r"favorable is \(1,\) in one and \(0,\) in the other"):
        count(list("ab")) + count(list("ab"), favorable=0)


@pytest.mark.parametrize(
    ("g", "y", "options", "message"),
    [
        (["a"], [1], {"protected": "gg"}, "Did you mean 'g'"),
        (["a", "b"], ["Yes", "No"], {}, "values seen: 'No', 'Yes'"),
        (["a", "b", "c"], [1, 0, 2], {}, "more than two values"),
        ([], [], {}, "no rows"),
        ([f"id{i}" for i in range(100)], None, {}, "looks like an ID"),
        (list(range(5000, 5100)), None, {}, "looks like an ID"),
        ([*map(str, range(40)), "many"] * 2, None, {}, "also holds 'many'"),
        ([0.5, np.inf], None, {"ordered": "g"}, "also holds inf"),
        (["a", "b"], None, {"ordered": {"g": ["a"]}}, "lacks 'b'"),
        (["a", "b"], None, {"favorable": None}, "Give `favorable`"),
        (["a", "b"], None, {"protected": ["g", "y"]}, "cannot be an attribute"),
        ([1, 2], None, {"bins": {"g": [5, 2]}}, "must increase"),
        ([[1], [2]], None, {}, "cannot name a group"),
        (["a", "b"], None, {"weigth": "y"}, "Did you mean 'weight'"),
    ],
)
def test_bad_input(g, y, options, message):
    with pytest.raises(sf.SparkfairError, match=message):
        count(g, y, **options)


def test_one_outcome_leaves_nothing_to_search():
    with pytest.raises(sf.DataError, match="same outcome"):
        sf.msd(count(list("ab"), [1, 1]))
