"""Every feature, as sparkfair does it. Each gives the figures that its namesake in `by_hand` does."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sparkfair as sf
from benchmarks import by_hand
from benchmarks.by_hand import COMPARED, CONTROLS, FEATURES, PROTECTED, REFERENCE, SAMPLED
from sparkfair.mitigation import Reweighing

DECISION = {"outcome": "approved", "favorable": 1}
LABEL = {"label": "qualified"}
MODEL = {"protected": ["race", "sex"], "controls": CONTROLS, "reference": REFERENCE}


class Feature(NamedTuple):
    ours: Callable[[Any], Any]
    theirs: Callable[[by_hand.Ask], Any]
    columns: Sequence[str]
    """Those that it must read."""


def counted(data: Any, protected: Sequence[str] = ("race",), **options: Any) -> sf.Counts:
    return sf.count(data, protected=protected, **DECISION, **options)


def count(data: Any) -> list[float]:
    cells = counted(data, [*PROTECTED, "age"]).cells
    return [cells.n.sum(), cells.n[cells.favorable].sum()]


def rates(data: Any, **options: Any) -> float:
    return sf.disparate_impact(counted(data, **options)).groups["rate"].min()


def strata(data: Any) -> Any:
    return sf.stratified_impact(counted(data, strata="region"), reference="White").groups


def error_rates(data: Any) -> float:
    groups = sf.error_rates(counted(data, **LABEL)).groups
    return groups["true_positive_rate"].min() + groups["false_positive_rate"].min()


def scores(data: Any) -> Any:
    return sf.score_analysis(counted(data, score="score", **LABEL)).groups


def bootstrap(data: Any) -> Any:
    return sf.bootstrap(counted(data), "impact_ratio", resamples=10_000)


def linf(data: Any) -> float:
    return sf.linf(counted(data, PROTECTED)).distance


def msd(data: Any) -> float:
    return sf.msd(counted(data, PROTECTED)).value


def audit(data: Any, html: bool = False) -> list[float]:
    found = sf.audit(data, protected=PROTECTED, **DECISION)
    if html:
        found.to_html()
    return [found.msd.value, found.linf.distance]


def law144(data: Any) -> float:
    shares = sf.local_law_144(data, sex="sex", race="race", score="score").tables[2].groups.iloc[:, 2:4]
    rate = shares.iloc[:, 1] / shares.iloc[:, 0]
    return (rate / rate.max()).min()


def causes(data: Any) -> Any:
    return sf.root_causes(data, protected="race", features=FEATURES, **DECISION)


def alternatives(data: Any) -> Any:
    return sf.alternatives(data, protected="sex", scores="score", **LABEL, **DECISION)


def reweighing(data: Any) -> float:
    return max(Reweighing(protected=["sex", "race"], **DECISION).fit(data).figures["favorable_factor"])


def sample(data: Any) -> int:
    return len(
        sf.stratified_sample(data, strata="race", size=SAMPLED, key="id").select("id", "race", "score").toArrow()
    )


def logistic(data: Any) -> float:
    return _coefficient(sf.adjusted(data, **MODEL, **DECISION))


def linear(data: Any) -> float:
    return _coefficient(sf.adjusted(data, **MODEL, amount="apr", favorable="low"))


def pairs(data: Any) -> Any:
    return sf.matched_pairs(data, id="id", group={"race": COMPARED[1]}, cases=25, matches=1, **MODEL, **DECISION)


def _coefficient(found: Any) -> float:
    return found.groups.set_index("group").loc[COMPARED[0], "coefficient"]


_RACE, _ALL, _MODEL = ["race", "approved"], [*PROTECTED, "approved"], ["race", "sex", *CONTROLS]
ALL = {
    "count": Feature(count, by_hand.count, [*_ALL, "age"]),
    "rates": Feature(rates, by_hand.rates, _RACE),
    "rates, person": Feature(lambda data: rates(data, person="person"), by_hand.people, [*_RACE, "person"]),
    "strata": Feature(strata, by_hand.strata, [*_RACE, "region"]),
    "error rates": Feature(error_rates, by_hand.error_rates, [*_RACE, "qualified"]),
    "scores": Feature(scores, by_hand.scores, [*_RACE, "qualified", "score"]),
    "bootstrap": Feature(bootstrap, by_hand.bootstrap, _RACE),
    "ℓ∞": Feature(linf, by_hand.linf, _ALL),
    "MSD": Feature(msd, by_hand.msd, _ALL),
    "audit": Feature(audit, by_hand.audit, _ALL),
    "audit, HTML": Feature(lambda data: audit(data, html=True), by_hand.report, _ALL),
    "LL144": Feature(law144, by_hand.law144, ["sex", "race", "score"]),
    "causes": Feature(causes, by_hand.causes, [*_RACE, *FEATURES]),
    "alternatives": Feature(alternatives, by_hand.alternatives, ["sex", "score", "qualified", "approved"]),
    "reweighing": Feature(reweighing, by_hand.reweighing, [*_RACE, "sex"]),
    "sample": Feature(sample, by_hand.sample, ["id", "race", "score"]),
    "logistic": Feature(logistic, by_hand.logistic, [*_MODEL, "approved"]),
    "linear": Feature(linear, by_hand.linear, [*_MODEL, "apr"]),
    "pairs": Feature(pairs, by_hand.pairs, [*_MODEL, "approved", "id"]),
}
REGRESSIONS = ("logistic", "linear", "pairs")
