import datetime
import decimal

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.engines.opening import dataset_of
from sparkfair.mitigation import Reweighing
from sparkfair.mitigation.membership import FittedGroups

UNSEEN = "unseen"
# Spark type, values at fit time, options, and each later value with its group.
CASES = {
    "spellings": (
        "string",
        ["Straße", "Café", "it's ${x}", "1", "?", "ΟΔΟΣ"],
        {"missing": ["?", "n/a"]},
        {
            " STRASSE\t": "Straße",
            "cafe\u0301\u00a0": "Café",
            "IT'S ${X}": "it's ${x}",
            "1.0": "1",
            "TRUE": "1",
            "οδοσ": "ΟΔΟΣ",
            "01": UNSEEN,
            "N/A": "(missing)",
            "": "(missing)",
            "NaN": "(missing)",
            None: "(missing)",
            "other": UNSEEN,
        },
    ),
    "recode": (
        "int",
        [1, 3],
        {"recode": {"x": {1: "White", 2: "Other", 3: "Other", 4: "Rare"}}},
        {1: "White", 2: "Other", 4: UNSEEN, 5: UNSEEN, None: UNSEEN},
    ),
    "edges": (
        "double",
        [20.5, 70.0, -1.0],
        {"bins": {"x": [40, 62]}, "missing": [-1]},
        {
            -5.0: "under 40",
            39.99: "under 40",
            40.0: UNSEEN,
            62.0: "62 and over",
            -1.0: "(missing)",
            np.nan: "(missing)",
        },
    ),
    "quantiles of text": (
        "string",
        ["10", "20", "30", "40"],
        {"bins": {"x": 2}},
        {"5": "10–20", " 29.5": "10–20", "30": "30–40", "99": "30–40", "old": UNSEEN, None: UNSEEN},
    ),
    "codes as doubles": ("double", [1, 2], {}, {1.0: "1", 2.0: "2", 2.5: UNSEEN, np.nan: UNSEEN}),
    "booleans": ("boolean", [0, 1], {}, {True: "1", False: "0"}),
    "decimals": ("decimal(5,2)", [1.5, 2.0], {"categorical": ["x"]}, {decimal.Decimal("1.50"): "1.5"}),
    "dates": ("date", ["2020-01-02", "x"], {}, {datetime.date(2020, 1, 2): "2020-01-02"}),
}


def names(membership, data):
    table = dataset_of(data)
    found = table.added({"group": membership.assign(table)})
    found = found if isinstance(found, pd.DataFrame) else found.select("group").toPandas()
    return np.array([*membership.to_pandas().agg(" / ".join, axis=1), UNSEEN])[found["group"]].tolist()


def membership_of(rows, by, **options):
    counts = sf.count(rows.assign(y=1), protected=by, outcome="y", favorable=1, **options)
    return FittedGroups.of(counts.groups(by), counts.spec)


@pytest.mark.parametrize("case", CASES)
def test_values_unseen_at_fit_time_mean_what_they_mean_to_count(spark, case):
    kind, seen, options, later = CASES[case]
    membership = membership_of(pd.DataFrame({"x": seen}), ["x"], **options)
    assert names(membership, pd.DataFrame({"x": pd.Series(list(later), dtype=object)})) == list(later.values())
    assert names(membership, spark.createDataFrame([(x,) for x in later], f"x {kind}")) == list(later.values())


def test_groups_have_the_sizes_that_count_gives(spark):
    random = np.random.default_rng(0)
    rows = pd.DataFrame({"a.`b": random.lognormal(size=3000), **{c: random.integers(0, 30, 3000) for c in "pqrs"}})
    by = list(rows)  # too many combinations for a dense table
    membership = membership_of(rows, by)
    expected = sf.count(rows.assign(y=1), protected=by, outcome="y", favorable=1).to_pandas()
    expected = dict(zip(expected[by].agg(" / ".join, axis=1), expected["n"], strict=True))
    for data in (rows, spark.createDataFrame(rows)):
        assert pd.Series(names(membership, data)).value_counts().to_dict() == expected


def test_unseen_groups_are_neutral_listed_and_can_be_refused(spark, rows):
    seen = rows[(rows.sex == "M") | (rows.race != "c")]
    options = {"protected": ["sex", "race"], "outcome": "good", "favorable": 1}
    model, later = Reweighing(**options).fit(seen), rows.head(200)
    new = (later.sex == "F") & (later.race == "c")
    assert ((model.transform(later)["weight"] == 1) == new).all()
    assert "any other group has the factor 1" in str(model)
    strict = Reweighing(**options, unseen="error").fit(seen)
    for data in (later, spark.createDataFrame(later)):
        assert model.unseen(data).values.tolist() == [["F", "c", new.sum()]]
        with pytest.raises(Exception, match="did not see at fit time"):
            strict.transform(data).collect()
