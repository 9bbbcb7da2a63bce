"""Write the made-up data of a guide under out/, as in: python examples/make_data.py hiring"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from sparkfair.demo import CONTROLS, lending

OUT = Path("out")


def pick(random: np.random.Generator, rows: int, shares: dict[str, float]) -> np.ndarray:
    return random.choice(list(shares), rows, p=list(shares.values()))


def loans(random: np.random.Generator) -> Path:
    """Black women of 50 and over are denied more often, and Hispanic borrowers pay 0.6 points more."""
    rows = lending(40_000)
    rows["action"] = np.where(rows["approved"] == 1, "approved", "denied")
    rows.loc[random.random(len(rows)) < 0.05, "action"] = "withdrawn"
    rows.loc[random.random(len(rows)) < 0.03, "race"] = "Not provided"
    rows["apr"] = rows["apr"].where(rows["action"] == "approved")
    rows[["id", "race", "sex", "age", "region", *CONTROLS, "action", "apr"]].to_csv(OUT / "loans.csv", index=False)
    return OUT / "loans.csv"


def applicants(random: np.random.Generator) -> Path:
    """A screening tool scores Black applicants lower, and the interviews are fair. Some people apply twice."""
    people, rows = 5_000, 6_000
    races = {
        "White": 0.46,
        "Hispanic or Latino": 0.2,
        "Black or African American": 0.17,
        "Asian": 0.1,
        "Two or More Races": 0.015,
        "Declined to state": 0.055,
    }
    who = np.concatenate([np.arange(people), random.choice(people, rows - people, replace=False)])
    race = pick(random, people, races)[who]
    sex = pick(random, people, {"Female": 0.48, "Male": 0.49, "Declined to state": 0.03})[who]
    skill = random.standard_normal(people)[who]
    score = np.round(60 + 11 * skill + random.normal(0, 4, rows) - 5 * (race == "Black or African American"), 1)
    advanced = score >= 60
    table = {
        "applicant_id": who + 1,
        "job": pick(random, rows, {"Analyst": 0.3, "Engineer": 0.3, "Support": 0.4}),
        "sex": sex,
        "race": race,
        "score": score,
        "screen": np.where(advanced, "advanced", "rejected"),
        "hired": np.where(advanced & (random.random(rows) < 0.4), "yes", "no"),
    }
    pd.DataFrame(table).to_csv(OUT / "applicants.csv", index=False)
    return OUT / "applicants.csv"


def payroll(random: np.random.Generator) -> Path:
    """Women are rarer in the higher grades, and are paid 7% less within a grade."""
    rows = 2_000
    sex = pick(random, rows, {"Female": 0.48, "Male": 0.52})
    grade = random.binomial(3, np.where(sex == "Female", 0.36, 0.44))
    job = pick(random, rows, {"Engineering": 0.35, "Operations": 0.4, "Sales": 0.25})
    tenure = np.round(random.gamma(2, 3, rows), 1)
    worth = 0.18 * grade + 0.2 * (job == "Engineering") + 0.008 * tenure + random.normal(0, 0.08, rows)
    basic = np.round(42_000 * np.exp(worth) * np.where(sex == "Female", 0.93, 1), -1)
    bonus = np.round(basic * random.uniform(0.02, 0.12, rows) * (random.random(rows) < 0.6), -1)
    table = {
        "employee_id": np.arange(rows) + 1,
        "sex": sex,
        "race": pick(random, rows, {"White": 0.55, "Black": 0.15, "Hispanic": 0.15, "Asian": 0.15}),
        "job": job,
        "grade": np.array(["Junior", "Mid", "Senior", "Lead"])[grade],
        "tenure": tenure,
        "pay": (basic + bonus).astype(int),
        "bonus": bonus.astype(int),
    }
    pd.DataFrame(table).to_csv(OUT / "payroll.csv", index=False)
    return OUT / "payroll.csv"


def lake(random: np.random.Generator) -> Path:
    """Fair decisions from 1 January to 14 February 2025, but that from 13 February Hispanic applicants fare worse."""
    for day in pd.date_range("2025-01-01", "2025-02-14").strftime("%Y-%m-%d"):
        rows = lending(2_000, seed=int(random.integers(2**31)))[["race", "sex", "age"]]
        harmed = (rows["race"] == "Hispanic") & (day >= "2025-02-13")
        approved = random.random(len(rows)) < np.where(harmed, 0.35, 0.6)
        folder = OUT / "lake" / f"decided_on={day}"
        folder.mkdir(parents=True, exist_ok=True)
        rows.assign(decision=np.where(approved, "approved", "denied")).to_parquet(folder / "part-0.parquet")
    return OUT / "lake"


def scored(random: np.random.Generator) -> Path:
    """The model in use leans on a biased feature, `branch_rating`. The challenger does without it."""
    rows = lending(40_000).drop(columns="apr")
    merit = 2 * np.log(rows["income"] / 58_000) - 5 * (rows["debt_ratio"] - 0.35) + (rows["credit_years"] - 12) / 7
    rows["challenger"] = np.round(1 / (1 + np.exp(-1.7 * (merit + 0.25 + random.normal(0, 0.3, len(rows))))), 4)
    rows.to_parquet(OUT / "scored.parquet")
    return OUT / "scored.parquet"


GUIDES = {"lending": loans, "hiring": applicants, "pay": payroll, "nightly": lake, "models": scored}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("guide", choices=GUIDES)
    write = GUIDES[parser.parse_args().guide]
    OUT.mkdir(exist_ok=True)
    print(f"Wrote {write(np.random.default_rng(1))}. {write.__doc__}")
