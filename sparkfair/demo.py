"""A made-up lending table on which to try every analysis."""

from __future__ import annotations

from statistics import NormalDist

import numpy as np
import pandas as pd

from sparkfair.errors import OptionError

_RACES = {"White": 0.45, "Black": 0.2, "Hispanic": 0.2, "Asian": 0.15}
_APPROVAL_RATE = 0.6
_PENALTY = 0.45
_MARKUP = 0.6
CONTROLS = ("income", "debt_ratio", "credit_years")


def lending(rows: int = 100_000, seed: int = 0) -> pd.DataFrame:
    """Loan applications that are fair by race, by sex and by age, and unfair to Black women of 50 and over.

    | columns | meaning |
    |---|---|
    | `id` | a key |
    | `race`, `sex`, `age` | protected attributes |
    | `region` | a stratum |
    | `income`, `debt_ratio`, `credit_years` | features that measure merit: the `CONTROLS` |
    | `branch_rating` | a feature that measures none, and carries the bias |
    | `score` | the model's output, from 0 to 1 |
    | `approved` | the decision: 1 if `score` >= 0.5 |
    | `repaid` | the label, which depends on merit alone |
    | `apr` | the price quoted, in percent. It depends on merit, and is 0.6 higher for Hispanic applicants |

    >>> lending(rows=1000).shape
    (1000, 13)
    """
    if rows < 1 or seed < 0:
        raise OptionError(f"The demo needs at least one row and a seed of 0 or more, not {rows} and {seed}.")
    random = np.random.default_rng(seed)
    race = random.choice(len(_RACES), rows, p=list(_RACES.values()))
    female = random.integers(0, 2, rows)
    age = random.integers(20, 70, rows)
    income, debt, history, whim, luck = random.standard_normal((5, rows))

    # The variances of merit and whim sum to 1, so a shift by a normal quantile gives exactly that rate.
    merit = 0.6 * income - 0.5 * debt + 0.5 * history
    rating = _shifts()[(race == 1).astype(int), female, (age >= 50).astype(int)] + np.sqrt(0.14) * whim
    score = np.round(1 / (1 + np.exp(-1.7 * (merit + rating))), 4)
    return pd.DataFrame(
        {
            "id": np.arange(rows),
            "race": np.array(list(_RACES), object)[race],
            "sex": np.array(["Male", "Female"], object)[female],
            "age": age,
            "region": np.array(["North", "East", "South", "West"], object)[random.integers(0, 4, rows)],
            "income": np.round(58_000 * np.exp(0.3 * income), -2),
            "debt_ratio": np.round(np.clip(0.35 + 0.1 * debt, 0, 1), 3),
            "credit_years": np.round(np.maximum(12 + 3.5 * history, 0), 1),
            "branch_rating": np.round(50 + 10 * rating, 1),
            "score": score,
            "approved": (score >= 0.5).astype(np.int64),
            "repaid": (merit + 0.5 * luck > -0.27).astype(np.int64),
            "apr": np.round(9 - 1.2 * merit + _MARKUP * (race == 2) + 0.5 * random.standard_normal(rows), 2),
        }
    )


def _shifts() -> np.ndarray:
    """The score's shift, indexed by (Black, female, 50 and over).

    Taking the main effects out of the penalty leaves every margin at the same approval rate.
    """
    shares = np.array([_RACES["Black"], 0.5, 0.4])
    traits = np.moveaxis(np.indices((2, 2, 2)), 0, -1)
    interaction = traits.prod(axis=-1) - shares.prod() * (1 + (traits / shares - 1).sum(axis=-1))
    return np.vectorize(NormalDist().inv_cdf)(_APPROVAL_RATE - _PENALTY * interaction)
