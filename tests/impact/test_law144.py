import json

import pandas as pd
import pyarrow as pa
import pytest

import sparkfair as sf
from sparkfair.engines import selection

COLUMNS = {"sex": "sex", "race": "race"}


def above_the_median(table, result):
    assert result.median == table["score"].median()
    expected = (
        (table["score"] > table["score"].quantile(interpolation="lower")).groupby([table["sex"], table["race"]]).sum()
    )
    assert list(result.tables[2].groups["selected"]) == list(expected)


@pytest.mark.parametrize("method", ["selection", "scoring"])
@pytest.mark.parametrize(("position", "name"), list(enumerate(["sex", "race", "intersectional"])))
def test_the_published_ratios(shared, method, position, name):
    example = json.loads((shared / "ll144_examples.json").read_text())[method]
    rows = [(None, None, 0, example["unknown"])]
    for category, (n, selected, _) in example[name].items():
        levels = {"sex": (category, "any"), "race": ("any", category), "intersectional": category.split("|")}[name]
        rows += [(*levels, 1, selected), (*levels, 0, n - selected)]
    table = pd.DataFrame(rows, columns=["sex", "race", "y", "people"])
    options = {"outcome": "y", "favorable": 1} if method == "selection" else {"score": "y"}
    result = sf.local_law_144(table, **COLUMNS, frequency="people", **options)
    found = result.tables[position]
    assert (result.method, found.unknown, len(found.groups)) == (method, example["unknown"], len(example[name]))
    for row in found.groups.to_dict("records"):
        n, selected, published = example[name]["|".join(row[column] for column in found.by)]
        decimals = 3 if method == "selection" and name != "race" else 2
        assert (row["n"], row["selected"], round(row["impact_ratio"], decimals)) == (n, selected, published)


def test_scores_at_the_median_are_not_above_it():
    table = pd.DataFrame({"sex": list("FFMMM"), "race": "A", "score": [1, 2, 2, 2, 3]})
    result = sf.local_law_144(table, **COLUMNS, score="score")
    assert (result.median, list(result.tables[0].groups["selected"])) == (2, [0, 1])
    low = sf.local_law_144(table, **COLUMNS, score="score", favorable="low")
    counts = sf.count(table, protected=["sex", "race"], score="score", cutoff=9, favorable="high")
    assert sf.local_law_144(counts, **COLUMNS, method="scoring").to_dict() == result.to_dict()
    assert list(low.tables[0].groups["selected"]) == [1, 0] and "below 2," in str(low)


@pytest.mark.parametrize("rows", [5_999, 6_000])
@pytest.mark.parametrize("form", [lambda s: s, lambda s: -1e9 - s / 1e3, lambda s: s * 1e-30, lambda s: 1e7 + s])
def test_the_median_is_exact_on_the_grid(applicants, rows, form):
    table = applicants.head(rows).assign(score=lambda t: form(t["score"]))
    above_the_median(table, sf.local_law_144(table, **COLUMNS, score="score"))


def test_text_scores_marks_and_frequencies(applicants):
    table = applicants.assign(score=applicants["score"].mask(applicants.index < 400, 0.5))
    text = pa.Table.from_pandas(table.assign(score=table["score"].map(repr)))
    result = sf.local_law_144(text, **COLUMNS, score="score", frequency="copies", missing={"score": 0.5})
    above_the_median(table.loc[table.index[400:].repeat(table["copies"][400:])], result)
    assert result.not_assessed == table["copies"][:400].sum()


def test_counts_on_a_grid_need_their_own_rows(applicants):
    table = applicants.assign(hired=applicants["hired"].mask(applicants.index < 900))
    counts = sf.count(table, protected=["sex", "race", "job"], outcome="hired", favorable=1, score="score")
    above_the_median(table, sf.local_law_144(counts, **COLUMNS, method="scoring", data=table))
    with pytest.raises(sf.OptionError, match="give `data`"):
        sf.local_law_144(counts, **COLUMNS, method="scoring")
    with pytest.raises(sf.DataError, match="changed between two scans"):
        sf.local_law_144(counts, **COLUMNS, method="scoring", data=table[1:])


@pytest.mark.parametrize("most_fetched", [200_000, 1])
def test_the_median_is_exact_on_spark(spark, applicants, monkeypatch, most_fetched):
    monkeypatch.setattr(selection, "_MOST_FETCHED", most_fetched)
    monkeypatch.setattr(selection, "_BUCKETS", 20)
    table = applicants[["sex", "race"]].assign(score=7 + applicants["score"] / 1e9)
    above_the_median(table, sf.local_law_144(spark.createDataFrame(table), **COLUMNS, score="score"))


@pytest.mark.classic
def test_a_random_plan_is_evaluated_once(spark):
    frame = spark.range(0, 2_001, 1, 2).selectExpr(
        "id % 2 AS sex", "'A' AS race", "xxhash64(rand(), reflect('java.lang.System', 'nanoTime')) AS score"
    )
    assert sf.local_law_144(frame, **COLUMNS, score="score").tables[1].groups["selected"][0] == 1_000


def test_small_categories_may_be_excluded_but_stay_shown(tallied):
    groups = {
        ("F", "A"): (40, 100),
        ("M", "B|<i>"): (30, 93),
        ("M", "C"): (3, 3),
        ("M", "D"): (1, 4),
        ("M", None): (1, 9),
    }
    counts = tallied(groups, ("sex", "race"))
    assert sf.local_law_144(counts, **COLUMNS).tables[1].groups["impact_ratio"][0] == 0.4
    result = sf.local_law_144(counts, **COLUMNS, exclude_small=True)
    rows = result.to_dict()["tables"][1]["groups"]
    assert [(row["excluded"], row["impact_ratio"]) for row in rows[::2]] == [(False, 1), (True, None)]
    assert not rows[3]["excluded"] and [table.unknown for table in result.tables] == [0, 9, 9]
    page = result.to_markdown()
    assert "| C | 3 | 3 | 100.0% | excluded |" in page and r"B\|\<i\>" in page and "justification" in page


@pytest.mark.parametrize("stray", ["high", float("inf")])
def test_a_score_that_is_no_number_is_refused(stray):
    table = pd.DataFrame({"sex": list("FFMM"), "race": "A", "score": [1, None, 3, stray]})
    with pytest.raises(sf.DataError, match="must be a finite number"):
        sf.local_law_144(table, **COLUMNS, score="score")
    assert sf.local_law_144(table, **COLUMNS, score="score", missing=[stray]).not_assessed == 2


def test_weights_are_refused(applicants):
    with pytest.raises(sf.OptionError, match="count people"):
        sf.local_law_144(applicants, **COLUMNS, outcome="hired", favorable=1, weight="w")
