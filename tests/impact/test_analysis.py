import json

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.counts.counting import count_with
from sparkfair.options.spec import Spec

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning:sparkfair")

EVERYTHING = {
    "protected": ["sex", "race"],
    "outcome": "hired",
    "favorable": 1,
    "strata": "job",
    "stages": "screened",
    "label": "able",
    "score": "score",
    "probabilities": {"bisg": {level: f"p_{level}" for level in "ABC"}},
}


def leaves(data, path=""):
    if isinstance(data, dict | list):
        items = data.items() if isinstance(data, dict) else enumerate(data)
        return {k: v for key, item in items for k, v in leaves(item, f"{path}/{key}").items()}
    return {path: data}


def assert_same(a, b):
    assert leaves(sf.impact_analysis(a).to_dict()) == pytest.approx(leaves(sf.impact_analysis(b).to_dict()))


@pytest.fixture
def stored(spark, tmp_path):
    def through_parquet(table):
        table.to_parquet(tmp_path / "rows.parquet", index=False)
        return spark.read.parquet(str(tmp_path / "rows.parquet"))

    return through_parquet


def jobs_started(spark):
    return spark.sparkContext._jsc.sc().dagScheduler().numTotalJobs()


def test_every_section_is_there_as_strict_json(applicants):
    counts = sf.count(applicants, **EVERYTHING)
    analysis = sf.impact_analysis(counts, reference={"race": "C"})
    data = json.loads(json.dumps(analysis.to_dict(), allow_nan=False))
    assert [table["by"] for table in data["impact"]] == [["sex"], ["race"], ["bisg"], ["sex", "race"]]
    assert [len(data[section]) for section in ("strata", "funnel", "error_rates", "scores")] == [3] * 4
    assert analysis.impact[3].reference == {"sex": "M", "race": "C"} and analysis.verdict == "INVESTIGATE"
    alone, together = (impact.groups.iloc[0] for impact in (sf.disparate_impact(counts, "sex"), analysis.impact[0]))
    assert alone.p_adjusted == together.p_adjusted == together.p_value
    kinds = {each.kind for finding in analysis.findings for each in finding.evidence}
    assert kinds >= {"impact", "stage", "false_negatives", "false_positives", "score", "calibration"}
    assert analysis.findings[0].text in " ".join(str(analysis).split())


def test_findings_are_ranked_by_size_and_not_by_p_value(tallied):
    groups = {"a": (5 * 10**8, 10**9), "slight": (49 * 10**7, 10**9), "large": (39 * 10**7, 10**9), "worst": (50, 500)}
    findings = sf.impact_analysis(tallied(groups | {"noisy": (11, 30)})).findings
    assert [finding.group["g"] for finding in findings] == ["large", "worst", "slight"]


@pytest.mark.parametrize("seed", range(25))
def test_a_dozen_ragged_rows_never_break_it(applicants, seed):
    random = np.random.default_rng(seed)
    table = applicants.sample(random.integers(1, 13), random_state=seed).assign(w=lambda t: t["w"] * (t["copies"] > 0))
    for name in ("sex", "race", "job", "able", "screened", "score"):
        table[name] = table[name].mask(random.random(len(table)) < random.choice([0, 0.3, 1], p=[0.5, 0.4, 0.1]))
    analysis = sf.impact_analysis(count_with(table, Spec.of(**EVERYTHING, weight="w" if seed % 2 else None)))
    assert "nan" not in json.dumps(analysis.to_dict(), allow_nan=False) + str(analysis)
    assert analysis.impact[-1].groups["n"].sum() == len(table)


def test_a_frequency_of_three_equals_a_row_repeated_three_times(applicants):
    table = applicants.head(1_000)
    repeated = table.loc[table.index.repeat(table["copies"])]
    one_each = repeated.assign(id=range(len(repeated)))  # so that both speak of people
    assert_same(sf.count(table, frequency="copies", **EVERYTHING), sf.count(one_each, person="id", **EVERYTHING))


def test_too_fine_an_intersection_is_noted():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 12, (5_000, 3)), columns=list("abc")).assign(
        y=[0, 1] * 2_500
    )
    counts = sf.count(table, protected=list("abc"), outcome="y", favorable=1)
    analysis = sf.impact_analysis(counts)
    assert len(analysis.impact) == 3 and "over 1,000 groups" in analysis.notes[0]
    assert len(sf.impact_analysis(counts, by=[list("abc")]).impact[0].groups) > 1_000


def test_spark_and_pandas_agree_with_the_score_on_a_grid(applicants, stored):
    table = pd.concat([applicants.assign(score=applicants["score"] * scale) for scale in (1, 0.9, 0.8, 0.7)])
    table = table.assign(score=table["score"].mask(table["merit"] > 2))
    assert_same(*(sf.count(data, weight="w", frequency="copies", **EVERYTHING) for data in (stored(table), table)))


def test_counts_that_stay_on_the_cluster_give_the_same_tables(applicants, stored):
    table = applicants.assign(hired=applicants["hired"].where(applicants["screened"] == 1))
    options = {"protected": ["sex", "race", "job"], "outcome": "hired", "favorable": 1, "stages": "screened"}
    wide, local = sf.count(stored(table), max_cells=30, **options), sf.count(table, **options)
    assert isinstance(wide, sf.WideCounts) and wide.rows.analyzed == len(table)
    assert wide.classified({}).groupBy().sum("n").first()[0] == len(table)
    ours, theirs = (
        sf.impact_analysis(c, by=["job"], intersections=[["sex", "race"]]).tables_dict() for c in (wide, local)
    )
    assert ours == theirs and (len(ours["impact"]), len(ours["funnel"])) == (2, 1)


def test_a_stratified_sample_gets_the_intervals_of_its_design(applicants, stored):
    options = {"protected": "sex", "outcome": "hired", "favorable": 1}
    whole = sf.disparate_impact(sf.count(applicants, **options))
    sample = sf.stratified_sample(stored(applicants), strata=["sex", "job"], size=500, seed=0)
    impact = sf.disparate_impact(sf.count(sample, **options))
    assert impact.to_dict()["from_sample"] and impact.interval[0] < whole.impact_ratio < impact.interval[1]
    # Two thirds of the rows were drawn, which fixes their ratio better than they fix the process's.
    assert np.diff(impact.interval) < np.diff(whole.interval)
    assert (impact.groups["effective_n"] < whole.groups["n"]).all()


def test_spark_refuses_bad_weights_by_name(stored):
    frame = stored(pd.DataFrame({"g": list("abab"), "y": [1, 0, 1, 0], "pw": [1, -1, np.inf, None]}))
    with pytest.raises(sf.DataError, match=r"weight column 'pw'.* in 3 rows"):
        sf.count(frame, protected="g", outcome="y", favorable=1, weight="pw")


@pytest.mark.classic
def test_no_analysis_scans_the_data_again(spark, applicants, stored):
    frame, start = stored(pd.concat([applicants] * 4)), jobs_started(spark)
    sf.count(frame, protected="sex", outcome="hired", favorable=1)
    plain = jobs_started(spark)
    counts = sf.count(frame, **EVERYTHING)
    sf.impact_analysis(counts).to_dict()
    sf.bootstrap(counts, "equalized_odds_difference")
    sf.local_law_144(counts, sex="sex", race="race")
    assert jobs_started(spark) - plain == plain - start > 0


@pytest.mark.classic
def test_root_causes_start_as_many_jobs_for_forty_features_as_for_four(spark, applicants, stored):
    features = {f"x{i}": applicants["merit"] * (i + 1) for i in range(40)}
    frame, jobs = stored(applicants.assign(**features)), [jobs_started(spark)]
    for size in (4, 40):
        sf.root_causes(frame, features=list(features)[:size], protected="sex", outcome="hired", favorable=1)
        jobs.append(jobs_started(spark))
    assert jobs[2] - jobs[1] == jobs[1] - jobs[0]
