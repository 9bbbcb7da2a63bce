"""A report's heading, and a choice of its sections."""

import csv
import html
import io
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.cli import main
from sparkfair.display.sections.order import named_sections
from sparkfair.options.presentation import SECTIONS

HEADING = {"title": "Loan review", "author": "Model risk", "period": "Spring 2026", "name": "loans-eu"}
DECISION = {"protected": ["race", "sex"], "outcome": "approved", "favorable": 1}


def forms(report):
    page = html.unescape(re.sub(r'src="[^"]*"', "", report.to_html()))
    return [" ".join(text.split()) for text in (str(report), page, report.to_markdown(), report.to_csv())]


def titles(report):
    return re.findall("^## (.*)", report.to_markdown(), re.MULTILINE)


def test_every_section_can_be_chosen():
    assert tuple(named_sections({})) == SECTIONS


@pytest.mark.parametrize(
    "asked",
    [
        DECISION,
        DECISION | {"suppress_below": 10},
        {"protected": "race", "amount": "apr", "favorable": "low"},
        {"protected": "race", "score": "score", "favorable": "high", "select_top": 0.3},
    ],
    ids=["decision", "suppressed", "amount", "top"],
)
def test_the_heading_is_in_every_form_and_survives_storage(loans, asked, tmp_path):
    sf.audit(loans[:3000], **asked, **HEADING, tags={"model": 2}, sections="rows").save(tmp_path / "r.json")
    report = sf.Report.load(tmp_path / "r.json")
    assert report.to_dict()["about"] == HEADING | {"tags": {"model": "2"}, "sections": ["rows"]}
    assert titles(report) == ["Findings", "Rows"]
    for text in forms(report):
        assert all(words in text for words in (*HEADING.values(), "model = 2", "This is an extract"))


def test_a_comparison_takes_a_heading(loans):
    report = sf.compare(loans[:500], loans[500:999], protected="race", title="Then and now")
    assert str(report).startswith("Then and now\nComparison of two samples.")


def test_a_choice_changes_no_figure_finding_or_gate(loans):
    whole, extract = (
        sf.audit(loans, **DECISION, fail_on="verdict", **more) for more in ({}, {"sections": ["scores", "impact"]})
    )
    one, other = (report.to_dict() | {"provenance": None, "about": None} for report in (whole, extract))
    assert one == other and list(extract.figures()) == ["impact_ratios"]
    with pytest.raises(sf.GateError):
        extract.raise_for_gates()
    assert titles(extract) == ["Findings", "Impact ratios"]
    for text in forms(extract):
        assert "It leaves out: Intersections (with INVESTIGATE and MONITOR); Subgroups" in text
        assert all(title in text for title in titles(whole)[2:])
        assert "Asked for, but not in this report: Scores." in text
        assert "for investigation" in text and "race = Black AND sex = Female" in text
        assert "Gate verdict>=INVESTIGATE tripped" in text.replace("\\", "")


def test_no_sections_leave_the_findings(demo):
    assert titles(demo.presented(sections=[])) == ["Findings"]
    assert "extract" not in demo.presented(sections=SECTIONS).to_markdown()


def test_a_stored_report_of_version_1_takes_a_heading_and_a_choice():
    old = sf.Report.load(Path(__file__).with_name("report_v1.json"))
    new = old.presented(title="Kept", author="Legal").presented(sections="impact")
    assert new.to_markdown().startswith("# Kept\n\n- **Author:** Legal") and titles(new)[1:] == ["Impact ratios"]
    assert old.to_markdown().startswith("# Bias audit") and "about" not in old.to_dict()


def test_a_heading_stays_text(demo):
    report = demo.presented(title="=<b>[a](b)\x1b", author="@x", tags={"<i>": "<u>"}, sections=[])
    assert not re.search("<[biu]>|\x1b", report.to_html() + report.to_markdown()) and "\x1b" not in str(report)
    assert [row[1][0] for row in csv.reader(io.StringIO(report.to_csv()))][1:3] == ["'", "'"]


@pytest.mark.parametrize(
    ("asked", "message"),
    [({"sections": "impacts"}, "Did you mean 'impact'"), ({"title": " "}, "takes text"), ({"period": 1.10}, "quotes")],
)
def test_a_bad_heading_is_refused_before_the_data_is_opened(asked, message):
    with pytest.raises(sf.OptionError, match=message):
        sf.audit("no such file.csv", **DECISION, **asked)


def test_flags_lie_over_a_configuration(loans, tmp_path, capsys):
    loans[:3000].to_parquet(tmp_path / "loans.parquet")
    given = DECISION | {"data": "loans.parquet", "title": "Draft", "period": 2026, "sections": ["gates"]}
    (tmp_path / "a.yaml").write_text(json.dumps(given))
    flags = ["--title", "Final", "--sections", "rows", "impact", "--tags", "a=b", "--engine", "local", "--json", "-"]
    assert main(["audit", "--config", str(tmp_path / "a.yaml"), *flags]) == 0
    about = {"title": "Final", "period": "2026", "tags": {"a": "b"}, "sections": ["impact", "rows"]}
    assert json.loads(capsys.readouterr().out)["about"] == about


def test_segments_and_nights_take_a_heading_that_leaves_their_history_alone(loans, tmp_path):
    table = loans[:6000].assign(day=lambda t: "2026-03-0" + (1 + t["id"] % 2).astype(str))
    nightly = DECISION | {"state": tmp_path, "day": "day", "segments": "region"}
    sf.audit_nightly(table, **nightly, until="2026-03-01")
    report = sf.audit_nightly(table, **nightly, **HEADING, until="2026-03-02", sections=["changes", "segments"])
    assert report.to_dict()["history"]["previous"] == "2026-03-01"
    assert titles(report) == ["Findings", "Segments", "Change over time"]
    assert all(words in text for text in forms(report) for words in HEADING.values())


def test_result_tables_tell_plain_audits_apart_by_name(loans, tmp_path):
    for name, title in (("a", "Draft"), ("a", "Final"), ("b", "Final")):
        sf.write_tables(sf.audit(loans[:500], **DECISION, name=name, title=title, tags={"v": 1}), tmp_path)
    tags, runs = (pd.read_parquet(tmp_path / name) for name in ("tags", "runs"))
    assert sorted(tags[["name", "tag", "value"]].to_numpy().tolist()) == [["a", "v", "1"], ["b", "v", "1"]]
    assert [json.loads(config)["about"]["title"] for config in runs["config"]] == ["Final", "Final"]


def test_a_gate_on_days_is_refused_before_the_scan():
    with pytest.raises(sf.OptionError, match="compares days"):
        sf.audit("no such file.csv", **DECISION, fail_on="change")
    with pytest.raises(sf.OptionError, match="Only a nightly run"):
        sf.compare("no such file.csv", "nor this.csv", protected="race", fail_on="change")


@pytest.mark.parametrize(
    "asked", [DECISION, {"protected": "race", "amount": "apr", "favorable": "low"}], ids=["decision", "amount"]
)
def test_the_opening_counts_people_only_where_it_knows_them(loans, asked):
    table = loans[:900].assign(who=lambda t: t["id"] // 3)
    unit = "rows" if "amount" in asked else "decisions"
    for more, figure in (
        ({}, "**Rows:** 900 (none left out)"),
        ({"person": "id"}, "**People:** 900 (none left out)"),
        ({"person": "who"}, f"**People:** 300 (in 900 {unit}, none left out)"),
    ):
        assert figure in sf.audit(table, **asked, **more).to_markdown()
