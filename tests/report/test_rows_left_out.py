"""A report and an error tell truly which rows were not analyzed, and why."""

import pandas as pd
import pytest

import sparkfair as sf

FUNNEL = {"protected": "sex", "outcome": "step", "reached": ["applied", "seen", "hired"]}


@pytest.fixture
def path(tmp_path):
    steps = ["applied", "seen", "hired", "Auto-rejected", "auto-rejected "]
    rows = [(sex, job, step) for sex in (1, 2) for job in "xy" for step in steps] * 20
    pd.DataFrame(rows, columns=["sex", "job", "step"]).to_csv(tmp_path / "steps.csv", index=False)
    return tmp_path / "steps.csv"


def test_a_filter_is_said_to_have_chosen_the_rows(path):
    chosen = sf.audit(sf.Source(path, where={"step": FUNNEL["reached"]}, engine="local"), **FUNNEL).to_markdown()
    assert "240 (chosen by a filter, and then none left out)" in chosen and "A filter chose these rows" in chosen
    assert "a filter" not in sf.audit(sf.Source(path, engine="local"), **FUNNEL).to_markdown().lower()


def test_values_on_neither_side_are_named_unless_small_groups_are_hidden(path):
    table = pd.read_csv(path)
    (note,) = sf.audit(table, **FUNNEL).to_dict()["notes"]
    assert "160 rows in which step holds 'Auto-rejected'. " in note and "`reached`" in note
    assert "rejected" not in str(sf.audit(table, **FUNNEL, suppress_below=5).to_dict())


@pytest.mark.parametrize("call", [sf.count, sf.audit])
def test_a_filter_that_leaves_no_row_is_named(path, call):
    source = sf.Source(path, where={"sex": "Female"}, engine="local")
    with pytest.raises(sf.DataError, match=r"no rows.*the filter \(sex is Female\)") as raised:
        call(source, **FUNNEL, recode={"sex": {1: "Male", 2: "Female"}})
    assert str(raised.value).count("as they are in the file") == 1
    with pytest.raises(sf.OptionError, match="as they are in the file"):
        call(source, **FUNNEL | {"protected": "job"}, recode={"sex": {2: "Female"}})


def test_where_nobody_was_selected_the_hint_names_an_option_that_applies(path):
    totals = pd.DataFrame({"sex": ["F", "M"], "n": [40, 50], "hires": [0, 0]})
    with pytest.raises(sf.DataError, match=r"'hires' is 0 in every row.*set `selected`"):
        sf.count(totals, protected="sex", frequency="n", selected="hires")
    with pytest.raises(sf.DataError, match="end `reached` with one of"):
        sf.count(pd.read_csv(path).query("step != 'hired'"), **FUNNEL)


def test_a_file_name_is_no_filter(path):
    assert "a filter" not in sf.audit(path.rename(path.with_name("jobs where we hired.csv")), **FUNNEL).to_markdown()
