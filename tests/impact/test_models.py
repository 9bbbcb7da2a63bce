import json

import numpy as np
import pandas as pd
import pytest
from fairlearn import metrics
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import accuracy_score, precision_score, roc_auc_score

import sparkfair as sf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:sparkfair")

ORACLES = {
    "selection_rate": metrics.selection_rate,
    "true_positive_rate": metrics.true_positive_rate,
    "false_positive_rate": metrics.false_positive_rate,
    "precision": precision_score,
    "accuracy": accuracy_score,
}
HIRING = {"outcome": "hired", "favorable": 1, "label": "able"}


def check_against_fairlearn(result, label, decision, groups, weight=None):
    weights = {name: {"sample_weight": weight} for name in ORACLES}
    oracle = metrics.MetricFrame(
        metrics=ORACLES, y_true=label, y_pred=decision, sensitive_features=groups, sample_params=weights
    )
    assert result.groups[list(ORACLES)].to_numpy() == pytest.approx(oracle.by_group.to_numpy(float))
    gaps = oracle.difference()
    assert result.equal_opportunity_difference == pytest.approx(gaps["true_positive_rate"])
    assert result.equalized_odds_difference == pytest.approx(gaps[["true_positive_rate", "false_positive_rate"]].max())


@pytest.mark.parametrize("weight", [None, "w"])
def test_error_rates_agree_with_fairlearn(applicants, weight):
    result = sf.error_rates(sf.count(applicants, protected=["sex", "race"], weight=weight, **HIRING))
    check_against_fairlearn(
        result, applicants.able, applicants.hired, applicants[["sex", "race"]], applicants.get(weight)
    )


def test_acs_predictions_agree_with_fairlearn(shared):
    table = pd.read_parquet(shared / "acs_income.parquet", columns=["RAC1P", "income_gt_50k", "lgbm_pred"])[::4]
    counts = sf.count(table, protected="RAC1P", outcome="lgbm_pred", favorable=1, label="income_gt_50k")
    table = table.dropna().astype(int)
    check_against_fairlearn(sf.error_rates(counts), table.income_gt_50k, table.lgbm_pred, table.RAC1P)


def test_adult_ratios_agree_with_fairlearn(adult):
    impact = sf.disparate_impact(sf.count(adult, protected=["sex", "race"], outcome="income", favorable=">50K"))
    rich = adult["income"] == ">50K"
    expected = metrics.demographic_parity_ratio(rich, rich, sensitive_features=adult[["sex", "race"]])
    assert impact.impact_ratio == pytest.approx(expected)


def test_a_group_with_no_positive_labels_and_rows_with_no_label():
    table = pd.DataFrame(
        {"g": list("aaaabbbbb"), "able": [1, 1, 0, 0, 0, 0, 0, 0, None], "hired": [1, 0, 1, 0, 1, 0, 0, 0, 1]}
    )
    result = sf.error_rates(sf.count(table, protected="g", **HIRING))
    data = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert (data["groups"][1]["true_positive_rate"], data["groups"][1]["reason"]) == (
        None,
        "nobody in the group is qualified",
    )
    assert (result.equal_opportunity_difference, result.equalized_odds_difference, result.unlabeled) == (None, None, 1)
    assert result.true_positive_rate.verdict == "UNDEFINED" and result.false_positive_rate.impact_ratio == 0.5


def test_the_gap_in_the_label_is_apart_from_the_gap_that_the_model_adds(applicants):
    women = sf.error_rates(sf.count(applicants, protected="sex", **HIRING)).groups.iloc[0]
    gaps = applicants.groupby("sex")[["able", "hired"]].mean().diff(-1).iloc[0]
    assert (women.label_gap, women.decision_gap, women.model_gap) == pytest.approx(
        (gaps.able, gaps.hired, gaps.hired - gaps.able)
    )
    added = [part.hired - part.able for _, part in applicants.groupby("sex")]
    expected = min(tuple(stats.ttest_ind(*added, equal_var=equal).confidence_interval()) for equal in (False, True))
    assert (women.model_gap_low, women.model_gap_high) == pytest.approx(expected)


@pytest.mark.parametrize("decimals", [2, 15])
def test_scores_agree_with_scipy_and_scikit_learn(applicants, decimals):
    table = applicants.assign(score=applicants["score"].round(decimals))
    result = sf.score_analysis(sf.count(table, protected="sex", score="score", **HIRING))
    assert (result.exact, result.reference, result.verdict) == (decimals == 2, {"sex": "M"}, "INVESTIGATE")
    row, women, men = result.groups.iloc[0], table[table.sex == "F"], table[table.sex == "M"]
    assert (row["mean"], row.sd) == pytest.approx((women.score.mean(), women.score.std()))
    weaker = max(stats.ttest_ind(women.score, men.score, equal_var=equal).pvalue for equal in (False, True))
    assert row.p_value == pytest.approx(weaker, abs=0, rel=1e-6)
    student = stats.ttest_ind(women.score, men.score).statistic
    assert row.standardized_difference == pytest.approx(student * np.sqrt(1 / len(women) + 1 / len(men)))
    assert abs(row.auc - roc_auc_score(women.able, women.score)) <= row.auc_error + 1e-12 < 0.001
    assert row.calibration_gap == pytest.approx((women.able - women.score).mean())
    if not result.exact:
        bands = result.calibration[result.calibration["sex"] == "F"]
        observed, predicted = calibration_curve(women.able, women.score, n_bins=10)
        assert np.allclose(bands["label_rate"], observed) and np.allclose(bands["mean_score"], predicted)
        assert row.calibration_error == pytest.approx(np.average(abs(observed - predicted), weights=bands["n"]))


def test_the_auc_interval_is_delongs(applicants):
    table = applicants.head(300).assign(score=lambda t: t["score"].round(1))
    row = sf.score_analysis(sf.count(table, protected="sex", score="score", **HIRING)).groups.iloc[1]
    good, bad = (table.query(f"sex == 'M' and able == {able}")["score"].to_numpy() for able in (1, 0))
    wins = (np.sign(good[:, None] - bad) + 1) / 2
    error = np.sqrt(wins.mean(axis=1).var(ddof=1) / len(good) + wins.mean(axis=0).var(ddof=1) / len(bad))
    logit = np.log(row.auc_high / (1 - row.auc_high)) - np.log(row.auc / (1 - row.auc))
    assert (row.auc, logit * row.auc * (1 - row.auc)) == pytest.approx((wins.mean(), 1.959964 * error))


def test_weighted_and_probable_groups_have_weighted_scores(applicants):
    table = applicants.assign(score=applicants["score"].round(2))
    race = {"bisg": {level: f"p_{level}" for level in "ABC"}}
    counts = sf.count(table, protected="sex", score="score", weight="w", probabilities=race, **HIRING)
    row, part = sf.score_analysis(counts, ["sex", "bisg"]).groups.iloc[4], table[table["sex"] == "M"]
    weight = part["w"] * part["p_B"]
    assert row["mean"] == pytest.approx(np.average(part["score"], weights=weight))
    assert row.auc == pytest.approx(roc_auc_score(part["able"], part["score"], sample_weight=weight))


def test_a_risk_score_is_read_the_other_way_and_marks_are_not_scores(applicants):
    table = applicants.assign(score=(900 - 600 * applicants["score"]).round().mask(applicants.index < 50, -1))
    result = sf.score_analysis(sf.count(table, protected="sex", score="score", missing={"score": -1}, **HIRING))
    assert (result.favorable, result.reference, result.unscored) == ("low", {"sex": "M"}, 50)
    assert list(result.groups["mean"]) == pytest.approx(list(table[50:].groupby("sex")["score"].mean()))
    assert (result.groups["auc"] > 0.8).all() and result.groups["calibration_gap"].isna().all()
    assert result.calibration["n"].sum() == len(table) - 50 and len(result.calibration) == 20


def test_a_lucky_group_is_not_the_reference_for_scores(applicants):
    lucky = applicants.head(30).assign(sex="X", score=[0.2, 0.99] * 15)
    result = sf.score_analysis(sf.count(pd.concat([applicants, lucky]), protected="sex", score="score", **HIRING))
    assert result.groups["mean"].idxmax() == 2 and (result.reference, result.verdict) == ({"sex": "M"}, "INVESTIGATE")


def test_scores_that_do_not_vary_have_no_standardized_difference():
    table = pd.DataFrame({"g": list("aaabbbc"), "score": [0.7] * 3 + [0.1] * 4, "hired": [1] * 3 + [0] * 4})
    result = sf.score_analysis(sf.count(table.assign(able=1), protected="g", score="score", **HIRING))
    assert result.verdict == "UNDEFINED" and list(result.groups["verdict"]) == [None, "UNDEFINED", "UNDEFINED"]
    json.dumps(result.to_dict(), allow_nan=False)
