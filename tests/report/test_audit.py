import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending

PLANTED = "race = Black AND sex = Female AND age 50–69"
HIRING = {"outcome": "hired", "favorable": 1, "frequency": "people"}


def hiring(**groups):
    """Each group is (hired, people)."""
    rows = [(g, hired, k if hired else n - k) for g, (k, n) in groups.items() for hired in (1, 0)]
    return pd.DataFrame(rows, columns=["group", "hired", "people"])


def words(report):
    return " ".join(str(report).split())


def test_the_demo_is_seeded_and_fair_on_every_margin():
    table = lending(400_000, seed=3)
    assert lending(50, seed=3).equals(lending(50, seed=3)) and not lending(50, seed=3).equals(lending(50, seed=4))
    assert (table.approved == (table.score >= 0.5)).all()
    for margin in (table.race, table.sex, table.age // 10):
        assert np.allclose(table.groupby(margin).approved.mean(), 0.6, atol=0.007)


def test_the_first_finding_gives_who_how_many_how_large_and_how_sure(demo, loans):
    inside = (loans.race == "Black") & (loans.sex == "Female") & (loans.age >= 50)
    rate, rest = loans.approved[inside].mean(), loans.approved[~inside].mean()
    first = demo.findings[0]
    assert (first["severity"], first["who"]) == ("INVESTIGATE", PLANTED)
    short = f"about {inside.sum() * (rest - rate):,.0f} more"
    for figure in (f"{inside.sum():,} rows", f"{rate:.1%}", f"{rest:.1%}", f"{rate / rest:.3f}", short, "p < 0.001"):
        assert figure in first["text"]
    assert [table.verdict for table in demo.impact] == ["OK", "OK", "OK", "INVESTIGATE"]


def test_fair_data_has_no_finding_but_still_gives_the_msd(loans, decision):
    report = sf.audit(loans, **decision | {"outcome": "repaid"})
    assert report.findings == []
    assert "No subgroup stands out." in str(report) and f"{report.msd.value:.4f} (within chance)" in str(report)
    assert "subgroups" not in report.figures()


def test_noise_in_tiny_groups_is_seldom_a_finding():
    alarms = noisy = 0
    for seed in range(30):
        random = np.random.default_rng(seed)
        table = pd.DataFrame({c: random.geometric(0.5, 1500).clip(max=9) for c in "ab"})
        report = sf.audit(table.assign(y=random.random(1500) < 0.3), protected=["a", "b"], outcome="y", favorable=True)
        noisy += not report.linf.passed and any(impact.impact_ratio < 0.8 for impact in report.impact)
        alarms += bool(report.findings)
    assert noisy >= 25 and alarms <= 6


def test_findings_are_ranked_by_severity_then_by_size():
    table = hiring(top=(6000, 10_000), slight=(55_000, 100_000), few=(3, 60), many=(3000, 10_000))
    found = [(f["severity"], f["who"]) for f in sf.audit(table, protected="group", **HIRING).findings]
    assert found[:2] == [("INVESTIGATE", "group = many"), ("INVESTIGATE", "group = few")]
    assert ("MONITOR", "group = slight") in found[2:]


def test_exactly_four_fifths_is_not_called_under_it():
    report = sf.audit(hiring(a=(15_000, 20_000), b=(12_000, 20_000)), protected="group", **HIRING)
    assert {finding["severity"] for finding in report.findings} == {"MONITOR"}
    assert "0.800, not under four-fifths" in words(report)


@pytest.mark.parametrize(
    ("groups", "said"),
    [
        ({"a": (6, 10), "b": (3, 10)}, "but chance could explain it: group = b (10 people)"),
        ({"a": (6, 10)}, "No groups could be compared."),
    ],
)
def test_too_little_data_is_not_passed_as_fair(groups, said):
    report = sf.audit(hiring(**groups), protected="group", **HIRING)
    assert said in words(report) and "No subgroup stands out." not in words(report)


def test_a_search_that_stopped_early_says_so(loans, decision):
    report = sf.audit(loans, **decision | {"outcome": "repaid"}, time_limit=0)
    assert not report.msd.optimal
    assert "A subgroup search stopped at its limit" in words(report) and "NOT proved to be the maximum" in words(report)


def test_rows_are_reconciled_and_merged_spellings_listed():
    table = pd.DataFrame({"sex": ["F", "f", "F", "M", "M", None, "M", "M"], "y": [*"yny", *"ynn", None, "withdrawn"]})
    report = sf.audit(table, protected="sex", outcome="y", favorable="y", unfavorable="n")
    data = report.to_dict()
    assert data["rows"] == {"total": 8, "analyzed": 6, "missing_outcome": 1, "other_outcome": 1}
    assert data["attributes"][0]["missing"] == 1
    assert "sex F 'F', 'f'" in words(report) and "6 (2 left out)" in words(report)


def test_counts_give_the_same_report_as_rows(demo, loans, decision):
    counts = sf.count(loans[:30_000], **decision) + sf.count(loans[30_000:], **decision)
    data, expected = sf.audit(counts).to_dict(), demo.to_dict()
    assert [data[key] == expected[key] for key in ("impact", "msd", "linf", "findings")] == [True] * 4


def test_spark_gives_the_same_report_on_the_driver_and_past_its_cap(spark, loans, decision):
    table = loans[[*decision["protected"], "approved"]][:20_000]
    frame, expected = spark.createDataFrame(table), sf.audit(table, **decision).to_dict()
    data = sf.audit(frame, **decision).to_dict()
    assert [data[key] == expected[key] for key in ("impact", "msd", "linf", "findings")] == [True] * 4
    wide = sf.audit(frame, **decision, max_cells=700)
    assert wide.msd.value == pytest.approx(expected["msd"]["value"], abs=1e-12)
    assert wide.subgroups.worst_ratio.rate == expected["subgroups"]["worst_ratio"]["rate"]


def test_a_plain_list_in_by_is_an_intersection_as_in_every_other_call(loans, decision):
    tables = [impact.by for impact in sf.audit(loans[:5000], **decision, by=["race", "sex"]).impact]
    assert tables == [("race",), ("sex",), ("race", "sex")]


def test_a_wide_intersection_is_replaced_by_pairs_and_says_so():
    random = np.random.default_rng(0)
    table = pd.DataFrame(
        {c: random.integers(0, n, 5000).astype(str) for c, n in zip("abcy", (30, 30, 2, 2), strict=True)}
    )
    report = sf.audit(table, protected=[*"abc"], outcome="y", favorable=1)
    assert [impact.by for impact in report.impact[3:]] == [("a", "b"), ("a", "c"), ("b", "c")]
    assert "The full intersection is too wide to show" in words(report)
    asked = sf.audit(table, protected=[*"abc"], outcome="y", favorable=1, by=["c", [*"abc"]])
    assert [impact.by for impact in asked.impact] == [("c",), ("a", "b", "c")]
    assert f"The first 500 of {len(asked.impact[1].groups):,} rows are shown" in asked.to_html()


def test_options_reach_their_analyses(loans, decision):
    report = sf.audit(
        loans, **decision, reference={"sex": "Female"}, threshold=0.99, max_conditions=1, delta=0.01,
        linf_subgroup={"sex": "Female"}, linf_against="rest",
    )  # fmt: skip
    assert report.impact[1].reference == {"sex": "Female"} and report.impact[0].verdict == "CAUTION"
    assert len(report.msd.rule) == 1
    assert (len(report.linf.comparisons), report.linf.against, report.linf.passed) == (1, "rest", False)


def test_a_sampled_audit_says_so_in_every_form(loans, decision):
    report = sf.audit(loans, **decision, sample=5000)
    assert report.to_dict()["sample"]["rows"] == 10_000
    for text in (words(report), report.to_html(), report.to_markdown(), report.to_csv()):
        assert "a sample of 10,000 of 100,000 rows" in text


def test_a_suppressed_group_is_in_no_form_and_is_not_passed_over():
    table = hiring(big=(900, 1000), other=(890, 1000), third=(895, 1000), secret=(0, 9))
    report = sf.audit(table, protected="group", **HIRING, suppress_below=10)
    for text in (str(report), report.to_json(), report.to_html(), report.to_markdown(), report.to_csv()):
        assert "secret" not in text and "No subgroup stands out" not in text
    assert report.unsuppressed["findings"][0]["who"] == "group = secret"


def test_two_samples_are_compared_by_their_shares(loans):
    a, b = loans[:40_000], loans[40_000:].query("not (sex == 'Male' and race == 'Asian')")
    report = sf.compare(a, b, protected=["race", "sex"])
    share = ((a.sex == "Male") & (a.race == "Asian")).mean()
    assert report.findings[0]["who"] == "race = Asian AND sex = Male"
    assert f"{share:.1%} of sample A" in report.findings[0]["text"] and report.msd.value == pytest.approx(share)
    assert "favorable" not in str(report).lower()


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ({"time_limt": 3}, "Did you mean 'time_limit'"),
        ({"by": "sx"}, "Did you mean 'sex'"),
        ({"reference": {"gender": "F"}}, "In `reference`"),
        ({"alpha": 5}, "`alpha` takes"),
        ({"delta": -1}, "`delta` takes"),
        ({"top": 0}, "`top` takes"),
        ({"value_sets": "no"}, "true or false"),
        ({"ll144": {"sex": "sex"}}, "names two columns"),
        ({"sample_key": "id"}, "no effect without `sample`"),
        ({"fail_on": "mds"}, "Unknown gate"),
    ],
)
def test_wrong_options_are_refused_before_the_data_is_opened(decision, options, said):
    with pytest.raises(sf.OptionError, match=said):
        sf.audit("no/such/file.parquet", **decision, **options)


def test_options_that_cannot_apply_are_refused(demo, loans):
    with pytest.raises(sf.OptionError, match="drop 'outcome'"):
        sf.audit(demo.counts, outcome="repaid")
    with pytest.raises(sf.OptionError, match="drop 'threshold'"):
        sf.compare(loans, loans, protected="sex", threshold=0.9)


def test_a_saved_report_renders_as_the_original(everything, tmp_path):
    everything.save(tmp_path / "report.json")
    loaded = sf.Report.load(tmp_path / "report.json")
    assert (str(loaded), loaded.to_html(), loaded.to_csv()) == (
        str(everything),
        everything.to_html(),
        everything.to_csv(),
    )
    with pytest.raises(AttributeError, match="A loaded report"):
        _ = loaded.counts


def test_a_report_of_format_1_still_opens():
    report = sf.Report.load(Path(__file__).parent / "report_v1.json")
    for text in (words(report), report.to_html(), report.to_markdown(), report.to_csv()):
        assert "impact ratio 0.500, INVESTIGATE" in text


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a,b", "not JSON"),
        ("[1]", "not a sparkfair report"),
        (json.dumps({"kind": "audit", "format_version": 2}), "Upgrade"),
    ],
)
def test_other_files_are_refused_as_reports(tmp_path, text, said):
    (tmp_path / "file").write_text(text)
    with pytest.raises(sf.DataError, match=said):
        sf.Report.load(tmp_path / "file")


def test_a_subgroup_that_no_table_shows_trips_the_verdict_gate():
    table = pd.DataFrame(np.indices((2,) * 6).reshape(6, -1).T, columns=[*"abcde", "y"])
    table["n"] = np.where(table[[*"abcdey"]].sum(axis=1) % 2, 700, 300)  # fair on every margin
    options = {"protected": [*"abcde"], "by": [[c] for c in "abcde"], "outcome": "y", "favorable": 1, "frequency": "n"}
    report = sf.audit(table, **options, fail_on="verdict")
    assert {impact.verdict for impact in report.impact} == {"OK"}
    with pytest.raises(sf.GateError, match="for a subgroup"):
        report.raise_for_gates()


def test_a_group_without_outcomes_is_named():
    table = pd.DataFrame({"g": [*"aabbc"], "y": [1, 0, 1, 0, None], "n": [50] * 5})
    assert "Every row of 'c' in g was left out" in words(
        sf.audit(table, protected="g", outcome="y", favorable=1, frequency="n")
    )


def test_missing_values_stand_out_without_a_verdict():
    table = pd.DataFrame({"g": [*"aabb", None, None], "y": [1, 0] * 3, "n": [5000] * 4 + [10, 290]})
    report = sf.audit(table, protected="g", outcome="y", favorable=1, frequency="n", fail_on="verdict")
    assert [(finding["who"], finding["severity"]) for finding in report.findings] == [("g = (missing)", "NOTE")]
    assert "whose group is not known stand out" in words(report)
    report.raise_for_gates()


@pytest.mark.parametrize("analysis", [sf.msd, sf.linf, sf.disparate_impact, sf.search_subgroups, sf.bootstrap])
def test_analyses_refuse_rows(loans, analysis):
    with pytest.raises(sf.OptionError, match="Count first"):
        analysis(loans)
