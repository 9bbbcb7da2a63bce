import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats.contingency import association

import sparkfair as sf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:sparkfair")

LENDING = {"protected": "sex", "outcome": "approved", "favorable": 1}
FEATURES = ["noise", "hobby", "income", "joined", "zip", "odd `name`"]


@pytest.fixture(scope="module")
def loans():
    """`income` causes the gap, `hobby` is a close proxy that the decision ignores, and the rest is noise."""
    random, rows = np.random.default_rng(3), 8_000
    female = random.random(rows) < 0.5
    income = np.exp(random.normal(10.5 - 0.3 * female, 0.5))
    return pd.DataFrame(
        {
            "sex": np.where(female, "F", "M"),
            "age": random.integers(18, 80, rows),
            "income": income,
            "hobby": np.where(female ^ (random.random(rows) < 0.1), "knitting", "darts"),
            "noise": np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
            "joined": 1.7e9 + np.log(income) * 1e3,
            "zip": random.integers(10_000, 11_500, rows),
            "odd `name`": random.choice(["1.5", "2", "n/a", "007", None], rows),
            "approved": (income * np.exp(random.normal(0, 0.2, rows)) > 32_000).astype(int),
            "repaid": (random.random(rows) < 0.6 - 0.05 * female).astype(int),
            "copies": random.integers(0, 3, rows),
        }
    )


def test_the_cause_and_the_proxy_are_told_apart(loans):
    result = sf.root_causes(loans, features=FEATURES, categorical="zip", label="repaid", **LENDING)
    causes, rates = result["sex"], loans.groupby("sex")[["approved", "repaid"]].mean().diff(-1).iloc[0]
    assert (causes.disadvantaged, causes.reference, causes.verdict) == ("F", "M", "INVESTIGATE")
    assert (causes.gap, causes.label_gap, causes.label_gap + causes.model_gap) == pytest.approx(
        (*rates, rates.approved)
    )
    rows = causes.features.set_index("feature")
    assert set(rows.index[:2]) == {"income", "joined"} and causes.proxies["feature"][0] == "hobby"
    assert list(rows["explained_share"]) == pytest.approx([1, 1, 0, 0, 0, 0], abs=0.12)
    assert (rows.loc[["noise", "zip"], "proxy"] < 0.08).all()
    assert "income" in str(result) and json.dumps(result.to_dict(), allow_nan=False)


def test_figures_agree_with_least_squares_and_cramers_v(loans):
    causes = sf.root_causes(loans, features="hobby", **LENDING)["sex"]
    held_equal = -smf.ols("approved ~ sex + hobby", loans).fit().params["sex[T.M]"]
    assert causes.features["explained"][0] == pytest.approx(causes.gap - held_equal)
    assert causes.features["proxy"][0] == pytest.approx(association(pd.crosstab(loans.sex, loans.hobby)), abs=1e-3)


def test_a_copy_of_the_attribute_heads_the_list_without_a_made_up_share(loans):
    table = loans.assign(title=loans["sex"].map({"F": "Ms", "M": "Mr"}), same=1, empty=None)
    rows = sf.root_causes(table, features=["same", "income", "title", "empty"], **LENDING)["sex"].features
    assert (rows["feature"][0], rows["proxy"][0]) == ("title", pytest.approx(1)) and "separates" in rows["reason"][0]
    assert list(rows["explained"][2:]) == pytest.approx([0, 0]) and list(rows["proxy"][2:]) == [0, 0]


def test_frequencies_equal_repeated_rows(loans):
    counted = sf.root_causes(loans, features=FEATURES, frequency="copies", **LENDING)
    repeated = sf.root_causes(loans.loc[loans.index.repeat(loans["copies"])], features=FEATURES, **LENDING)
    pd.testing.assert_frame_equal(counted["sex"].features, repeated["sex"].features)


def test_spark_gives_the_same_figures(spark, loans):
    options = {"protected": ["sex", "age"], "score": "income", "cutoff": 30_000, "favorable": "high"}
    frame = spark.createDataFrame(loans).repartition(3)
    ours, theirs = (sf.root_causes(data, features=FEATURES, categorical="zip", **options) for data in (frame, loans))
    for name in ("sex", "age"):
        pd.testing.assert_frame_equal(ours[name].by_group, theirs[name].by_group)


def test_counts_at_hand_must_be_those_of_the_rows(loans):
    counts = sf.count(loans, **LENDING)
    assert sf.root_causes(loans, features="income", counts=counts)["sex"].features["explained_share"][0] > 0.9
    with pytest.raises(sf.DataError, match="changed between two scans"):
        sf.root_causes(loans[100:], features="income", counts=counts)


def test_weights_count(loans):
    sample = loans.assign(weight=1 + 3 * loans["approved"])
    gaps = [
        sf.root_causes(t, features="hobby", weight="weight", **LENDING)["sex"].by_group
        for t in (sample, sample.assign(weight=1))
    ]
    repeated = sf.root_causes(sample, features="hobby", frequency="weight", **LENDING)["sex"].by_group
    assert gaps[0]["explained"][0] == pytest.approx(repeated["explained"][0]) != gaps[1]["explained"][0]


def test_features_must_be_other_columns(loans):
    with pytest.raises(sf.OptionError, match="drop 'sex'"):
        sf.root_causes(loans, features=["sex", "income"], **LENDING)
    with pytest.raises(sf.DataError, match="Did you mean 'income'"):
        sf.root_causes(loans, features=["incom"], **LENDING)


def test_a_persons_repeated_rows_do_not_make_a_proxy():
    rng = np.random.default_rng(0)
    once = pd.DataFrame({"id": range(200), "sex": rng.choice(list("FM"), 200), "hired": rng.integers(2, size=200)})
    once["branch"] = rng.choice(list("abcdefghijklmnopqrst"), 200)
    options = {"protected": "sex", "outcome": "hired", "favorable": 1, "features": "branch"}
    alone, by_person, by_row = (
        sf.root_causes(rows, **options, person=person)["sex"].features.proxy[0]
        for rows, person in ((once, None), (pd.concat([once] * 30), "id"), (pd.concat([once] * 30), None))
    )
    assert by_person == pytest.approx(alone, abs=0.01) and by_row > alone + 0.1
