"""Rates, error rates and bootstrap intervals against Fairlearn, and what a full analysis adds to a count."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import pandas as pd
from fairlearn import metrics
from sklearn.metrics import accuracy_score, precision_score

import sparkfair as sf
from benchmarks import inputs
from benchmarks.timing import Row, race, timed

ERROR_RATES = {
    "selection_rate": metrics.selection_rate,
    "true_positive_rate": metrics.true_positive_rate,
    "false_positive_rate": metrics.false_positive_rate,
    "precision": precision_score,
    "accuracy": accuracy_score,
}
PEER_RESAMPLES = 3


def run() -> Iterator[Row]:
    if (path := inputs.SHARED / "acs_income.parquet").exists():
        acs = pd.read_parquet(path, columns=["SEX", "RAC1P", "income_gt_50k", "lgbm_pred"])
        yield from _against_fairlearn(acs.head(1_000), "ACS income, 1,000 rows, sex × race")
        yield from _against_fairlearn(acs, f"ACS income, {len(acs):,} rows, sex × race")
    yield from _many_groups()
    for rows in (1_000_000, 50_000_000 // inputs.SHRINK):
        yield from _on_spark(rows)


def _against_fairlearn(table: pd.DataFrame, name: str) -> Iterator[Row]:
    by, rich = ["SEX", "RAC1P"], table["income_gt_50k"]
    predicted = table.dropna().astype(int)

    def counted():
        return sf.count(table, protected=by, outcome="income_gt_50k", favorable=1)

    def rates():
        return sf.disparate_impact(counted()).groups["rate"]

    def their_rates(**options):
        return metrics.MetricFrame(
            metrics=metrics.selection_rate, y_true=rich, y_pred=rich, sensitive_features=table[by], **options
        ).by_group

    def errors():
        counts = sf.count(predicted, protected=by, outcome="lgbm_pred", favorable=1, label="income_gt_50k")
        return sf.error_rates(counts).groups[list(ERROR_RATES)]

    def their_errors():
        truth, decision = predicted["income_gt_50k"], predicted["lgbm_pred"]
        return metrics.MetricFrame(
            metrics=ERROR_RATES, y_true=truth, y_pred=decision, sensitive_features=predicted[by]
        ).by_group

    assert np.allclose(rates(), their_rates().dropna())
    ours, theirs = race(rates, their_rates)
    yield Row("selection rates", name, ours, "Fairlearn MetricFrame", theirs, "ours with intervals and tests")
    if len(table) <= 1_000:
        return

    found, expected = errors().to_numpy(), their_errors().dropna(how="all").to_numpy(float)
    assert np.allclose(np.nan_to_num(found), expected)  # Fairlearn gives 0 for an undefined rate
    ours, theirs = race(errors, their_errors, rounds=2)
    yield Row("five error rates", name, ours, "Fairlearn MetricFrame", theirs)

    (ours,) = race(lambda: sf.bootstrap(counted(), "impact_ratio", resamples=10_000))
    some, _ = timed(lambda: their_rates(n_boot=PEER_RESAMPLES, ci_quantiles=[0.025, 0.975], random_state=0))
    note = f"ours includes the count; theirs is scaled up from {PEER_RESAMPLES} resamples"
    yield Row("10,000 bootstrap resamples", name, ours, "Fairlearn", some / (PEER_RESAMPLES + 1) * 10_000, note)


def _many_groups() -> Iterator[Row]:
    random = np.random.default_rng(0)
    cells = pd.DataFrame(np.indices((100, 100, 2, 2, 2)).reshape(5, -1).T, columns=["a", "b", "y", "label", "job"])
    cells = cells.assign(score=random.random(len(cells)).round(2), stage=cells["y"] | cells["job"])
    options = {"protected": ["a", "b"], "categorical": ["a", "b"], "outcome": "y", "favorable": 1, "frequency": "n"}
    jobs = {
        "disparate_impact": lambda counts: sf.disparate_impact(counts).groups,
        "stratified_impact": lambda counts: [(s.groups, s.tables) for s in [sf.stratified_impact(counts)]],
        "funnel": lambda counts: [stage.impact.groups for stage in sf.funnel(counts).stages],
        "error_rates": lambda counts: sf.error_rates(counts).groups,
        "score_analysis": lambda counts: sf.score_analysis(counts).groups,
        "bootstrap": sf.bootstrap,
    }
    for people in (100, 10**10):
        table = cells.assign(n=random.poisson(people / 8, len(cells)))
        counts = sf.count(table, label="label", strata="job", stages="stage", score="score", **options)
        times = dict(zip(jobs, race(*(lambda job=job, c=counts: job(c) for job in jobs.values())), strict=True))
        slowest = max(times, key=times.__getitem__)
        note = f"{slowest}; disparate_impact takes {times['disparate_impact']:.2f} s"
        yield Row("slowest impact analysis", f"10,000 groups of about {people:,}", times[slowest], note=note)


def _on_spark(rows: int) -> Iterator[Row]:
    from pyspark.sql import functions as F

    frame, name = inputs.spark().read.parquet(str(inputs.applications(rows))), f"{rows:,} Parquet rows, Spark"
    options = {"protected": ["sex", "race"], "outcome": "approved", "favorable": 1}

    def analysis():
        return sf.impact_analysis(sf.count(frame, strata="region", label="qualified", **options)).to_dict()

    def by_hand():
        keys = (
            ["sex"],
            ["race"],
            ["sex", "race"],
            ["sex", "region"],
            ["race", "region"],
            ["sex", "qualified"],
            ["race", "qualified"],
        )
        return [frame.groupBy(*by).agg(F.count("*"), F.sum("approved")).collect() for by in keys]

    found = [(row["sex"], row["n"], row["selected"]) for row in analysis()["impact"][0]["groups"]]
    assert found == sorted(map(tuple, by_hand()[0]))
    ours, theirs = race(analysis, by_hand, rounds=2)
    yield Row("rates, tests, strata and error rates", name, ours, "a groupBy for each table, counts only", theirs)

    def scoring_rates():
        return sf.local_law_144(frame, sex="sex", race="race", score="score")

    def with_percentile():
        median = frame.selectExpr("percentile(score, 0.5)").first()[0]
        above = frame.groupBy("sex", "race").agg(F.count("*"), F.sum((F.col("score") > median).cast("int")))
        return sorted(map(tuple, above.collect()))

    (ours, result), (theirs, expected) = timed(scoring_rates), timed(with_percentile)
    assert list(result.tables[2].groups.iloc[:, :4].itertuples(index=False, name=None)) == expected
    yield Row("Local Law 144 scoring rates", name, ours, "exact percentile, then groupBy", theirs)

    if rows <= 1_000_000:
        features = ["marital", "region", "language", "age", "score", "qualified"]
        (ours,) = race(lambda: sf.root_causes(frame, features=features, **options), rounds=2)
        yield Row("root causes, 6 features", name, ours)
