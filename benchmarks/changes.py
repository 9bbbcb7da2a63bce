"""The change test on simulated nights of 2,000 rows: its false alarms, and how soon it notices a fall.

python -m benchmarks.changes [YEARS]
"""

from __future__ import annotations

import dataclasses
import itertools
import math
import sys
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri

import sparkfair as sf
from sparkfair.nightly.splitting import DAY
from sparkfair.nightly.watch.detection import LOOKS, SPANS, Change, Detector
from sparkfair.nightly.watch.panel import Panel
from sparkfair.nightly.watch.proposals import Proposals, spans_of

ROWS, ALPHA, BASELINE = 2000, 0.05, 91
RACES = {"A": 0.55, "B": 0.15, "C": 0.18, "D": 0.06, "E": 0.06}
CELLS = pd.DataFrame(itertools.product(RACES, "FM", range(20, 70, 5)), columns=["race", "sex", "age"])
MIX = CELLS.race.map(RACES).to_numpy() / 20
GROUP, SUBGROUP = (CELLS.race == "B").to_numpy(), ((CELLS.race == "D") & (CELLS.sex == "F")).to_numpy()
GAPS = 0.55 * np.where(GROUP, 0.6, 1) * np.where(CELLS.sex == "F", 0.85, 1) * (0.8 + CELLS.age.to_numpy() / 200)
_MARGIN = 0.8

Days = tuple[np.ndarray, np.ndarray]
"""The expected people and the rate of each day and cell."""
World = Callable[[np.ndarray, np.random.Generator], Days]


def _weekly(day: np.ndarray, rng: np.random.Generator) -> Days:
    weekend = day % 7 >= 5
    people = ROWS * MIX * np.where(weekend, 0.4 * (2.5 - CELLS.age.to_numpy() / 30), 1.24)
    return people, expit(logit(GAPS) - 0.4 * weekend)


def _wobbling(day: np.ndarray, rng: np.random.Generator) -> Days:
    """Everyone's odds vary from day to day, and so do each race's and each sex's, by about the binomial noise."""
    wobble = rng.normal(0, 0.2, day.shape)
    for name, spread in (("race", 0.12), ("sex", 0.07)):
        codes, levels = pd.factorize(CELLS[name])
        wobble = wobble + rng.normal(0, spread, (len(day), len(levels)))[:, codes]
    people, rates = _weekly(day, rng)
    return people, expit(logit(rates) + wobble)


def _later(day: np.ndarray) -> np.ndarray:
    return day >= BASELINE + 30


STEADY: dict[str, World] = {
    "one rate for all": lambda day, rng: (ROWS * MIX, np.array(0.5)),
    "a rate of 95%": lambda day, rng: (ROWS * MIX, np.array(0.95)),
    "standing gaps": lambda day, rng: (ROWS * MIX, GAPS),
    "and a weekly cycle in volume, mix and rate": _weekly,
    "and daily variation in each group": _wobbling,
    "everyone's rate falls by 40%": lambda day, rng: (ROWS * MIX, GAPS * np.where(_later(day), 0.6, 1)),
    "everyone's odds double": lambda day, rng: (ROWS * MIX, expit(logit(GAPS) + 0.7 * _later(day))),
    "the group with the gap triples": lambda day, rng: (ROWS * MIX * (1 + 2 * GROUP * _later(day)), GAPS),
    "the gap closes": lambda day, rng: (ROWS * MIX, GAPS / np.where(GROUP & _later(day), 0.6, 1)),
}


def panel_of(world: World, days: int, baseline: int, rng: np.random.Generator) -> Panel:
    shape = (days, len(CELLS))
    people, rates = (np.broadcast_to(each, shape) for each in world(np.arange(days)[:, None], rng))
    n = rng.poisson(people)
    table = CELLS.iloc[np.tile(np.arange(len(CELLS)), days)].astype({"race": "category", "sex": "category"})
    table = table.assign(n=n.ravel(), ok=rng.binomial(n, rates).ravel(), **{DAY: np.repeat(np.arange(days), shape[1])})
    counts = sf.count(table, protected=list(CELLS), strata=DAY, categorical=DAY, frequency="n", selected="ok")
    return Panel.of(counts, 0, baseline)


def night(year: Panel, last: int) -> list[Change]:
    """What a run that has seen the days up to `last` reports."""
    seen = slice(np.searchsorted(year.day, last + 1))
    own = {"day": year.day[seen], "cell": year.cell[seen], "sums": year.sums[:, seen]}
    panel = dataclasses.replace(year, days=year.days[: last + 1], **own)
    detector = Detector(panel, Proposals(panel, None, math.inf), ALPHA, 30)
    detector.run([], [])
    return detector.open


def suspects(year: Panel, baseline: int) -> Iterator[int]:
    """The nights on which a plain z test of some rule comes near its threshold. Only those are worth the real test."""
    choices = [{}]
    for axis in year.axes:
        conditions = [{axis.name: (axis.code_of >= low) & (axis.code_of < end)} for low, end in spans_of(axis).T]
        choices = [choice | condition for choice in choices for condition in [{}, *conditions]]
    rules = np.array([year.inside(choice) for choice in choices[1:]], float).T
    shares = np.exp([Proposals(year, None, 0).log_share(choice) for choice in choices[1:]]) * ALPHA / LOOKS
    n, selected = np.zeros((2, len(year.days), year.size))
    n[year.day, year.cell], selected[year.day, year.cell] = year.sums[1:3]
    rates = year.rates + year.shifts[0][:, None] * year.slopes[0]
    excess, variance = selected - n * rates, n * rates * (1 - rates)
    before = [each[:baseline].sum(axis=0) for each in (excess, variance)]
    running = [np.vstack([np.zeros(year.size), each[baseline:].cumsum(axis=0)]) for each in (excess, variance)]
    ends, near = np.arange(1, len(running[0])), False
    for days in SPANS:
        starts = np.maximum(ends - days, 0)
        level = sum(share * (np.maximum(ends - other, 0) == starts) for other, share in SPANS.items())
        gained, spread = (each[ends] - each[starts] for each in running)
        gained, spread = (gained * before[1] - before[0] * spread, spread * before[1]) / (spread + before[1] + 1e-9)
        part = spread @ rules / spread.sum(axis=1, keepdims=True)
        z = (gained @ rules - part * gained.sum(axis=1, keepdims=True)) / np.sqrt(spread @ rules * (1 - part) + 1e-9)
        near |= (z < ndtri(level[:, None] * shares) + _MARGIN).any(axis=1)
    return iter((baseline + np.flatnonzero(near)).tolist())


def raises_a_change(world: World, seed: int, baseline: int = BASELINE) -> bool:
    year = panel_of(world, baseline + LOOKS, baseline, np.random.default_rng(seed))
    return any(night(year, last) for last in suspects(year, baseline))


def nights_to_notice(victims: np.ndarray, ratio: float, rate: float, seed: int, baseline: int = BASELINE) -> float:
    """Infinity if it takes over ten."""
    began = baseline + 30

    def world(day: np.ndarray, rng: np.random.Generator) -> Days:
        return ROWS * MIX, rate * np.where(victims & (day >= began), ratio, 1)

    year = panel_of(world, began + 10, baseline, np.random.default_rng(seed))
    return next((last - began + 1 for last in range(began, began + 10) if night(year, last)), math.inf)


def main(years: int) -> None:
    print(f"| steady year | years of {years} with a change |\n|---|---|")
    for name, world in STEADY.items():
        print(f"| {name} | {sum(raises_a_change(world, seed) for seed in range(years))} |", flush=True)
    print("\n| fall | everyone's rate | baseline days | median nights | 90th percentile |\n|---|---|---|---|---|")
    falls = {"a 15% group, to 0.67": (GROUP, 0.67), "a 3% subgroup, to 0.43": (SUBGROUP, 0.43)}
    for (name, fall), rate, baseline in itertools.product(falls.items(), (0.3, 0.5, 0.7), (28, BASELINE)):
        nights = [nights_to_notice(*fall, rate, seed, baseline) for seed in range(years)]
        median, late = np.quantile(nights, [0.5, 0.9], method="higher")
        print(f"| {name} | {rate:.0%} | {baseline} | {median:.0f} | {late:.0f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100)
