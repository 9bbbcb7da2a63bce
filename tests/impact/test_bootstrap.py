import json

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.impact.bootstrap.metrics import METRICS

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:sparkfair")

HIRING = {"protected": "sex", "outcome": "hired", "favorable": 1, "label": "able"}


def ratio(counts):
    return sf.disparate_impact(counts, reference="M").impact_ratio


@pytest.mark.parametrize("weight", [None, "w"])
def test_resampling_counts_equals_resampling_rows(applicants, weight):
    table = applicants.head(1_000)
    female, hired = (table["sex"] == "F").to_numpy(), table["hired"].to_numpy()
    rows = np.random.default_rng(0).integers(0, 1_000, (4_000, 1_000))
    mass = (table["w"].to_numpy() if weight else np.ones(1_000))[rows]
    women, men = ((mass * (hired * side)[rows]).sum(1) / (mass * side[rows]).sum(1) for side in (female, ~female))
    counts = sf.count(table, weight=weight, **HIRING)
    row = sf.bootstrap(counts).table.iloc[0]
    assert (row.low, row.high) == pytest.approx(np.quantile(women / men, [0.025, 0.975]), abs=0.008)
    assert row.standard_error == pytest.approx((women / men).std(), rel=0.06)
    whole = sf.bootstrap(counts, ratio, resamples=600)
    assert whole.estimate == pytest.approx(row.estimate)
    assert whole.samples.std() == pytest.approx(row.standard_error, rel=0.12)


def test_every_named_metric_equals_its_analysis(applicants):
    counts = sf.count(applicants, **HIRING)
    errors, impact = sf.error_rates(counts), sf.disparate_impact(counts)
    expected = {**errors.groups.iloc[0], **impact.groups.iloc[0]}
    expected["demographic_parity_difference"] = -expected["parity_difference"]
    expected |= {name: getattr(errors, name) for name in ("equal_opportunity_difference", "equalized_odds_difference")}
    for name in METRICS:
        row = sf.bootstrap(counts, name, resamples=300).table.iloc[0]
        assert row.low < row.estimate == pytest.approx(expected[name]) and row.estimate < row.high


def test_a_users_function_of_group_totals(applicants):
    counts = sf.count(applicants, **HIRING)
    own = sf.bootstrap(
        counts, lambda t: t.true_positives / (t.true_positives + t.false_negatives), by="sex", resamples=500
    )
    pd.testing.assert_frame_equal(own.table, sf.bootstrap(counts, "true_positive_rate", resamples=500).table)
    named = sf.bootstrap(counts, lambda t: {"missed": t.false_negatives.sum(), "rows": t.n.sum()}, by="sex")
    assert list(named.table["figure"]) == ["missed", "rows"] and named.table["estimate"][1] == len(applicants)


def test_a_resample_that_lacks_a_group(tallied):
    counts = tallied({"a": (50, 100), "b": (30, 100), "rare": (1, 2), "one": (0, 1)})
    result = sf.bootstrap(counts, "rate")
    rows = result.table.set_index("g")
    assert rows.loc["rare", "undefined"] == pytest.approx(10_000 * (201 / 203) ** 203, rel=0.1)
    assert np.isnan(rows.loc["one", "low"]) and "same in every resample" in rows.loc["one", "reason"]
    assert "rare" in str(result) and json.dumps(result.to_dict(), allow_nan=False)

    for metric in (
        lambda c: sf.disparate_impact(c, reference="rare").impact_ratio,
        lambda c: c.to_pandas().set_index("g").loc["rare", "n"],
        lambda c: c.to_pandas().set_index("g")["n"],
    ):
        assert 0 < sf.bootstrap(counts, metric, resamples=60).table["undefined"].iloc[-1] < 30


def test_the_seed_alone_decides_the_interval(applicants):
    first, shuffled = (sf.count(t, **HIRING) for t in (applicants, applicants.sort_values("score", ascending=False)))
    for metric in ("equalized_odds_difference", ratio):
        intervals = [
            sf.bootstrap(c, metric, resamples=30, seed=s).interval for c, s in ((first, 1), (shuffled, 1), (first, 2))
        ]
        assert intervals[0] == intervals[1] != intervals[2]


def test_a_hundred_billion_rows_and_probable_groups(tallied, applicants):
    race = {"bisg": {level: f"p_{level}" for level in "ABC"}}
    probable = sf.count(applicants, outcome="hired", favorable=1, probabilities=race)
    for counts in (tallied({"a": (3 * 10**10, 10**11), "b": (4 * 10**10, 10**11)}), probable):
        row, analytic = sf.bootstrap(counts, "rate").table.iloc[0], sf.disparate_impact(counts).groups.iloc[0]
        assert row.high - row.low == pytest.approx(analytic.rate_high - analytic.rate_low, rel=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "ratio_impact"}, "Unknown `metric`"),
        ({"metric": "precision"}, "needs a label"),
        ({"metric": lambda counts: "high"}, "gives a number"),
        ({"resamples": 0}, "`resamples`"),
        ({"resamples": 10**9}, "Ask for fewer"),
        ({"seed": -1}, "`seed`"),
    ],
)
def test_bad_options(tallied, options, message):
    with pytest.raises(sf.SparkfairError, match=message):
        sf.bootstrap(tallied({"a": (1, 2), "b": (1, 3)}), **options)
