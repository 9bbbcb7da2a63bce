"""Ratios at every cut-off, the top few as the decision, outcomes of several classes, and flat metrics."""

import math
import re

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf


@pytest.fixture(scope="module")
def ranked():
    rng, rows = np.random.default_rng(0), 3000
    table = pd.DataFrame({"sex": rng.choice(list("FM"), rows), "job": rng.integers(100, size=rows)})
    table["score"] = (rng.normal(size=rows) - 0.4 * (table.sex == "F")).round(1)
    table["result"] = pd.cut(table.score, [-9, -0.5, 0.3, 9], labels=["decline", "refer", "approve"]).astype(str)
    return table.assign(score=table.score.mask(table.index % 50 == 0))


@pytest.mark.parametrize("end", ["high", "low"])
def test_ratios_at_every_cutoff(ranked, end):
    report = sf.audit(ranked, protected="sex", score="score", cutoff=0, favorable=end)
    scored, (table,) = ranked.dropna(), report.to_dict()["scores"]
    assert len(table["cutoffs"]) > 20
    for row in table["cutoffs"]:
        selected = scored.score >= row["cutoff"] if end == "high" else scored.score <= row["cutoff"]
        rates = selected.groupby(scored.sex).mean()
        expected = selected.mean(), rates[row["sex"]] / rates[table["reference"]["sex"]]
        assert (row["share"], row["ratio"]) == pytest.approx(expected)
    assert "cutoffs" in report.figures()


@pytest.mark.parametrize("within", [[], ["job"]])
@pytest.mark.parametrize(("size", "end"), [(3, "high"), (0.1, "high"), (0.3, "low"), (10**6, "low")])
def test_the_top_few_are_selected_with_their_ties(ranked, size, end, within):
    selected = {"F": 0, "M": 0}
    for _, rows in ranked.dropna().assign(everyone=0).groupby(within or ["everyone"]):
        merit = rows.score if end == "high" else -rows.score
        last = merit.nlargest(size if size >= 1 else math.ceil(round(size * len(rows), 9))).min()
        for sex in selected:
            selected[sex] += ((merit >= last) & (rows.sex == sex)).sum()
    options = {"protected": "sex", "score": "score", "favorable": end, "select_top": size, "select_within": within}
    if size > len(ranked):
        with pytest.raises(sf.DataError, match="nothing to compare"):
            sf.audit(ranked, **options)
        return
    report = sf.audit(ranked, **options)
    assert report.impact[0].groups.set_index("sex").selected.to_dict() == selected
    assert report.counts.rows.missing_outcome == 60
    assert "The decision is being in the top" in str(report)


@pytest.mark.parametrize("within", [[], ["job"]])
def test_spark_selects_the_same_top(spark, ranked, within):
    options = {"protected": "sex", "score": "score", "favorable": "high", "select_top": 0.2, "select_within": within}
    found, expected = (sf.audit(data, **options).to_dict() for data in (spark.createDataFrame(ranked), ranked))
    assert found["impact"] == expected["impact"]


@pytest.fixture(params=["pandas", pytest.param("spark", marks=pytest.mark.spark)])
def on_engine(request):
    return (lambda table: table) if request.param == "pandas" else request.getfixturevalue("spark").createDataFrame


TOP = {"protected": "sex", "score": "score", "favorable": "high", "select_top": 0.2}


@pytest.mark.parametrize("blanks", [[np.nan], [None, "", " \t"]])
def test_rows_without_a_query_are_left_out(ranked, on_engine, blanks):
    lacking = ranked.index % 7 == 0
    jobs = [str(job) if blanks[0] is None else float(job) for job in ranked.job]
    table = ranked.assign(job=[blanks[i % len(blanks)] if lacking[i] else job for i, job in enumerate(jobs)])
    found, expected = (sf.audit(data, **TOP, select_within="job") for data in (on_engine(table), ranked[~lacking]))
    assert found.to_dict()["impact"] == expected.to_dict()["impact"]
    assert found.counts.rows.missing_outcome == (lacking | ranked.score.isna()).sum()
    assert "Favorable outcome: being in the top 20% by score within each job. " in " ".join(str(found).split())


@pytest.mark.parametrize("within", [[], ["job"]])
def test_each_segment_is_ranked_on_its_own(ranked, on_engine, within):
    model = ranked.index % 3
    spellings = np.array(["v1", "v2", None, "v1", "V2 ", ""], object)
    table = ranked.assign(model=spellings[ranked.index % 6], score=ranked.score - 3 * model)
    report = sf.audit(on_engine(table), **TOP, select_within=within, segments="model")
    assert len(report.segments) == 3
    for index, part in enumerate(report.segments.values()):
        alone = sf.audit(table[model == index], **TOP, select_within=within)
        pd.testing.assert_frame_equal(part.counts.to_pandas(), alone.counts.to_pandas())
        assert "Favorable outcome: being in the top" in str(part)
    assert "No segment is ranked against another" in report.to_dict()["notes"][0]


def test_each_class_has_a_table(ranked):
    options = {"protected": "sex", "outcome": "result", "favorable": "approve", "unfavorable": "decline"}
    report, shares = sf.audit(ranked, **options), pd.crosstab(ranked.result, ranked.sex, normalize="columns")
    tables = {table["class"]: table["groups"] for table in report.to_dict()["classes"]["tables"]}
    assert list(tables) == ["approve", "decline", "refer"]
    for name, groups in tables.items():
        women = next(row for row in groups if row["sex"] == "F")
        assert (women["rate"], women["impact_ratio"]) == pytest.approx(
            (shares.F[name], shares.F[name] / shares.M[name])
        )
    assert sf.outcome_classes(report.counts).to_dict() == report.to_dict()["classes"]
    assert "classes" not in sf.audit(ranked, **options, suppress_below=10).to_dict()


def test_metrics_are_flat_and_have_names_that_trackers_take(ranked):
    table = ranked.assign(sex=ranked.sex.map({"F": "a/../b", "M": "a b"}), y=1 * (ranked.result == "approve"))
    report = sf.audit(table, protected="sex", outcome="y", favorable=1, fail_on="verdict")
    metrics = report.metrics()
    assert metrics["impact/impact_ratio/sex"] == report.impact[0].impact_ratio
    sizes = [value for name, value in metrics.items() if name.startswith("impact/n/sex-a_b_")]
    assert len(sizes) == 2 and sum(sizes) == metrics["rows/analyzed"] == len(table)
    assert (metrics["findings/investigate"], metrics["gates/not_passed"]) == (1, 1)
    assert all(re.fullmatch(r"[\w/-]+", name) and math.isfinite(value) for name, value in metrics.items())
