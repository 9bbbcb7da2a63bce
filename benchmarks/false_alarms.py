"""How often fair data raises an alarm: in each family of tests, in the whole report and at each gate."""

import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pandas as pd

import sparkfair as sf

RACES = {"W": 0.6, "B": 0.15, "H": 0.15, "A": 0.08, "I": 0.01, "P": 0.01}
GATES = ("verdict", "verdict>=MONITOR", "verdict>=CAUTION", "impact_ratio<0.8", "msd", "msd>0.1", "linf")
GATES += ("linf_beyond_margin",)
THREE = {"protected": ["race", "sex", "age"]}


def people(random, rows, rate=0.3):
    return pd.DataFrame(
        {
            "race": random.choice(list(RACES), rows, p=list(RACES.values())),
            "sex": random.choice(["F", "M"], rows),
            "age": random.integers(18, 70, rows),
            "y": (random.random(rows) < rate).astype(int),
        }
    )


def billion(random):
    cells = pd.MultiIndex.from_product(
        [list(RACES), ["F", "M"], range(18, 70), (0, 1)], names=["race", "sex", "age", "y"]
    )
    table = cells.to_frame(index=False)
    chances = table.race.map(RACES) * np.where(table.y, 0.3, 0.7)
    return table.assign(n=random.multinomial(10**9, chances / chances.sum())), THREE | {"frequency": "n"}


def many_groups(random):
    table = people(random, 5_000).assign(country=random.zipf(1.5, 5_000).clip(max=60).astype(str))
    return table, {"protected": ["country", "sex"], "categorical": "country"}


def unknowns(random):
    table = people(random, 5_000)
    unknown = random.random(len(table)) < np.where(table.y, 0.05, 0.2)  # refused people say less about themselves
    return table.assign(race=table.race.mask(unknown)), {"protected": ["race", "sex"]}


def weights(random):
    return people(random, 2_000, 0.9).assign(w=random.lognormal(0, 1.5, 2_000)), THREE | {"weight": "w"}


def probabilities(random):
    table = pd.DataFrame(random.dirichlet([2, 0.15, 0.15, 0.03, 0.01], 500), columns=list("abcde"))
    table = table.join(people(random, 500, 0.9).drop(columns="race"))
    return table, {"protected": ["sex", "age"], "probabilities": {"race": {column: column for column in "abcde"}}}


def model(random):
    table, merit = people(random, 3_000), random.normal(size=3_000)
    score = (1 / (1 + np.exp(-merit - random.normal(0, 0.7, 3_000)))).round(2)
    table = table.assign(y=(score > 0.6) * 1, score=score, able=(merit > 0) * 1, job=random.integers(0, 5, 3_000))
    return table, {"protected": ["race", "sex"], "label": "able", "score": "score", "strata": "job"}


def repeats(random):
    """Three applications each, with one outcome."""
    table = people(random, 1_500).rename_axis("id").reset_index()
    return table.loc[table.index.repeat(3)], THREE | {"person": "id"}


def uneven_repeats(random):
    """A few people apply very often, those of one race fare more alike than others, and jobs differ."""
    table = people(random, 1_500).rename_axis("id").reset_index()
    table = table.assign(merit=random.normal(size=len(table)), alike=np.where(table.race == "B", 0.95, 0.4))
    table = table.loc[table.index.repeat(random.zipf(2.2, len(table)).clip(max=200))]
    job, luck = random.integers(0, 5, len(table)), random.normal(size=len(table))
    merit = table.merit * np.sqrt(table.alike) + luck * np.sqrt(1 - table.alike)
    return table.assign(job=job, y=(merit > 0.6 * job - 1) * 1), THREE | {"person": "id", "strata": "job"}


SHAPES = {
    "200 rows": lambda random: (people(random, 200), THREE),
    "5,000 rows": lambda random: (people(random, 5_000), THREE),
    "10⁹ rows": billion,
    "2% selected": lambda random: (people(random, 20_000, 0.02), THREE),
    "60 groups": many_groups,
    "unknown race": unknowns,
    "weights": weights,
    "probabilities": probabilities,
    "model": model,
    "3 rows each": repeats,
    "uneven repeats": uneven_repeats,
}


def families(report):
    """For each kind of family, whether each family of that kind raised an alarm."""
    analysis, selection, further, shared = report.analysis, [], defaultdict(bool), bool(report.subgroups.findings)
    tables = [(table.by, table.comparisons.standings, True) for table in analysis.impact]
    for errors in analysis.error_rates:
        rates = errors.true_positive_rate, errors.false_positive_rate
        tables += [(errors.by, rate.comparisons.standings, False) for rate in rates]
    for part in analysis.strata:
        tables += [(part.by, standings, False) for standings in (part.standings, part.within.standings)]
    tables += [(part.by, standings, False) for part in analysis.scores for standings in part.standings.values()]
    for by, standings, of_selection in tables:
        own = ~standings.pairing.small & (len(by) == 1)
        shared |= (standings.flagged & ~own).any()
        if of_selection and len(by) == 1:
            selection.append((standings.flagged & own).any())
        elif len(by) == 1:
            further[by] |= (standings.flagged & own).any()
    return {
        "an attribute's selection rates": selection,
        "an attribute's further tables": list(further.values()),
        "small groups, intersections and searches": [shared],
    }


def alarm_rates(shape, runs):
    seen = defaultdict(list)
    for seed in range(runs):
        table, options = SHAPES[shape](np.random.default_rng(seed))
        report = sf.audit(table, outcome="y", favorable=1, fail_on=GATES, **options)
        for name, alarms in families(report).items():
            seen[name] += alarms
        seen["the whole report"].append(any(finding["severity"] != "NOTE" for finding in report.findings))
        for name, gate in zip(GATES, report.to_dict()["gates"], strict=True):
            seen[f"`{name}`"].append(gate["status"] != "passed")
    return {name: np.mean(alarms) if alarms else np.nan for name, alarms in seen.items()}


def main(runs=400):
    with ProcessPoolExecutor() as pool:
        table = pd.DataFrame(dict(zip(SHAPES, pool.map(alarm_rates, SHAPES, [runs] * len(SHAPES)), strict=True)))
    print(f"| % of {runs} fair runs | {' | '.join(SHAPES)} |\n|---{'|--:' * len(SHAPES)}|")
    for name, rates in table.iterrows():
        print(f"| {name} | {' | '.join('' if np.isnan(rate) else f'{100 * rate:.1f}' for rate in rates)} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
