import numpy as np
import pandas as pd
import pytest
from chispa import assert_df_equality

import sparkfair as sf
from sparkfair.mitigation import Resampling, Reweighing

BY = ["sex", "race"]
OPTIONS = {"protected": BY, "outcome": "good", "favorable": 1}


def weighted_rates(rows, by, outcome, weight):
    return (weight * outcome).groupby([rows[c] for c in by]).sum() / weight.groupby([rows[c] for c in by]).sum()


def test_weights_follow_the_formula_on_both_engines(rows, frame, assert_rows):
    size = {tuple(by): rows.groupby(by)["id"].transform("size") for by in (BY, ["good"], [*BY, "good"])}
    expected = size[tuple(BY)] * size[("good",)] / size[(*BY, "good")] / len(rows)
    found = Reweighing(**OPTIONS).fit(rows).transform(rows)
    assert list(found) == [*rows, "weight"]
    np.testing.assert_allclose(found["weight"], expected, rtol=1e-13)
    assert_rows(Reweighing(**OPTIONS).fit(frame).transform(frame), found)
    assert "weight" not in rows


def test_adult_rates_are_equal_and_the_total_is_kept(shared):
    adult = pd.read_csv(shared / "adult.csv", skipinitialspace=True)
    options = {"protected": ["race", "sex"], "outcome": "income", "favorable": ">50K"}
    for given, base in ({}, 1.0), ({"weight": "fnlwgt"}, adult["fnlwgt"]):
        weight = Reweighing(**options, **given).fit(adult).transform(adult)["weight"]
        assert np.ptp(weighted_rates(adult, ["race", "sex"], adult.income == ">50K", weight)) < 1e-9
        assert weight.sum() == pytest.approx((np.ones(len(adult)) * base).sum(), rel=1e-12)


def test_counts_frequencies_and_cutoffs_give_the_same_factors(rows):
    expected = Reweighing(**OPTIONS).fit(rows).groups
    cells = rows.groupby([*BY, "good"]).size().reset_index(name="people")
    for model in (
        Reweighing().fit(sf.count(rows, **OPTIONS)),
        Reweighing(protected=BY).fit(sf.count(rows, **OPTIONS | {"protected": [*BY, "noise"]})),
        Reweighing(**OPTIONS, frequency="people").fit(cells),
        Reweighing(protected=BY, score="good", cutoff=0.5, favorable="high").fit(rows),
    ):
        pd.testing.assert_frame_equal(model.groups, expected)
        assert model.transform(rows)["weight"].sum() == pytest.approx(len(rows))
    with pytest.raises(sf.OptionError, match="in the counts"):
        Reweighing(**OPTIONS | {"favorable": 0}).fit(sf.count(rows, **OPTIONS))


def test_rows_without_an_outcome_keep_their_weight():
    rows = pd.DataFrame({"g": list("aaabbbab"), "y": ["yes", "no", "no", "YES", "yes", "no", None, "withdrew"]})
    model = Reweighing(protected="g", outcome="y", favorable="yes", unfavorable="no").fit(rows)
    assert model.transform(rows)["weight"].tolist() == [1.5, 0.75, 0.75, 0.75, 0.75, 1.5, 1, 1]


def test_a_group_with_one_outcome_is_refused_or_kept(rows):
    rows = rows.assign(good=rows.good.where(rows.race != "c", 0))
    with pytest.raises(sf.DataError, match=r"2 of 6 groups.*'F / c'"):
        Reweighing(**OPTIONS).fit(rows)
    weight = Reweighing(**OPTIONS, one_sided="keep").fit(rows).transform(rows)["weight"]
    assert (weight[rows.race == "c"] == 1).all()
    assert weight.sum() == pytest.approx(len(rows))
    assert np.ptp(weighted_rates(rows, BY, rows.good, weight).drop("c", level="race")) < 1e-12


def test_no_column_is_overwritten(rows):
    with pytest.raises(sf.OptionError, match="already has a column"):
        Reweighing(**OPTIONS).fit(rows).transform(rows.assign(Weight=70))


@pytest.mark.parametrize("method", ["over", "under", "both"])
def test_resampling_equalizes_rates_to_the_nearest_row(rows, frame, method):
    model = Resampling(**OPTIONS, method=method, id="id").fit(rows)
    for found in (model.transform(rows), model.transform(frame).toPandas()):
        assert list(found) == list(rows)
        groups = found.groupby(BY)["good"]
        assert (abs(groups.sum() - rows.good.mean() * groups.size()) <= 1).all()
        copies = found["id"].value_counts().reindex(rows["id"], fill_value=0)
        assert copies.groupby([rows[c] for c in (*BY, "good")]).agg(np.ptp).max() == 1
        assert {"over": copies.min() == 1, "under": copies.max() == 1, "both": len(found) == len(rows)}[method]


def test_resampling_depends_on_the_seed_and_not_on_partitions(rows, frame):
    narrow = frame.select(*BY, "good", "zip")  # many rows are equal
    first, second = (Resampling(**OPTIONS, method="under", seed=seed).fit(rows) for seed in (0, 1))
    drawn = first.transform(narrow)
    assert_df_equality(drawn, first.transform(narrow.repartition(3)), ignore_row_order=True, ignore_nullable=True)
    assert drawn.count() == len(first.transform(rows))
    assert set(first.transform(rows)["id"]) != set(second.transform(rows)["id"])
