"""The summary that 6 RCNY 5-303 has an employer publish."""

import datetime
import json
import re

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.cli import main
from sparkfair.impact.law144.categories import RACES, compared_with

COLUMNS = {"sex": "c_sex", "race": "c_race"}
HIRED = COLUMNS | {"outcome": "c_hired", "favorable": 1}
STATED = {
    "tool": "Screener 2",
    "audit_date": "today",
    "distribution_date": "2024-09-01",
    "data_kind": "historical",
    "data_source": "Our tracking system",
    "data_explanation": "Everyone screened in 2025",
}


@pytest.fixture(scope="module")
def table():
    random, n = np.random.default_rng(0), 2000
    made = pd.DataFrame(
        {
            "c_sex": random.choice(["Female", "Male", None], n, p=[0.45, 0.45, 0.1]),
            "c_race": random.choice(["White", "Black", "Asian", "Declined to say"], n),
            "c_score": random.integers(0, 1000, n),
            "c_style": random.choice(["lead", "plan", "build"], n),
        }
    )
    made.loc[:2, ["c_sex", "c_race"]] = "Female", "Two or More Races"
    return made.assign(c_hired=(made["c_score"] > 700).astype(int))


def summary(data, **options):
    return sf.local_law_144_summary(data, **STATED | options)


def section(page, title):
    return page.split(f"\n## {title}\n")[1].split("\n## ")[0]


def assert_rates(text, table, chosen):
    known = table.assign(chosen=chosen).replace("Declined to say", None)
    for by in (["c_sex"], ["c_race"], ["c_sex", "c_race"]):
        groups = known.groupby(by)["chosen"].agg(["size", "sum", "mean"]).reset_index()
        for *names, n, selected, rate in groups.itertuples(index=False):
            assert f"| {', '.join(names)} | {n} | {selected} | {rate:.1%} | {rate / groups['mean'].max():.3f} |" in text
        assert f"is unknown: {len(table) - groups['size'].sum()} individuals." in text
    assert f"unknown sex or race/ethnicity:** {len(table) - groups['size'].sum()}\n" in text


def test_a_tool_that_selects_and_scores_has_all_that_the_rule_asks_for(table):
    found = summary(table, **HIRED, score="c_score", audit_date="2026-03-02", auditor="Audit Co", period=2025)
    page = found.to_markdown()
    assert_rates(section(page, "Selection rates"), table, table["c_hired"])
    assert_rates(section(page, "Scoring rates"), table, table["c_score"] > table["c_score"].median())
    assert "| Male, Two or More Races | 0 | 0 | – | none |" in page
    for text in (page, found.to_html(), " ".join(str(found).split())):
        stated = ("March 2, 2026", "September 1, 2024", "Screener 2", "Audit Co", "Our tracking", "Everyone screened")
        assert all(words in text for words in (*stated, "no impact ratio: Hispanic or Latino; Native Hawaiian"))
        assert not re.search("independen|complian|complies|c_(sex|race|score|hired)|<details", text, re.IGNORECASE)
    assert json.loads(found.to_json())["statements"]["audit_date"] == "2026-03-02"


@pytest.mark.parametrize(
    ("asked", "titles", "low"),
    [
        ({"outcome": "c_hired", "favorable": 1}, ["Selection rates"], False),
        ({"score": "c_score"}, ["Scoring rates"], False),
        ({"score": "c_score", "favorable": "low"}, ["Scoring rates"], True),
        ({"score": "c_score", "cutoff": 300, "favorable": "low"}, ["Selection rates", "Scoring rates"], True),
        (HIRED | {"score": "c_score", "favorable_scores": "low"}, ["Selection rates", "Scoring rates"], True),
    ],
)
def test_the_rates_follow_from_what_the_tool_gives(table, asked, titles, low):
    page = summary(table, **COLUMNS | asked).to_markdown()
    assert re.findall("^## (.*)", page, re.MULTILINE)[1:-1] == titles and ("scored below" in page) == low
    if low:
        assert_rates(section(page, "Scoring rates"), table, table["c_score"] < table["c_score"].median())


def test_each_class_has_its_tables_and_none_is_lost(table):
    page = summary(table, **COLUMNS, outcome="c_style", classes=["lead", "plan", "build"]).to_markdown()
    for style in ("lead", "plan", "build"):
        assert_rates(section(page, f"Classified as {style}"), table, table["c_style"] == style)
    with pytest.raises(sf.DataError, match="Add it to `classes`"):
        summary(table, **COLUMNS, outcome="c_style", classes=["lead", "plan"])


def test_marks_for_a_missing_result_apply_to_their_own_column(table):
    marked = table.assign(c_score=table["c_score"].mask(table.index < 10, -1), c_hired=[9] * 30 + [0, 1] * 985)
    found = summary(marked, **HIRED, score="c_score", missing={"c_score": -1, "c_hired": 9})
    assert (found.selection.not_assessed, found.scoring.not_assessed) == (30, 10)
    assert "no result to count:** 30" in found.to_markdown() and "1,970 and 1,990" in found.reminders[-1]


def test_an_excluded_category_keeps_its_figures_and_has_the_justification(table):
    page = summary(table, **HIRED, exclude_small=True, exclusion_reason="Too few to compare.").to_markdown()
    assert re.search(r"\| Two or More Races \| 3 \| \d \| [\d.]+% \| excluded \|", page)
    assert "justification: Too few to compare." in page
    assert "justification" not in summary(table[3:], **HIRED, exclude_small=True, exclusion_reason="x").to_markdown()


def test_test_data_is_explained(table):
    found = summary(table, **HIRED, data_kind="test", test_data_reason="Never used", test_data_origin="A <b>panel")
    assert "not used</dt><dd>Never used" in found.to_html() and "A &lt;b&gt;panel" in found.to_html()


def test_everything_that_is_lacking_is_asked_for_at_once_and_before_the_scan():
    with pytest.raises(sf.OptionError) as refusal:
        sf.local_law_144_summary("no such file.csv", **HIRED, data_kind="test", exclude_small=True)
    wanted = {*STATED, "test_data_reason", "test_data_origin", "exclusion_reason"} - {"data_kind"}
    assert set(re.findall(r"\n  `(\w+)`", str(refusal.value))) == wanted


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (COLUMNS, "Give the tool's results"),
        (HIRED | {"audit_date": "2999-01-01"}, "in the future"),
        (HIRED | {"distribution_date": "01/02/2025"}, "takes a date"),
        (HIRED | {"test_data_reason": "x"}, "is historical"),
        (HIRED | {"exclusion_reason": "x"}, "no effect"),
        (HIRED | {"weight": "w"}, "count people"),
        (HIRED | {"strata": "job"}, "Unknown option"),
        (HIRED | {"classes": [0, 1]}, "drop 'favorable'"),
        (HIRED | {"favorable_scores": "low"}, "needs both"),
        (COLUMNS | {"score": "s", "favorable": 1}, "'high' or 'low'"),
        (COLUMNS | {"outcome": "y", "classes": [1, "1"]}, "distinct"),
    ],
)
def test_bad_options_are_refused_before_the_scan(asked, message):
    with pytest.raises(sf.OptionError, match=message):
        summary("no such file.csv", **asked)


def test_codes_must_be_named(table):
    coded = table.assign(c_sex=table["c_sex"].map({"Male": 1, "Female": 2}))
    with pytest.raises(sf.OptionError, match="holds codes"):
        summary(coded, **HIRED)
    named = summary(coded, **HIRED, recode={"c_sex": {1: "Male", 2: "Female"}})
    assert_rates(named.to_markdown(), table, table["c_hired"])


def test_reminders_are_for_the_publisher(table):
    assert len(summary(table[3:], **HIRED).reminders) == 1
    only_by_race = table.assign(c_sex=table["c_sex"].mask(table.index < 3, None))
    assert "under 5 people" in summary(only_by_race, **HIRED).reminders[-1]
    old = datetime.date.today() - datetime.timedelta(370)
    found = summary(table.replace("Asian", "Other"), **HIRED, audit_date=old)
    _, stale, names, few = found.reminders
    assert "over a year old" in stale and "'Other'" in names and "under 5 people" in few
    assert "Nobody who was assessed" not in found.to_markdown()  # "Other" may hold any of the standard categories


def test_the_standard_categories_are_recognised():
    spellings = ["White (Not Hispanic or Latino)", "Non-Hispanic Black", "Hispanic/Latino", "Asian Indian", *RACES]
    assert compared_with(RACES, spellings) == (["Asian Indian"], [])


def test_the_command_takes_a_configuration_and_flags(table, tmp_path, capsys):
    table.to_csv(tmp_path / "a.csv", index=False)
    given = HIRED | STATED | {"data": "a.csv", "outputs": {"html": "page.html"}, "tool": "Old"}
    (tmp_path / "a.yaml").write_text(json.dumps(given))
    flags = ["--engine", "local", "--score", "c_score", "--tool", "Screener 2", "--markdown", "-"]
    assert main(["ll144", "--config", str(tmp_path / "a.yaml"), *flags]) == 0
    (out, err), expected = capsys.readouterr(), summary(table, **HIRED, score="c_score")
    assert out == expected.to_markdown() and (tmp_path / "page.html").read_text("utf-8") == expected.to_html()
    assert "independent auditor" in err
    assert main(["ll144", "--config", str(tmp_path / "a.yaml"), "--html", str(tmp_path / "a.csv")]) == 2


def test_spark_gives_the_same_page(spark, table):
    asked = HIRED | {"score": "c_score"}
    frame = spark.createDataFrame(table.fillna(""))
    assert summary(frame, **asked).to_markdown() == summary(table, **asked).to_markdown()


@pytest.fixture(scope="module")
def repeated(table):
    """Most people apply several times. Some give their sex only once, and some give two races."""
    random = np.random.default_rng(1)
    who = random.integers(0, 800, len(table))
    rows = table.assign(who=who, **{name: table[name].to_numpy()[who] for name in ("c_sex", "c_race")})
    rows["c_sex"] = rows["c_sex"].mask(random.random(len(rows)) < 0.2, None)
    return rows.assign(c_race=rows["c_race"].mask(random.random(len(rows)) < 0.03, "Asian"))


def people_of(rows, best="max"):
    def agreed(values):
        given = set(values.dropna()) - {"Declined to say"}
        return given.pop() if len(given) == 1 else None

    return rows.groupby("who").agg({"c_sex": agreed, "c_race": agreed, "c_hired": "max", "c_score": best})


@pytest.mark.parametrize("end", ["high", "low"])
def test_each_person_is_counted_once(repeated, end):
    page = summary(repeated, **HIRED, score="c_score", favorable_scores=end, person="who").to_markdown()
    people = people_of(repeated, "max" if end == "high" else "min")
    lead = (people["c_score"] - people["c_score"].median()) * (1 if end == "high" else -1)
    assert_rates(section(page, "Selection rates"), people, people["c_hired"])
    assert_rates(section(page, "Scoring rates"), people, lead > 0)
    assert "as selected if they ever were" in page and "with their best score" in page and "Each row" not in page
    assert "Each row of the data is counted as one person." in summary(repeated, **HIRED).to_markdown()


def test_a_person_is_in_every_class_that_they_were_given(repeated):
    asked = {"outcome": "c_style", "classes": ["lead", "plan", "build"], "person": "who"}
    page = section(summary(repeated, **COLUMNS, **asked).to_markdown(), "Classified as plan")
    assert_rates(page, people_of(repeated), (repeated["c_style"] == "plan").groupby(repeated["who"]).any())
    assert "in every class that they were ever given" in page


@pytest.mark.parametrize("method", ["selection", "scoring"])
@pytest.mark.parametrize("repeats", [True, False])
def test_an_audits_tables_count_each_person_once_too(repeated, method, repeats):
    rows = repeated if repeats else repeated.drop_duplicates("who")
    decision = {"outcome": "c_hired", "favorable": 1, "score": "c_score"}
    asked = decision | {"protected": ["c_sex", "c_race"], "person": "who", "ll144": COLUMNS | {"method": method}}
    found = sf.audit(rows, **asked)
    expected = sf.local_law_144(people_of(rows), **COLUMNS, **decision, method=method)
    assert found.to_dict()["ll144"]["tables"] == expected.to_dict()["tables"] and "counted once" in str(found)
    assert ("ll144" in sf.audit(rows, **asked, suppress_below=5).to_dict()) != repeats
    if repeats:
        with pytest.raises(sf.OptionError, match="give the rows as `data`"):
            sf.local_law_144(found.counts, **COLUMNS, method=method)


def test_a_score_that_is_no_number_is_refused_for_people_too(repeated):
    rows = repeated.assign(c_score=repeated["c_score"].astype(str).mask(repeated.index == 5, "good"))
    with pytest.raises(sf.DataError, match="number"):
        summary(rows, **COLUMNS, score="c_score", person="who")


def test_spark_counts_each_person_once(spark, repeated):
    asked = HIRED | {"score": "c_score", "person": "who"}
    frame = spark.createDataFrame(repeated.fillna(""))
    assert summary(frame, **asked).to_markdown() == summary(repeated, **asked).to_markdown()
