"""The change test on simulated nights of 2,000 rows: its false alarms, and how soon it notices a fall.

python -m benchmarks.changes [steady | screen | delays | canary] [RUNS]
"""

from __future__ import annotations

import bisect
import dataclasses
import itertools
import math
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtri, rel_entr
from scipy.stats import binom

import sparkfair as sf
from sparkfair.nightly.splitting import DAY
from sparkfair.nightly.watch.detection import LOOKS, SPANS, Change, Detector
from sparkfair.nightly.watch.panel import Panel, share
from sparkfair.nightly.watch.proposals import Proposals, spans_of
from sparkfair.nightly.watch.subjects import Subject, in_segments, shares_of

ROWS, ALPHA, BASELINE = 2000, 0.05, 91
RACES = {"A": 0.55, "B": 0.15, "C": 0.18, "D": 0.06, "E": 0.06}
CELLS = pd.DataFrame(itertools.product(RACES, "FM", range(20, 70, 5)), columns=["race", "sex", "age"])
MIX = CELLS.race.map(RACES).to_numpy() / 20
GROUP, SUBGROUP = (CELLS.race == "B").to_numpy(), ((CELLS.race == "D") & (CELLS.sex == "F")).to_numpy()
GAPS = 0.55 * np.where(GROUP, 0.6, 1) * np.where(CELLS.sex == "F", 0.85, 1) * (0.8 + CELLS.age.to_numpy() / 200)
FALLS = {"a 15% group, to 0.67": (GROUP, 0.67), "a 3% subgroup, to 0.43": (SUBGROUP, 0.43)}
CANARY, BEGAN = 0.05, BASELINE + 30
_MARGIN = 0.6
_GRID = 0.02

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
    return day >= BEGAN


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


def panel_of(worlds: dict[str, World], days: int, seed: int) -> Panel:
    """Each world is that of one model."""
    shape, rng, parts = (days, len(CELLS)), np.random.default_rng(seed), []
    cells = CELLS.iloc[np.tile(np.arange(len(CELLS)), days)].astype({"race": "category", "sex": "category"})
    for model, world in worlds.items():
        people, rates = (np.broadcast_to(each, shape) for each in world(np.arange(days)[:, None], rng))
        n, day = rng.poisson(people), np.repeat(np.arange(days), len(CELLS))
        parts.append(cells.assign(n=n.ravel(), ok=rng.binomial(n, rates).ravel(), model=model, **{DAY: day}))
    options = {"strata": [DAY, "model"], "categorical": DAY, "frequency": "n", "selected": "ok"}
    return Panel.of(sf.count(pd.concat(parts), protected=list(CELLS), **options), 0, BASELINE)


def part_of(world: World, share: float, launched: int = 0) -> World:
    def part(day: np.ndarray, rng: np.random.Generator) -> Days:
        people, rates = world(day, rng)
        return people * share * (day >= launched), rates

    return part


def falling(victims: np.ndarray, ratio: float, rate: float | np.ndarray) -> World:
    return lambda day, rng: (ROWS * MIX, rate * np.where(victims & _later(day), ratio, 1))


def subjects_of(year: Panel) -> list[tuple[Subject, float]]:
    """All together and each model, each with its `alpha`."""
    subjects = [Subject(None, year), *in_segments(year, ["model"], 0)]
    return [(subject, ALPHA * part) for subject, part in zip(subjects, shares_of(subjects), strict=True)]


def night(year: Panel, last: int, alpha: float = ALPHA) -> list[Change]:
    """What a run that has seen the days up to the index `last` reports."""
    seen = slice(np.searchsorted(year.day, last + 1))
    own = {"day": year.day[seen], "cell": year.cell[seen], "sums": year.sums[:, seen]}
    panel = dataclasses.replace(year, days=year.days[: last + 1], **own)
    detector = Detector(panel, Proposals(panel, None, math.inf), alpha, 30)
    detector.run([], [])
    return detector.open


def suspects(year: Panel, alpha: float = ALPHA) -> list[int]:
    """The nights on which a plain test of some rule comes near its threshold. Only those are worth the real test.

    It is the laxer of the z test and the likelihood ratio, with no allowance for variation between days.
    """
    choices, baseline = [{}], year.baseline[1]
    for axis in year.axes:
        conditions = [{axis.name: (axis.code_of >= low) & (axis.code_of < end)} for low, end in spans_of(axis).T]
        choices = [choice | condition for choice in choices for condition in [{}, *conditions]]
    rules = np.array([year.inside(choice) for choice in choices[1:]], float).T
    shares = np.exp([*map(Proposals(year, None, 0).log_share, choices[1:])]) * alpha / LOOKS
    entries, shape = year.day * year.size + year.cell, (len(year.days), year.size)
    n, selected = (np.bincount(entries, each, math.prod(shape)).reshape(shape) for each in year.sums[1:3])
    rates = np.clip(year.rates + year.shifts[0][:, None] * year.slopes[0], 0, 1)
    daily = selected - n * rates, n * rates * (1 - rates), n, n * rates
    before = [each[:baseline].sum(axis=0) for each in daily]
    running = [np.vstack([np.zeros(year.size), each[baseline:].cumsum(axis=0)]) for each in daily]
    ends, near = np.arange(1, len(running[0])), set()
    for days in SPANS:
        starts = np.maximum(ends - days, 0)
        level = sum(part * (np.maximum(ends - other, 0) == starts) for other, part in SPANS.items())
        gained, spread, people, expected = (each[ends] - each[starts] for each in running)
        gained, spread = (gained * before[1] - before[0] * spread, spread * before[1]) / (spread + before[1] + 1e-9)
        part = spread @ rules / spread.sum(axis=1, keepdims=True)
        lost = part * gained.sum(axis=1, keepdims=True) - gained @ rules
        z = lost / np.sqrt(spread @ rules * np.maximum(1 - part, 0) + 1e-9)
        at, rule = low = np.nonzero(z > 2.5)
        size = (people @ rules)[low]
        rate = np.clip(share((expected @ rules)[low], size), 1e-9, 1 - 1e-9)
        seen = np.clip(rate - z[low] * np.sqrt(share(rate * (1 - rate), size)), 0, 1)
        root = np.sqrt(2 * size * (rel_entr(seen, rate) + rel_entr(1 - seen, 1 - rate)))
        near.update(at[np.maximum(z[low], root) + _MARGIN > -ndtri(level[at] * shares[rule])].tolist())
    return sorted(baseline + at for at in near)


def raises_a_change(worlds: dict[str, World], seed: int) -> bool:
    subjects = subjects_of(panel_of(worlds, BASELINE + LOOKS, seed))
    return any(night(own.panel, last, alpha) for own, alpha in subjects for last in suspects(own.panel, alpha))


def alarms_and_hidden(world: World, nights: int, seed: int, alpha: float = ALPHA) -> tuple[int, int]:
    """The nights from `BEGAN` on which the real test finds a change, and those of them that are no `suspects`."""
    year = panel_of({"": world}, BEGAN + nights, seed)
    alarms = {last for last in range(BEGAN, BEGAN + nights) if night(year, last, alpha)}
    return len(alarms), len(alarms.difference(suspects(year, alpha)))


def nights_to_notice(worlds: dict[str, World], seed: int, most: int = 10) -> float:
    """Until a change is found in the last of the models. Infinity if it takes over `most`."""
    subjects = subjects_of(panel_of(worlds, BEGAN + most, seed))
    own, alpha = next((each for each in subjects if each[0].segment == f"model = {[*worlds][-1]}"), subjects[0])
    began = int(np.searchsorted(own.panel.days, BEGAN))
    return next((nights for nights in range(1, most + 1) if night(own.panel, began + nights - 1, alpha)), math.inf)


def oracle(people: int, rate: float, ratio: float, alpha: float, nights: int) -> np.ndarray:
    """The chance that a CUSUM notices a fall by each night, if it is told the group and its rate before and after.

    Its limit is the lowest that keeps to `alpha` in a steady year. Nothing is simulated: the sum is a Markov chain.
    """
    selected = np.arange(people + 1)
    steady, fallen = (binom.logpmf(selected, people, each) for each in (rate, rate * ratio))
    steps = np.rint((fallen - steady) / _GRID).astype(int)

    def alarmed(limit: int, log_chances: np.ndarray, nights: int) -> np.ndarray:
        targets, state, totals = np.maximum(np.arange(limit)[:, None] + steps, 0), np.eye(1, limit)[0], []
        for _ in range(nights):
            state = np.bincount(targets.ravel(), np.outer(state, np.exp(log_chances)).ravel(), limit)[:limit]
            totals.append(1 - state.sum())
        return np.array(totals)

    limits = range(1, round(math.log(LOOKS / alpha) / _GRID))
    limit = limits[bisect.bisect_left(limits, True, key=lambda each: alarmed(each, steady, LOOKS)[-1] <= alpha)]
    return alarmed(limit, fallen, nights)


def steady(years: int = 100) -> None:
    print(f"| steady year | years of {years} with a change |\n|---|---|")
    for name, worlds in YEARS.items():
        print(f"| {name} | {sum(raises_a_change(worlds, seed) for seed in range(years))} |", flush=True)


def screen(runs: int = 20) -> None:
    """The screen could hide only an alarm that barely passes, so these worlds have many such."""
    print("| world | nights with an alarm | of those, not screened in |\n|---|---|---|")
    few = SUBGROUP & (CELLS.age.to_numpy() < 45)
    cases = {
        "the weekly cycle, with alpha 1,000 times as large": (_weekly, 1000 * ALPHA),
        "15% fall to 0.8, with standing gaps": (falling(GROUP, 0.8, GAPS), ALPHA),
        "1.5% fall to 0.1 of a rate of 10%": (falling(few, 0.1, 0.1), ALPHA),
        "1.5% fall to 0.2 of a rate of 30%": (falling(few, 0.2, 0.3), ALPHA),
        "3% fall to 0.9 of a rate of 95%": (falling(SUBGROUP, 0.9, 0.95), ALPHA),
    }
    for name, (world, alpha) in cases.items():
        alarms, hidden = np.sum([alarms_and_hidden(world, 14, seed, alpha) for seed in range(runs)], axis=0)
        print(f"| {name} | {alarms} | {hidden} |", flush=True)


def delays(runs: int = 400) -> None:
    print("| fall | everyone's rate | test | noticed by night 1, 2, 3, 4, 5 |\n|---|---|---|---|")
    for (name, (victims, ratio)), rate in itertools.product(FALLS.items(), (0.3, 0.5)):
        world = falling(victims, ratio, rate)
        nights = np.array([nights_to_notice({"": world}, seed, 5) for seed in range(runs)])
        rules = Proposals(panel_of({"": world}, BEGAN, 0), None, 0)
        part = math.exp(rules.log_share(["race"] if victims is GROUP else ["race", "sex"]))
        told = partial(oracle, round(ROWS * MIX @ victims), rate, ratio, nights=5)
        chances = {
            "the change test": (nights[:, None] <= np.arange(1, 6)).mean(axis=0),
            "an oracle": told(ALPHA),
            "an oracle with that rule's share of alpha": told(ALPHA * part),
        }
        for test, by_night in chances.items():
            print(f"| {name} | {rate:.0%} | {test} | {', '.join(f'{each:.0%}' for each in by_night)} |", flush=True)


def canary(runs: int = 40) -> None:
    print("| in a canary with 5% of the rows | median nights until it is named | 90th percentile |\n|---|---|---|")
    stable = part_of(STEADY["one rate for all"], 1 - CANARY)
    for name, launched in (("women fall to 0.67", 0), ("it is new, and has women at 0.67", BEGAN)):
        worlds = {
            "stable": stable,
            "canary": part_of(falling((CELLS.sex == "F").to_numpy(), 0.67, 0.5), CANARY, launched),
        }
        nights = [nights_to_notice(worlds, seed, 40) for seed in range(runs)]
        median, late = np.quantile(nights, [0.5, 0.9], method="higher")
        print(f"| {name} | {median:.0f} | {late:.0f} |", flush=True)


YEARS = {name: {"": world} for name, world in STEADY.items()} | {
    "the weekly cycle, a canary and a new model": {
        "stable": part_of(_weekly, 1 - 2 * CANARY),
        "canary": part_of(_weekly, CANARY),
        "new": part_of(_weekly, CANARY, BEGAN),
    }
}

if __name__ == "__main__":
    for simulate in (steady, screen, delays, canary):
        if sys.argv[1:2] in ([], [simulate.__name__]):
            simulate(*map(int, sys.argv[2:]))
