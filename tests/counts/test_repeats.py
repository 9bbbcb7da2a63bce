"""`person`: rows of one person are not independent."""

import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import special

import sparkfair as sf
from sparkfair.counts.counting import count_with
from sparkfair.counts.people import once_each

OPTIONS = {"protected": ["race", "sex"], "outcome": "hired", "favorable": 1}


def applications(seed, people=1500, each=3, alike=2.0, gap=0.0):
    """`each` is a number of rows, or None for a long-tailed one. `alike` is the spread of people's log odds."""
    random = np.random.default_rng(seed)
    persons = pd.DataFrame(
        {
            "id": np.arange(people),
            "race": random.choice(list("ABCD"), people, p=[0.5, 0.3, 0.15, 0.05]),
            "sex": random.choice(list("FM"), people),
            "merit": random.normal(0, alike, people),
        }
    )
    rows = persons.loc[persons.index.repeat(each or random.geometric(0.35, people))].reset_index(drop=True)
    rows["job"] = random.choice(list("xyz"), len(rows))
    chance = special.expit(rows["merit"] - gap * (rows["race"] == "B") + rows["job"].map({"x": -1, "y": 0, "z": 1}))
    return rows.assign(hired=(random.random(len(rows)) < chance).astype(int))


def table(rows, by="race", **options):
    return sf.disparate_impact(sf.count(rows, **OPTIONS | options), by=by).groups


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("alike", [0.0, 1.0, 4.0])
def test_the_error_of_a_rate_is_the_cluster_robust_one(alike, weight):
    rows = applications(1, people=40_000, each=None, alike=alike)
    rows["w"] = 1 + rows["id"] % 3
    groups = table(rows, "sex", person="id", weight=weight)
    model = sm.WLS(rows["hired"], pd.get_dummies(rows["sex"], dtype=float), rows["w"] if weight else 1.0)
    fit = model.fit(cov_type="cluster", cov_kwds={"groups": rows["id"]})
    errors = np.sqrt(groups["rate"] * (1 - groups["rate"]) / groups["effective_n"])
    np.testing.assert_allclose(groups["rate"], fit.params, rtol=1e-12)
    assert (errors >= fit.bse.to_numpy() * 0.999).all()
    np.testing.assert_allclose(errors, fit.bse, rtol=0.03)
    assert groups["people"].tolist() == rows.groupby("sex")["id"].nunique().tolist()
    assert groups["n"].tolist() == rows.groupby("sex").size().tolist()


def test_copies_of_a_row_add_no_certainty():
    once = applications(2, each=1, gap=0.6).assign(good=lambda rows: (rows["merit"] > 0).astype(int))
    options = OPTIONS | {"strata": "job", "label": "good", "score": "merit"}
    single, copied = sf.audit(once, **options), sf.audit(pd.concat([once] * 4), **options, person="id")
    a, b = single.to_dict(), copied.to_dict()
    for section in ("impact", "strata", "scores"):
        scores = [[row["compared_z"] or 0 for row in each[section][0]["groups"]] for each in (a, b)]
        np.testing.assert_allclose(*scores, rtol=0.06, atol=0.05)
    assert copied.msd.interval == pytest.approx(single.msd.interval)
    assert b["linf"]["margin"] == pytest.approx(a["linf"]["margin"])
    census = [sf.representation(r.counts, {"sex": {"F": 54, "M": 46}}).margins[0].msd for r in (single, copied)]
    assert census[1].log10_p == pytest.approx(census[0].log10_p)
    errors = [sf.bootstrap(r.counts, by="sex", resamples=4000).table["standard_error"].max() for r in (single, copied)]
    assert errors[1] == pytest.approx(errors[0], rel=0.15)
    assert (b["rows"]["analyzed"], b["rows"]["people"]) == (6000, 1500)


def test_an_id_that_never_repeats_changes_no_figure():
    rows = applications(3, each=1, gap=1.0)
    plain, named = (sf.audit(rows, **OPTIONS, person=person).to_dict() for person in (None, "id"))
    for section in ("impact", "subgroups", "linf"):
        assert str(named[section]) == str(plain[section]).replace(" rows)", " people)")
    assert " rows, " in plain["findings"][0]["text"]
    assert named["findings"][0]["text"] == plain["findings"][0]["text"].replace(" rows, ", " people, ")


def test_a_report_counts_decisions_and_people_apart():
    rows = applications(4, gap=1.5)
    report = sf.audit(rows, **OPTIONS, person="id", controls="merit")
    assert re.search(r"race +People +Decisions ", str(report))
    assert report.findings[0]["text"].startswith(f"Of {(rows['race'] == 'B').sum():,} decisions, ")
    assert "Some people have several rows, which id identifies." in report.to_html()
    assert sf.audit(rows, **OPTIONS).to_html().count("Each row is taken to be a different person.") == 1


def test_a_few_people_with_many_rows_are_a_small_group_and_are_hidden():
    rows = applications(5)
    few = pd.DataFrame({"id": [-1, -2] * 200, "race": "Rare", "sex": "F", "hired": 0})
    rows = pd.concat([rows, few], ignore_index=True)
    rare = table(rows, person="id").set_index("race").loc["Rare"]
    assert (rare["role"], rare["people"], rare["significant"]) == ("small", 2, False)
    assert sf.worst_ratio(sf.count(rows, **OPTIONS, person="id")).n != 400
    assert "Rare" in sf.audit(rows, **OPTIONS, suppress_below=10).to_json()
    assert "Rare" not in sf.audit(rows, **OPTIONS, person="id", suppress_below=10).to_json()
    pay = {"protected": ["race"], "amount": "pay", "favorable": "high", "person": "id", "suppress_below": 10}
    assert "Rare" not in sf.audit(rows.assign(pay=100 + rows["merit"].fillna(0)), **pay).to_json()


@pytest.mark.parametrize("each, alike", [(3, 50.0), (None, 2.0)])
def test_fair_decisions_about_repeat_applicants_raise_few_alarms(each, alike):
    def alarms(person):
        counts = (sf.count(applications(seed, 600, each, alike), **OPTIONS, person=person) for seed in range(60))
        return np.mean(
            [[sf.disparate_impact(c, by="race").groups["significant"].any(), sf.msd(c).significant] for c in counts], 0
        )

    assert alarms(None)[0] > 0.2
    assert (alarms("id") <= 0.1).all()


def test_counts_by_person_are_stored_but_not_added(tmp_path):
    counts = sf.count(applications(6), **OPTIONS, person="id")
    counts.save(tmp_path / "counts.parquet")
    loaded = sf.Counts.load(tmp_path / "counts.parquet")
    assert sf.disparate_impact(loaded).to_dict() == sf.disparate_impact(counts).to_dict()
    with pytest.raises(sf.OptionError, match="somebody may have rows in both"):
        counts + loaded


@pytest.mark.parametrize(
    "options, message",
    [
        ({"person": "sex"}, "another role"),
        ({"person": "id", "frequency": "merit"}, "no one `person`"),
        ({"person": "id", "sample": 50}, "drawn row by row"),
        ({"person": "blank"}, "blank in some"),
    ],
)
def test_refusals(options, message):
    rows = applications(7, people=100)
    with pytest.raises(sf.SparkfairError, match=message):
        sf.audit(rows.assign(blank=rows["id"].where(rows.index > 0)), **OPTIONS, **options)


def test_both_engines_agree_in_any_row_order(spark):
    rows = applications(8, each=None, gap=1.0).assign(w=lambda rows: 1.0 + rows["id"] % 4)
    rows["hired"] = rows["hired"].where(rows.index % 17 > 0)
    frame = spark.createDataFrame(rows.sample(frac=1, random_state=0)).repartition(3)
    for options in ({}, {"weight": "w"}, {"max_cells": 12}):
        local, remote = (table(data, person="id", **options) for data in (rows, frame))
        pd.testing.assert_frame_equal(local, remote, rtol=1e-9)
    wide = sf.count(frame, **OPTIONS, person="id", max_cells=12)
    whole = sf.count(rows, **OPTIONS, person="id")
    assert isinstance(wide, sf.WideCounts)
    assert wide.rows == whole.rows and wide.people == whole.people == rows.dropna()["id"].nunique()
    assert not sf.count(frame.dropDuplicates(["id"]), **OPTIONS, person="id", max_cells=12).spec.repeats
    assert sf.linf(wide).margin == pytest.approx(sf.linf(whole).margin)


@pytest.mark.parametrize("engine", ["pandas", pytest.param("spark", marks=pytest.mark.spark)])
def test_each_person_once(engine, request):
    rows = pd.DataFrame(
        [
            ("a", "F", "X", "no", 1.0),
            ("a", " f", None, "yes", 5.0),
            ("b", "F", "X", "no", 2.0),
            ("b", "F", "Y", "no", 3.0),
            ("c", "M", "Y", None, None),
            ("c", "M", "Y", "no", 4.0),
            ("d", "M", "Y", None, None),
        ],
        columns=["id", "sex", "race", "hired", "score"],
    )
    data = rows
    if engine == "spark":
        listed = rows.astype(object).where(rows.notna(), None).to_numpy().tolist()
        data = request.getfixturevalue("spark").createDataFrame(listed, list(rows))

    def counted(**options):
        counts = count_with(*once_each(data, sf.count(data, protected=["sex", "race"], person="id", **options).spec))
        assert (counts.rows.total, counts.rows.analyzed) == (4, 3)
        return {(sex, race): selected for sex, race, _, selected in counts.to_pandas().to_numpy()}

    assert counted(outcome="hired", favorable="yes") == {("F", "X"): 1, ("F", "(missing)"): 0, ("M", "Y"): 0}
    assert counted(score="score", cutoff=4, favorable="high") == {("F", "X"): 1, ("F", "(missing)"): 0, ("M", "Y"): 1}
    assert counted(score="score", cutoff=2.5, favorable="low") == {("F", "X"): 1, ("F", "(missing)"): 1, ("M", "Y"): 0}


def test_numbers_in_a_csv_stay_numbers_when_its_rows_are_read_again(tmp_path):
    rows = applications(9).assign(age=lambda rows: 20 + rows["id"] % 50)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    for options in (
        {"amount": "merit", "favorable": "high"},
        {"score": "merit", "favorable": "high", "select_top": 0.3},
        {"outcome": "hired", "favorable": 1, "person": "id"},
    ):
        assert sf.audit(tmp_path / "rows.csv", protected=["age"], **options).counts.attribute("age").ordered
