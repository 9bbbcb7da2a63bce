"""sparkfair in pandas, beside the libraries that were made for each job."""

from __future__ import annotations

import contextlib
import json
import subprocess
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from fairlearn import metrics
from fairlearn.postprocessing import ThresholdOptimizer
from scipy.stats import ks_2samp

import sparkfair as sf
from benchmarks import balance, features
from benchmarks.applicants import applicants
from benchmarks.by_hand import COMPARED, CONTROLS
from benchmarks.environments import GivenScore, ask, ask_aif360
from benchmarks.inputs import SCRATCH, SHARED, SHRINK, named
from benchmarks.timing import Row, compared, race
from sparkfair.mitigation import DisparateImpactRemover, GroupThresholds, Reweighing

SIZES = (1_000, 1_000_000 // SHRINK)
SEARCHES = {"pysubgroup": ["income4", "income9", "coverage14", "mobility12", "nh_vs_fl"], "detect": ["income4"]}
SCANNED = ["AGE10", "SEX", "RAC1P", "MAR"]
_START_UP = 4
_INPUT = SCRATCH / "peer-input.npz"


def run() -> Iterator[Row]:
    for rows in SIZES:
        table = pd.read_parquet(applicants(rows))
        yield from _metrics(table, named(rows))
        yield from _regressions(table, named(rows))
        yield from _mitigation(table, named(rows))
    if SHARED.is_dir():
        yield from _searches()
        yield from _residual_searches()
    yield balance.run()


def _metrics(table: pd.DataFrame, size: str) -> Iterator[Row]:
    def frame(wanted, **options):
        decisions = {"y_true": table["qualified"], "y_pred": table["approved"]}
        return metrics.MetricFrame(metrics=wanted, **decisions, sensitive_features=table["race"], **options).by_group

    errors = {"true": metrics.true_positive_rate, "false": metrics.false_positive_rate}
    jobs = {"rates": lambda: frame(metrics.selection_rate).min(), "error rates": lambda: frame(errors).min().sum()}
    for name, theirs in jobs.items():
        yield compared(name, size, partial(features.ALL[name].ours, table), {"Fairlearn": theirs})


def _regressions(table: pd.DataFrame, size: str) -> Iterator[Row]:
    """From the same table, by formula. The pandas grid gives statsmodels a ready matrix of numbers."""
    terms = " + ".join(["C(race, Treatment('White'))", "sex", *CONTROLS])
    fits = {
        "logistic": lambda: smf.logit(f"approved ~ {terms}", table).fit(disp=0),
        "linear": lambda: smf.ols(f"apr ~ {terms}", table).fit(cov_type="HC1"),
    }
    for name, fit in fits.items():
        peers = {"statsmodels": lambda fit=fit: fit().params.filter(like=COMPARED[0]).item()}
        yield compared(name, size, partial(features.ALL[name].ours, table), peers, rounds=2)


def _mitigation(table: pd.DataFrame, size: str) -> Iterator[Row]:
    """AIF360 takes two groups, as numbers. Both sides get the same columns."""
    rows = pd.DataFrame({"group": (table["sex"] == "Male").astype(int), "y": table["qualified"]})
    scored, known = rows.assign(score=table["score"].round(4)), {"protected": "group", "favorable": 1}

    stage, (weights, seconds) = Reweighing(**known, outcome="y"), ask_aif360("reweighing", rows)
    np.testing.assert_allclose(stage.fit(rows).transform(rows)["weight"], weights, rtol=1e-9)
    yield Row("reweighing", size, *race(lambda: stage.fit(rows).transform(rows)), "AIF360", seconds)

    stage = GroupThresholds(**known, score="score", label="y", target=1)
    peer, groups = (
        ThresholdOptimizer(estimator=GivenScore(), predict_method="predict"),
        {"sensitive_features": rows.group},
    )
    ours, theirs = race(lambda: stage.fit(scored), lambda: peer.fit(scored[["score"]], rows.y, **groups), rounds=2)
    chance = peer._pmf_predict(scored[["score"]], **groups)[:, 1]
    assert abs(stage.fit(scored).utility - np.where(rows.y, chance, 1 - chance).mean()) < 1e-3
    yield Row("thresholds", size, ours, "Fairlearn", theirs)

    stage = DisparateImpactRemover(protected="group", features="score")
    found, (repaired, seconds) = (
        stage.fit(scored).transform(scored)["score"],
        ask_aif360("remover", scored.assign(train=1)),
    )
    assert ks_2samp(found[rows.group == 0], found[rows.group == 1], method="asymp").statistic < 0.01
    assert np.abs(found - repaired[:, 0]).mean() < 0.02
    yield Row("remover", size, *race(lambda: stage.fit(scored).transform(scored)), "AIF360", seconds)


def _searches() -> Iterator[Row]:
    """pysubgroup has the faster of its two algorithms."""
    cases = {case["name"]: case for case in json.loads((SHARED / "msd_cases.json").read_text())}
    for peer, name in ((peer, name) for peer, names in SEARCHES.items() for name in names):
        case, names = cases[name], cases[name]["protected"]
        table = pd.read_parquet(SHARED / case["file"])
        for column, values in case.get("where", {}).items():
            table = table[table[column].isin(values)]
        table = table[names].assign(y=table[case["outcome"]] == case["favorable"])
        np.savez(_INPUT, y=table["y"], **{name: pd.factorize(table[name])[0] for name in names})
        seconds, value = json.loads(ask(peer, "search_peers.py", "DFS" if peer == "pysubgroup" else peer, _INPUT))
        if peer == "pysubgroup":
            with contextlib.suppress(subprocess.TimeoutExpired):  # by then it is the slower one
                other = ask(peer, "search_peers.py", "Apriori", _INPUT, patience=seconds + _START_UP)
                seconds = min(seconds, json.loads(other)[0])

        def ours(table: pd.DataFrame = table, names: list[str] = names) -> float:
            return sf.msd(sf.count(table, protected=names, categorical=names, outcome="y", favorable=True)).value

        assert abs(ours() - case["msd"]) < 1e-9 and value <= case["msd"] + 1e-6
        note = f"its gap is {value:.3f}, of {case['msd']:.3f}" if value < case["msd"] - 1e-6 else ""
        title = "humancompatible.detect" if peer == "detect" else peer
        yield Row("MSD", f"{_thousands(table)}×{len(names)}", *race(ours), title, seconds, note)


def _residual_searches() -> Iterator[Row]:
    """Both are scored by the subgroup's total shortfall, which is what sparkfair maximizes and they do not."""
    acs = pd.read_parquet(SHARED / "acs_income.parquet")
    acs["chance"] = acs.groupby("SCHL")["income_gt_50k"].transform("mean")
    tested = acs.dropna(subset="lgbm_pred").assign(error=lambda t: (t["lgbm_pred"] != t["income_gt_50k"]).astype(float))
    jobs = {
        "aif360": (acs, {"outcome": "income_gt_50k", "favorable": 1, "expected": "chance", "value_sets": True}),
        "sliceline": (tested, {"amount": "error", "favorable": "low"}),
    }
    for peer, (table, asked) in jobs.items():

        def ours(table: pd.DataFrame = table, asked: dict = asked) -> object:
            return sf.adjusted(table, protected=SCANNED, categorical=SCANNED, **asked).subgroup

        found, columns = ours(), [*SCANNED, "income_gt_50k", "chance", *(["error"] if peer == "sliceline" else [])]
        np.savez(_INPUT, **{name: table[name].to_numpy() for name in columns})
        seconds, rule = json.loads(ask(peer, "adjusted_peers.py", peer, _INPUT))
        harm = table["error"] if peer == "sliceline" else table["chance"] - table["income_gt_50k"]
        theirs = (harm - harm.mean())[np.all([table[name].isin(values) for name, values in rule.items()], axis=0)].sum()
        assert found.optimal and found.shortfall >= theirs - 1e-6
        title, note = "AIF360" if peer == "aif360" else peer, f"shortfall {found.shortfall:,.0f} against {theirs:,.0f}"
        yield Row("residual search", f"{_thousands(table)}×{len(SCANNED)}", *race(ours), title, seconds, note)


def _thousands(table: pd.DataFrame) -> str:
    return named(round(len(table), -3))
