"""Each job as an analyst would write it: SQL for the rows, then pandas and scipy. It does less than sparkfair.

`python -m benchmarks.by_hand JOB FOLDER` does one with DuckDB, as a script would. Libraries load only where needed.
"""

from __future__ import annotations

import io
import itertools
import sys
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

PROTECTED = ["sex", "race", "marital", "region", "language"]
CONTROLS = ["fico", "income", "debt_ratio", "ltv", "years_employed", "savings", "amount"]
FEATURES = CONTROLS[:4]
REFERENCE = {"race": "White", "sex": "Male"}
COMPARED = ["Asian", "Black or African American", "Hispanic or Latino", "Two or More Races", "Female"]
SAMPLED = 20

Ask = Callable[[str], pd.DataFrame]
"""Runs SQL on the table `t`."""


def cells(ask: Ask, by: Sequence[str], selected: str = "approved", rows: str = "t") -> pd.DataFrame:
    keys = ", ".join(by)
    found = ask(f"SELECT {keys}, count(*) AS n, sum({selected}) AS selected FROM {rows} GROUP BY {keys}")
    return found.set_index(list(by)).astype(float)


def count(ask: Ask) -> list[float]:
    found = cells(ask, [*PROTECTED, "age"])
    return [found["n"].sum(), found["selected"].sum()]


def rates(ask: Ask) -> float:
    return _tested(cells(ask, ["race"]))["rate"].min()


def strata(ask: Ask) -> None:
    from statsmodels.stats.contingency_tables import StratifiedTable

    found = cells(ask, ["race", "region"])
    outcomes = found.assign(n=found["n"] - found["selected"]).unstack("region", fill_value=0)
    for race in COMPARED[:-1]:
        table = StratifiedTable(outcomes.loc[[race, "White"]].to_numpy().reshape(2, 2, -1))
        table.test_null_odds(), table.oddsratio_pooled_confint(), table.test_equal_odds()


def error_rates(ask: Ask) -> float:
    found = cells(ask, ["qualified", "race"])
    return _tested(found.loc[0])["rate"].min() + _tested(found.loc[1])["rate"].min()


def scores(ask: Ask) -> None:
    """Each group's AUC and calibration, on a thousand steps."""
    found = _by_step(ask, "race", "qualified")
    for _, own in found.groupby("race"):
        others = own["n"] - own["selected"]
        (own["selected"] @ (others.cumsum() - others / 2)) / own["selected"].sum() / others.sum()
        own.groupby(own.index.get_level_values("step") // 100).sum()


def bootstrap(ask: Ask) -> None:
    found = cells(ask, ["race"])
    shares = np.concatenate([found["selected"], found["n"] - found["selected"]]) / found["n"].sum()
    selected, others = np.split(np.random.default_rng(0).multinomial(found["n"].sum(), shares, 10_000), 2, axis=1)
    drawn = selected / (selected + others)
    np.quantile(drawn / drawn.max(axis=1, keepdims=True), [0.025, 0.975], axis=0)


def linf(ask: Ask) -> float:
    return _distance(cells(ask, PROTECTED))


def msd(ask: Ask) -> float:
    return _largest_gap(cells(ask, PROTECTED))


def audit(ask: Ask) -> list[float]:
    """Tables with Fisher's tests, the MSD by enumeration, and ℓ∞. It has no other search, and no intervals."""
    return _audited(cells(ask, PROTECTED))[1]


def report(ask: Ask) -> list[float]:
    """The audit as a page: a bar chart for each attribute, one heat map and every table."""
    from matplotlib.figure import Figure

    tables, figures = _audited(cells(ask, PROTECTED))
    page = io.StringIO()
    for by in [*zip(PROTECTED), tuple(PROTECTED[:2])]:
        axes = (figure := Figure()).subplots()
        if len(by) == 1:
            axes.barh(tables[by].index, tables[by]["ratio"])
            axes.axvline(0.8)
        else:
            axes.pcolormesh(tables[by]["ratio"].unstack())
        figure.savefig(page, format="svg")
    page.writelines(table.to_html() for table in tables.values())
    return figures


def law144(ask: Ask) -> float:
    median = float(ask("SELECT median(score) AS m FROM t")["m"][0])
    found = cells(ask, ["sex", "race"], f"CAST(score > {median!r} AS INT)")
    shares = [(own := found.groupby(by).sum())["selected"] / own["n"] for by in ("sex", "race", ["sex", "race"])]
    return (shares[2] / shares[2].max()).min()


def causes(ask: Ask) -> None:
    """Each race's rate at 32 equal steps of each feature, and at everyone's mix of those."""
    ends = ask(f"SELECT {', '.join(f'min({x}) AS low_{x}, max({x}) AS high_{x}' for x in FEATURES)} FROM t").iloc[0]
    for name in FEATURES:
        low, high = float(ends[f"low_{name}"]), float(ends[f"high_{name}"])
        rows = f"(SELECT race, approved, floor(({name} - {low}) / {(high - low) / 32}) AS step FROM t) AS steps"
        found = cells(ask, ["step", "race"], rows=rows).unstack("race")
        (found["selected"] / found["n"]).mul(found["n"].sum(axis=1), axis=0).sum()


def alternatives(ask: Ask) -> None:
    """The impact ratio and the accuracy at a thousand cut-offs, with no held-out test."""
    above = _by_step(ask, "sex", "qualified").unstack("sex", fill_value=0)[::-1].cumsum()
    shares = above["n"] / above["n"].iloc[-1]
    (shares.min(axis=1) / shares.max(axis=1), (2 * above["selected"] - above["n"]).sum(axis=1))


def reweighing(ask: Ask) -> float:
    found = cells(ask, ["sex", "race"])
    return (found["selected"].sum() / found["n"].sum() * found["n"] / found["selected"]).max()


def sample(ask: Ask) -> int:
    ranked = "SELECT *, row_number() OVER (PARTITION BY race ORDER BY hash(id)) AS place FROM t"
    return len(ask(f"SELECT id, race, score FROM ({ranked}) AS ranked WHERE place <= {SAMPLED}"))


def people(ask: Ask) -> float:
    """Each race's rate, with a standard error that allows for a person's several rows."""
    own = "SELECT race, person, count(*) AS n, sum(approved) AS k FROM t GROUP BY race, person"
    sums = "sum(n) AS n, sum(k) AS k, sum(n * n) AS nn, sum(n * k) AS nk, sum(k * k) AS kk"
    found = ask(f"SELECT race, {sums} FROM ({own}) AS own GROUP BY race").set_index("race").astype(float)
    rate = found["k"] / found["n"]
    np.sqrt(found["kk"] - 2 * rate * found["nk"] + rate**2 * found["nn"]) / found["n"]
    return rate.min()


def indicators() -> list[str]:
    return [
        f"CAST({'sex' if word == 'Female' else 'race'} = '{word}' AS DOUBLE) AS g{i}" for i, word in enumerate(COMPARED)
    ]


def logistic(ask: Ask) -> float:
    return _fitted(_columns(ask, "approved"), "approved").params["g0"]


def linear(ask: Ask) -> float:
    return _fitted(_columns(ask, "apr"), "apr").params["g0"]


def pairs(ask: Ask) -> None:
    rows = _columns(ask, "approved")
    rows["merit"] = rows[CONTROLS] @ _fitted(rows, "approved").params[CONTROLS]
    refused = rows[(rows["g1"] == 1) & (rows["approved"] == 0)].nlargest(25, "merit")
    approved = rows[(rows[["g0", "g1", "g2", "g3"]].sum(axis=1) == 0) & (rows["approved"] == 1)]
    pd.merge_asof(refused.sort_values("merit"), approved.sort_values("merit"), on="merit")


def _columns(ask: Ask, outcome: str) -> pd.DataFrame:
    return ask(f"SELECT {', '.join([*indicators(), *CONTROLS, outcome])}, 1.0 AS constant FROM t").astype(float)


def _fitted(rows: pd.DataFrame, outcome: str):
    """One model, where sparkfair fits two."""
    from statsmodels.discrete.discrete_model import Logit
    from statsmodels.regression.linear_model import OLS

    y, x = rows[outcome], rows.drop(columns=outcome)
    return OLS(y, x).fit(cov_type="HC1") if outcome == "apr" else Logit(y, x).fit(disp=0)


def _by_step(ask: Ask, group: str, selected: str) -> pd.DataFrame:
    rows = f"(SELECT {group}, {selected}, floor(score * 1000) AS step FROM t) AS steps"
    return cells(ask, [group, "step"], selected, rows).sort_index()


def _tested(groups: pd.DataFrame) -> pd.DataFrame:
    from scipy.stats import fisher_exact

    rate = groups["selected"] / groups["n"]
    n, selected = groups.loc[rate[groups["n"] >= 0.02 * groups["n"].sum()].idxmax()]
    p = [fisher_exact([[k, m - k], [selected, n - selected]]).pvalue for m, k in groups.to_numpy()]
    return groups.assign(rate=rate, ratio=rate / (selected / n), p=p)


def _audited(found: pd.DataFrame) -> tuple[dict, list[float]]:
    crossings = [*zip(PROTECTED), *itertools.combinations(PROTECTED[:4], 2)]
    return {by: _tested(found.groupby(list(by)).sum()) for by in crossings}, [_largest_gap(found), _distance(found)]


def _largest_gap(found: pd.DataFrame) -> float:
    refused = found["n"] - found["selected"]
    weight = found["selected"] / found["selected"].sum() - refused / refused.sum()
    subsets = (by for size in range(1, len(PROTECTED) + 1) for by in itertools.combinations(PROTECTED, size))
    return max(weight.groupby(list(by)).sum().abs().max() for by in subsets)


def _distance(found: pd.DataFrame) -> float:
    distances = []
    for name in PROTECTED:
        histograms = found["selected"].unstack(name, fill_value=0)
        everyone = histograms.sum(axis=1) / histograms.sum().sum()
        distances.append((histograms / histograms.sum()).sub(everyone, axis=0).abs().max().max())
    return max(distances)


if __name__ == "__main__":
    import duckdb

    duckdb.read_parquet(f"{sys.argv[2]}/*.parquet").create_view("t")
    print(globals()[sys.argv[1]](lambda query: duckdb.sql(query).df()))
