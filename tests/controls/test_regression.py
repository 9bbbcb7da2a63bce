"""`sf.adjusted` against statsmodels, and on the designs that break a regression."""

import pickle
import subprocess
import sys
import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import sparkfair as sf
from sparkfair.engines import matrix

GROUPS = {"protected": ["race", "sex"], "reference": {"race": "a", "sex": "F"}}
CONTROLS = ["score", "debt", "job"]
HIRED, PAY = {"outcome": "hired", "favorable": 1}, {"amount": "pay", "favorable": "high"}
TERMS = "race + sex + score + debt + job"
NAMES = {"b": "race[T.b]", "c": "race[T.c]", "M": "sex[T.M]"}


def row(found, group="b"):
    return found.groups.set_index("group").loc[group]


def assert_matches(found, fitted, factor=1.0, rel=1e-6):
    for group, name in NAMES.items():
        assert row(found, group)["coefficient"] == pytest.approx(fitted.params[name], rel=rel)
        assert row(found, group)["std_error"] == pytest.approx(fitted.bse[name] * factor, rel=rel)


@pytest.fixture(params=["local", pytest.param("spark", marks=[pytest.mark.spark, pytest.mark.slow])])
def source(request, shared):
    if request.param == "spark":
        request.getfixturevalue("spark")
    return lambda name: sf.Source(shared / name, engine=request.param)


def test_boston(source):
    controls = ["pirat", "hirat", "lvrat", "phist", "insurance", "selfemp", "chist", "mhist"]
    asked = {"protected": "afam", "outcome": "deny", "favorable": "no", "categorical": ["chist", "mhist"]}
    black = row(sf.adjusted(source("boston_hmda.csv"), controls=controls, **asked), "yes")
    assert black[["coefficient", "std_error"]].tolist() == pytest.approx([-0.684203265, 0.176675884], abs=1e-8)
    assert black["raw_gap"] == pytest.approx(243 / 339 - 1852 / 2041)
    assert black["verdict"] == "INVESTIGATE"


def test_a_verdict_that_is_graver_after_controls_says_why(shared):
    controls = ["pirat", "hirat", "lvrat", "phist", "insurance", "selfemp", "chist", "mhist"]
    asked = {"protected": ["afam", "single"], "outcome": "deny", "favorable": "no", "categorical": ["chist", "mhist"]}
    report = sf.audit(shared / "boston_hmda.csv", controls=controls, **asked)
    told = " ".join(str(report).split())
    assert "By single: MONITOR before controls, and INVESTIGATE after." in told
    assert "need not mean a wider gap" in told and "The raw verdict is milder only because" in told
    assert "1.25 times as often as expected" not in told


def test_salaries(source):
    controls = ["rank", "discipline", "yrs.since.phd", "yrs.service"]
    report = sf.audit(source("salaries.csv"), protected="sex", amount="salary", favorable="high", controls=controls)
    women = row(report.adjusted, "Female")
    assert women[["coefficient", "std_error"]].tolist() == pytest.approx([-4783.492837, 2395.920120], abs=1e-6)
    assert report.amounts.groups["mean"].tolist() == pytest.approx([101_002.41, 115_090.42], abs=0.005)
    assert report.amounts.groups["median"].tolist() == [103_750, 108_043]


@pytest.mark.parametrize("weight", [None, "w"])
@pytest.mark.parametrize("person", [None, "who"])
@pytest.mark.parametrize("seed", [0, 1])
def test_random_designs_match_statsmodels(people, monkeypatch, seed, weight, person):
    table, asked = people(seed=seed, jobs=3 + 9 * seed), {"weight": weight, "person": person, "controls": CONTROLS}
    if seed:  # the factors are then summed apart, as those with thousands of levels are
        monkeypatch.setattr(matrix, "_CELLS_PER_BLOCK", 4)
    weights = table["w"] if weight else np.ones(len(table))
    errors = {"cov_type": "cluster", "cov_kwds": {"groups": table["who"]}} if person else {"cov_type": "HC1"}
    assert_matches(
        sf.adjusted(table, **GROUPS, **PAY, **asked), smf.wls(f"pay ~ {TERMS}", table, weights=weights).fit(**errors)
    )
    logged = smf.wls(f"np.log(pay) ~ {TERMS}", table, weights=weights).fit(**errors)
    assert_matches(sf.adjusted(table, **GROUPS, **PAY, **asked, log=True), logged)

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model = smf.glm(f"hired ~ {TERMS}", table, family=sm.families.Binomial(), var_weights=weights)
        fitted = model.fit(tol=1e-12, **(errors if weight or person else {}))
    # For a GLM, statsmodels leaves the factor n / (n - k) out of HC1.
    factor = np.sqrt(len(table) / fitted.df_resid) if weight and not person else 1.0
    found = sf.adjusted(table, **GROUPS, **HIRED, **asked)
    assert_matches(found, fitted, factor)
    own = table["race"] == "b"
    effect = fitted.predict(table[own]) - fitted.predict(table[own].assign(race="a"))
    assert row(found)["gap"] == pytest.approx(np.average(effect, weights=weights[own]), abs=1e-7)


@pytest.mark.parametrize("outcome", [HIRED, PAY])
def test_a_start_from_a_sample_and_frequencies_change_nothing(people, request, outcome):
    table = people(2000).assign(times=lambda t: t["id"] % 3)
    whole = sf.adjusted(table.loc[table.index.repeat(table["times"])], **GROUPS, **outcome, controls=CONTROLS)
    request.getfixturevalue("sampled")
    found = sf.adjusted(table, **GROUPS, **outcome, controls=CONTROLS, frequency="times")
    pd.testing.assert_frame_equal(found.groups, whole.groups, rtol=1e-5)
    pd.testing.assert_frame_equal(found.explained, whole.explained, atol=1e-6)


@pytest.mark.parametrize("asked", [HIRED, pytest.param(PAY | {"weight": "w", "person": "who"}, marks=pytest.mark.slow)])
def test_spark_sums_what_this_process_does(people, on_spark, sampled, reader, asked):
    table = people(6000, jobs=70)
    table.loc[::9, "debt"], table.loc[::31, "job"], table.loc[::50, "race"] = np.nan, None, None
    expected, found = (sf.adjusted(t, **GROUPS, **asked, controls=CONTROLS) for t in (table, on_spark(table)))
    np.testing.assert_allclose(found.groups["coefficient"], expected.groups["coefficient"], rtol=1e-5)
    for name in ("groups", "explained", "proxies", "controls"):
        own, other = (getattr(each, name).filter(regex="^(?!p_|log10|share)") for each in (found, expected))
        pd.testing.assert_frame_equal(own, other, rtol=2e-3, atol=1e-3 if name == "proxies" else 1e-4)
    assert found.people == expected.people


@pytest.mark.slow
@pytest.mark.classic
def test_the_kernel_adds_up_blocks_and_tasks_in_four_scans(people, spark, tmp_path, monkeypatch):
    from sparkfair.engines.kernel import regression
    from sparkfair.engines.spark import executors

    for name, value in (("FEWEST_BYTES", 0), ("_TASK_BYTES", 2**20), ("MERGED_AT_ONCE", 2)):
        monkeypatch.setattr(executors, name, value)
    monkeypatch.setattr(regression, "_BLOCK_ROWS", 7000)
    monkeypatch.setattr(regression, "_UNMERGED_CELLS", 100)
    fetched, fetch = [], executors.arrow_of
    monkeypatch.setattr(executors, "arrow_of", lambda frame: fetched.append(fetch(frame)) or fetched[-1])
    table = people(300_000).astype({"hired": float})
    table.loc[:20_000, "hired"] = table.loc[::7, "hired"] = np.nan  # so that some blocks keep no row
    table.to_parquet(tmp_path / "a.parquet", row_group_size=40_000)
    found = sf.adjusted(spark.read.parquet(str(tmp_path)), **GROUPS, **HIRED, controls=CONTROLS)
    assert len(fetched) == 3  # after the count
    assert max(map(len, fetched[1:])) <= 2
    expected = smf.logit(f"hired ~ {TERMS}", table).fit(disp=0)
    assert row(found)["coefficient"] == pytest.approx(expected.params["race[T.b]"])
    assert row(found)["std_error"] == pytest.approx(expected.bse["race[T.b]"], rel=1e-4)


@pytest.mark.slow
@pytest.mark.classic
def test_a_regressions_tasks_need_no_sparkfair(people, on_spark, sampled, monkeypatch):
    from pyspark import cloudpickle

    from sparkfair.engines.spark import executors, file_matrix

    def elsewhere(spark, files, read, merge):
        program = (
            "import pickle, sys, pyarrow as pa; sys.modules.update(sparkfair=None, scipy=None); "
            "read, files = pickle.load(sys.stdin.buffer); tasks = pa.record_batch([range(len(files.shares))], ['id']); "
            "pickle.dump(list(read(files, [tasks])), sys.stdout.buffer)"
        )
        results = pickle.loads(
            subprocess.check_output([sys.executable, "-c", program], input=cloudpickle.dumps((read, files)))
        )
        answered.extend(batch["declined"].null_count == len(batch) for batch in results)
        return results

    answered, table = [], people(3000)
    monkeypatch.setattr(executors, "FEWEST_BYTES", 0)
    monkeypatch.setattr(file_matrix, "results_of", elsewhere)
    found, expected = (sf.adjusted(t, **GROUPS, **PAY, controls=CONTROLS) for t in (on_spark(table), table))
    assert answered == [True] * 3
    assert row(found)["coefficient"] == pytest.approx(row(expected)["coefficient"])


@pytest.mark.slow
def test_spark_reads_a_large_table_four_times(people, on_spark, monkeypatch):
    from sparkfair.engines.spark import matrix as engine

    fetched, fetch = [], engine.fetch
    monkeypatch.setattr(engine, "fetch", lambda frame: fetched.append(fetch(frame)) or fetched[-1])
    table = people(300_000)
    found = sf.adjusted(on_spark(table), **GROUPS, **HIRED, controls=CONTROLS)
    assert len(fetched) == 3  # after the count
    assert max(map(len, fetched)) < 110_000
    assert row(found)["coefficient"] == pytest.approx(
        smf.logit(f"hired ~ {TERMS}", table).fit(disp=0).params["race[T.b]"]
    )


def test_the_parts_of_a_gap_are_gelbachs_and_add_up(people):
    table = people()
    found, fitted = sf.adjusted(table, **GROUPS, **PAY, controls=CONTROLS), smf.ols(f"pay ~ {TERMS}", table).fit()
    parts = found.explained.query("group == 'b'").set_index("control")["part"]
    assert parts["score"] == pytest.approx(table.groupby("race")["score"].mean().diff()["b"] * fitted.params["score"])
    for each in (found, sf.adjusted(table, **GROUPS, **HIRED, controls=CONTROLS)):
        parts = each.explained.query("group == 'b'").set_index("control")["part"]
        assert parts.sum() + row(each)["gap"] == pytest.approx(row(each)["raw_gap"])
        assert parts.idxmin() == "score"


def test_thousands_of_levels(people):
    table = people(30_000, jobs=3000)
    found = sf.adjusted(table, **GROUPS, **PAY, controls=CONTROLS)
    columns = pd.get_dummies(table[["pay", "score", "debt", "race", "sex"]], drop_first=True).astype(float)
    within = columns - columns.groupby(table["job"]).transform("mean")
    assert row(found)["coefficient"] == pytest.approx(sm.OLS(within.pop("pay"), within).fit().params["race_b"])
    hired = sf.adjusted(table, **GROUPS, **HIRED, controls=CONTROLS)
    rates = table.groupby("job")["hired"].transform("mean")
    assert hired.controls["settled"].tolist() == [0, 0, rates.isin([0, 1]).sum()]
    assert -0.7 < row(hired)["coefficient"] < -0.4


def test_bins_unknown_values_and_text_that_holds_numbers(people):
    table = people()
    table.loc[::7, "debt"] = np.nan
    written = table.assign(debt=table["debt"].astype(object).where(table["debt"].notna(), "N/A").astype(str))
    found = sf.adjusted(written, **GROUPS, **PAY, controls=["score", "debt"], bins={"score": [660, 720]})
    table = table.assign(band=np.digitize(table["score"], [660, 720]), lacks=table["debt"].isna()).fillna(0)
    assert_matches(found, smf.ols("pay ~ race + sex + C(band) + debt + lacks", table).fit(cov_type="HC1"))
    assert found.controls["unknown"].tolist() == [0, table["lacks"].sum()]


@pytest.mark.parametrize("outcome", [HIRED, PAY])
def test_controls_that_repeat_others_change_nothing(people, outcome):
    table = people().assign(twice=lambda t: 2 * t["score"] + 0.1, one=0.1, unit=lambda t: t["job"] < "job 2")
    found = sf.adjusted(table, **GROUPS, **outcome, controls=[*CONTROLS, "twice", "one", "unit"])
    pd.testing.assert_frame_equal(found.groups, sf.adjusted(table, **GROUPS, **outcome, controls=CONTROLS).groups)
    assert found.controls["redundant"].tolist() == [False] * 3 + [True] * 3


@pytest.mark.parametrize("outcome", [HIRED, PAY])
@pytest.mark.parametrize(("apart", "lost"), [("b", ["b"]), ("a", ["b", "c"])])
def test_a_group_with_no_overlap_has_no_figure(people, outcome, apart, lost):
    table = people().assign(job=lambda t: t["job"].where(t["race"] != apart, "theirs"))
    report = sf.audit(table, **GROUPS, **outcome, controls=CONTROLS)
    undefined = report.adjusted.groups.dropna(subset="reason")
    assert undefined["group"].tolist() == lost
    assert undefined["coefficient"].isna().all() and undefined["reason"].str.contains("set this group apart").all()
    assert report.adjusted.proxies.query("near_proxy")["control"].tolist() == ["job"]
    assert "could not be adjusted" in report.to_dict()["unmeasured"][0]


def test_a_near_proxy_is_flagged_and_a_wide_category_is_not(people):
    table = people(jobs=400).assign(zip=lambda t: ((t["race"] == "b") ^ (t["id"] % 20 == 0)).astype(int))
    found = sf.adjusted(table, **GROUPS, **PAY, controls=["zip", "job"]).proxies.query("attribute == 'race'")
    assert found["near_proxy"].tolist() == [True, False]
    assert found["strength"].iat[1] < 0.2


def test_separation_gives_no_wild_coefficient(people):
    table, asked = people(), GROUPS | HIRED | {"controls": CONTROLS}
    refused = sf.adjusted(table.assign(hired=table["hired"] * (table["race"] != "b")), **asked)
    assert row(refused)["reason"] == "everyone in this group had the unfavorable outcome"
    assert abs(row(refused, "c")["coefficient"]) < 0.5

    by_rule = sf.adjusted(table.assign(hired=(table["score"] > 690).astype(int)), **asked)
    assert by_rule.decided == "controls" and by_rule.groups["coefficient"].isna().all()
    two_rules = table.assign(hired=(table["score"] > 690 + 30 * (table["race"] == "b")).astype(int))
    assert sf.adjusted(two_rules, **asked).decided == "model"
    assert "may be a rule that uses the groups" in sf.audit(two_rules, **asked).to_dict()["unmeasured"][0]

    # A number that settles some rows leaves the fit to the others.
    table["late"] = (table["id"] % 10 == 0) * table["debt"]
    table.loc[table["late"] > 0, "hired"] = 0
    partly = sf.adjusted(table, **asked | {"controls": [*CONTROLS, "late"]})
    assert_matches(partly, smf.logit(f"hired ~ {TERMS}", table[table["late"] == 0]).fit(disp=0), rel=1e-4)
    assert not partly.controls["redundant"].any()
    assert partly.explained["part"].abs().max() < 0.15


@pytest.mark.parametrize(
    ("change", "asked", "message"),
    [
        ({"score": lambda t: t["score"].astype(str).where(t["id"] > 0, "thin file")}, {}, "also holds 'thin file'"),
        ({"score": lambda t: t["score"].where(t["id"] > 5, 9999)}, {}, "9999.*may be real"),
        ({"score": np.nan}, {}, "no number in any"),
        ({"who": lambda t: t["who"].where(t["id"] > 0)}, {"person": "who"}, "is blank in some"),
        ({"pay": lambda t: t["pay"] * (t["id"] > 0)}, {"log": True}, "must be a number over 0"),
        ({"pay": lambda t: t["pay"].astype(str).where(t["id"] > 0, "$1,000")}, {}, "must be a number, but"),
        ({"job": lambda t: "no. " + t["id"].astype(str)}, {}, "looks like an ID"),
        ({}, {"favorable": 1}, "which end"),
        ({}, {"controls": ["race"]}, "cannot be among"),
        ({}, {"outcome": "hired"}, "takes the place"),
    ],
)
def test_bad_input(people, change, asked, message):
    with pytest.raises(sf.SparkfairError, match=message):
        sf.adjusted(people(300).assign(**change), **GROUPS | PAY | {"controls": CONTROLS} | asked)
