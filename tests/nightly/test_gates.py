"""The gates that compare days."""

import pandas as pd
import pytest

import sparkfair as sf


def day(number, women, applied=1000, model="stable"):
    """Of 1,000 men of each race 600 are selected, and this share of the women."""
    sides = [("F", applied, round(women * applied)), ("M", 1000, 600)]
    rows = pd.DataFrame([(race, *side) for race in "AB" for side in sides], columns=["race", "sex", "n", "ok"])
    return rows.assign(day=f"2025-01-{number:02}", model=model)


@pytest.fixture
def night(tmp_path):
    def run(days, last, gates, **options):
        counting = {"protected": ["sex", "race"], "frequency": "n", "selected": "ok"}
        nightly = {"state": tmp_path, "day": "day", "window": 1, "until": f"2025-01-{last:02}"}
        report = sf.audit_nightly(pd.concat(days), fail_on=gates, **counting | nightly | options)
        return [gate["status"] for gate in report.to_dict()["gates"]]

    return run


@pytest.mark.parametrize("options", [{}, {"suppress_below": 5000}], ids=["shown", "hidden"])
def test_a_finding_is_new_once_and_again_when_it_grows_grave(night, options):
    days = [day(number, women) for number, women in enumerate([0.6, 0.52, 0.52, 0.3, 0.3, 0.6], 1)]
    gates = ["new", "new>=MONITOR", "new:sex", "new:race"]
    tripped = [
        [status == "tripped" for status in night(days, last, gates, **options)] for last in (1, 2, 3, 4, 4, 5, 6)
    ]
    quiet, grave = [False] * 4, [True, False, True, False]
    assert tripped == [quiet, [False, True, False, False], quiet, grave, grave, quiet, quiet]


def test_a_known_finding_that_spreads_to_another_segment_is_new(night):
    days = [day(number, 0.3) for number in (1, 2, 3)] + [day(3, 0.3, model="canary")]
    assert [night(days, last, "new", segments="model") for last in (1, 2, 3)] == [["tripped"], ["passed"], ["tripped"]]


def test_an_old_finding_does_not_hide_that_something_is_unmeasured(night):
    days = [day(1, 0.3), day(2, 0.3).assign(race="A")]
    night(days, 1, "new")
    assert night(days, 2, ["new", "new:sex", "new:race"]) == ["undecided", "passed", "undecided"]


@pytest.mark.parametrize("options", [{}, {"suppress_below": 10}], ids=["exact", "rounded"])
def test_drift(night, options):
    days = [day(1, 0.6), day(2, 0.6), day(3, 0.6, applied=2000)]  # from a half of the rows to two thirds
    gates = ["drift", "drift>0.166", "drift>0.167"]
    expected = [["undecided"] * 3, ["passed"] * 3, ["tripped", "tripped", "passed"]]
    assert [night(days, last, gates, **options) for last in (1, 2, 3)] == expected


def test_error_rates_are_undecided_until_labels_come(lake):
    lake.add(0, lake.rows().assign(repaid=None))
    gates = ["true_positive_rate_gap>0.9", "rows<200"]
    report = sf.audit_nightly(lake.path, state=lake.state, day="day", label="repaid", fail_on=gates, **lake.options)
    assert [gate["status"] for gate in report.to_dict()["gates"]] == ["undecided", "passed"]
    assert report.to_dict()["options"]["fail_on"] == gates


def test_no_gate_passes_on_a_stalled_feed_but_a_usual_gap_is_none(night):
    weekdays = [day(number, 0.6) for number in range(1, 18) if number % 7 not in (4, 5)]
    gates = ["verdict", "impact_ratio<0.8", "rows<10", "rows<1000000"]
    assert night(weekdays, 19, gates, window=7) == ["passed"] * 3 + ["tripped"]
    assert night(weekdays, 20, gates, window=7) == ["undecided"] * 3 + ["tripped"]
    assert night(weekdays[:8], 11, gates, window=7)[0] == "undecided"  # one earlier gap is no habit


def test_days_without_data_are_named(lake):
    for number in (1, 4):
        lake.add(number)
    report = sf.audit_nightly(lake.path, state=lake.state, day="day", window=7, until=lake.day(6), **lake.options)
    opening = " ".join(str(report).split())
    assert "have no data: 2024-01-01, 2024-01-03 to 2024-01-04, 2024-01-06 to 2024-01-07." in opening
    assert "may have stalled: the window has no data after 2024-01-05" in opening
