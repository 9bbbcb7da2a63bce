"""The change test: what trips it, what must not, and how long a change is reported."""

import datetime
import itertools
import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

import sparkfair as sf
from benchmarks import changes as simulated
from sparkfair.cli import main
from sparkfair.nightly.splitting import DAY
from sparkfair.nightly.watch.comparison import Comparison
from sparkfair.nightly.watch.detection import SPANS, Detector
from sparkfair.nightly.watch.panel import Panel
from sparkfair.nightly.watch.proposals import Proposals, spans_of

RACES = {"A": 0.55, "B": 0.15, "C": 0.24, "D": 0.06}
CELLS = pd.DataFrame(itertools.product(RACES, "FM", range(20, 70, 10)), columns=["race", "sex", "age"])
START, SINCE = datetime.date(2025, 1, 1), 30
COUNTING = {"protected": ["race", "sex", "age"], "frequency": "n", "selected": "ok"}
GAPS = "0.6 * (1 - 0.4 * (race == 'B')) * (1 - 0.15 * (sex == 'F'))"


def date(number):
    return str(START + datetime.timedelta(number))


def days(number, rate, people="1", rows=2000, seed=0, wobble=0.0):
    """A summary table. The rate and the multiple of people are expressions of a cell and its day `t`."""
    rng, table = np.random.default_rng(seed), CELLS.merge(pd.DataFrame({"t": range(number)}), how="cross")
    table["n"] = rng.poisson(rows * table.race.map(RACES) / 10 * table.eval(people, engine="python"))
    noise = rng.normal(0, wobble, (number, len(RACES)))[table.t, pd.factorize(table.race)[0]]
    table["ok"] = rng.binomial(table.n, expit(logit(table.eval(rate, engine="python")) + noise))
    return table.assign(day=table.t.map(date))


@pytest.fixture
def night(tmp_path):
    def run(table, last=None, **options):
        usual = {"state": tmp_path / "state", "day": "day", "window": 30, "drift": False, "max_conditions": 2}
        watching = {"change_since": date(SINCE), "fail_on": "change", "until": last and date(last)}
        return sf.audit_nightly(table, **usual | COUNTING | watching | options)

    return run


def changes(report):
    return [finding["who"] for finding in report.findings if finding["kind"] == "change"]


def gate(report):
    return report.to_dict()["gates"][0]["status"]


def status(report):
    return [each["status"] for each in report.to_dict()["history"]["changes"] if "fall in" in each["key"]]


def test_a_new_gap_is_noticed_long_before_the_window_shows_it(night):
    table = days(42, "0.5 * (1 - 0.33 * (race == 'B') * (t >= 40))")
    assert gate(night(table, 39)) == "passed"
    report = night(table, 41, fail_on=["change", "impact_ratio<0.8", "verdict"])
    assert [each["status"] for each in report.to_dict()["gates"]] == ["tripped", "passed", "tripped"]
    assert changes(report) == ["race = B"]

    [found] = report.to_dict()["history"]["watch"]["changes"]
    periods = table[table.t >= 40], table[table.t < SINCE]
    recent, before = (rows.groupby(rows.race == "B")[["ok", "n"]].sum() for rows in periods)
    assert (found["first"], found["last"], found["n"]) == (date(40), date(41), recent.n[True])
    assert [found["rest_rate"], found["rate"]] == pytest.approx((recent.ok / recent.n).tolist())
    assert [found["baseline_rest_rate"], found["baseline_rate"]] == pytest.approx((before.ok / before.n).tolist())
    assert found["kept"] == pytest.approx(0.67, abs=0.08)
    assert f"A fall began on {date(40)}, at the upright line." in report.to_html()
    assert {"trends", "falls"} <= set(report.figures())


def test_two_subgroups_beside_standing_gaps_are_two_findings(night):
    fall = "(1 - 0.6 * (t >= 40) * (((race == 'D') & (sex == 'F')) | ((race == 'C') & (age >= 50))))"
    assert sorted(changes(night(days(46, f"{GAPS} * {fall}")))) == ["race = C AND age 50–60", "race = D AND sex = F"]


@pytest.mark.parametrize(
    "rate", ["1 - 0.6 * (t >= 32) * (race == 'B')", "1 - (0.01 + 0.3 * (t >= 32)) * (race == 'B')"]
)
def test_a_fall_where_hardly_anyone_was_refused(night, rate):
    assert changes(night(days(60, rate))) == ["race = B"]


def test_a_gap_that_opens_as_the_majority_gains_is_a_change(night):
    assert changes(night(days(46, "0.4 + 0.2 * (race == 'A') * (t >= 40)")))


@pytest.mark.parametrize(
    "world",
    [
        {"rate": GAPS},
        {"rate": f"{GAPS} * (1 - 0.5 * (t >= 40))"},
        {"rate": f"{GAPS} + 0.25 * (t >= 40)"},
        {"rate": f"1 - (1 - {GAPS}) * (1 - 0.5 * (t >= 40))"},
        {"rate": GAPS, "people": "1 + 5 * (t >= 40) * (race == 'B') * (age < 40)"},
        {"rate": f"{GAPS} * (1 - 0.3 * (t % 7 > 4) * (race == 'C'))", "people": "1 - 0.6 * (t % 7 > 4)"},
        {"rate": GAPS, "wobble": 0.15},
        {"rate": "0.5 - 0.2 * (sex == 'F') * (t < 40)"},
        {"rate": "0.5 - 0.2 * (sex == 'F') * (race == 'A') * (t < 40) - 0.1 * (race == 'B')"},
    ],
    ids=["gaps", "ratio", "difference", "refusals", "applicants", "weekends", "wobble", "closing", "closing in part"],
)
def test_what_is_no_change_even_with_a_million_rows_a_day(night, world):
    table = days(62, **world, rows=1_000_000)
    assert [changes(night(table, last, window=1)) for last in (41, 61)] == [[], []]


def test_a_shift_between_strata_is_no_change(night):
    easy, hard = days(46, "0.7 + 0 * t", "1 - 0.8 * (race == 'B') * (t >= 40)"), days(46, "0.2 + 0 * t")
    table = pd.concat([easy.assign(job="easy"), hard.assign(job="hard")])
    assert changes(night(table)) == ["race = B"]
    assert changes(night(table, strata="job", recount=True)) == []


def with_canary(number, stable, canary, present="1"):
    parts = {"stable": days(number, stable, rows=1900), "canary": days(number, canary, present, rows=100, seed=1)}
    return pd.concat([table.assign(model=name) for name, table in parts.items()])


@pytest.mark.parametrize("launched", [0, 27, 40])
def test_a_change_in_a_canary_with_a_twentieth_of_the_rows_is_named(night, launched):
    table = with_canary(52, GAPS, f"{GAPS} * (1 - 0.7 * (sex == 'F') * (t >= 40))", f"1 * (t >= {launched})")
    report = night(table, segments="model", fail_on=["change", "change:sex", "change:race"])
    data = report.to_dict()
    assert changes(report) == ["sex = F, in model = canary"]
    assert [each["status"] for each in data["gates"]] == ["tripped", "tripped", "passed"]
    assert data["gates"][0]["reason"].endswith("in model = canary.")
    assert data["segments"]["parts"][0]["segment"] == "model = canary"
    [found] = data["history"]["watch"]["changes"]
    recent = table[(table.model == "canary") & (table.sex == "F") & (table.day >= found["first"])]
    assert (found["n"], found["borrowed_baseline"]) == (recent.n.sum(), launched > 0)
    assert changes(night(table, recount=True)) == []


def test_a_new_model_that_takes_all_the_rows_is_held_against_the_old(night):
    table = days(42, "0.5 * (1 - 0.4 * (race == 'B') * (t >= 40))")
    report = night(table.assign(model=np.where(table.t < 40, "v1", "v2")), segments="model")
    assert changes(report) == ["race = B, in model = v2"]


def test_a_segment_s_change_ends_when_it_leaves_the_window(night):
    table = with_canary(52, GAPS, f"{GAPS} * (1 - 0.8 * (sex == 'F'))", "(t >= 40) * (t < 48)")
    seen = [status(night(table, last, segments="model", window=3)) for last in (46, 49, 50, 51)]
    assert seen == [["new"], ["ongoing"], ["resolved"], []]


def test_a_shift_between_segments_is_no_change_and_they_share_alpha(night, monkeypatch):
    alphas, run = [], Detector.run
    monkeypatch.setattr(Detector, "run", lambda self, *earlier: (alphas.append(self.alpha), run(self, *earlier)))
    easy, hard = days(46, "0.7 + 0 * t", "1 - 0.8 * (race == 'B') * (t >= 40)"), days(46, "0.2 + 0 * t")
    assert changes(night(pd.concat([easy.assign(job="easy"), hard.assign(job="hard")]), segments="job")) == []
    assert len(alphas) == 3 and sum(alphas) == pytest.approx(0.05)


def test_a_change_is_reported_until_it_reverts_and_can_come_again(night):
    table = days(72, "0.5 * (1 - 0.4 * (race == 'B') * ((t >= 35) & (t < 50) | (t >= 70)))")
    seen = [status(night(table, last, window=2)) for last in (34, 36, 37, 49, 52, 53, 69, 71)]
    assert seen == [[], ["new"], ["ongoing"], ["ongoing"], ["resolved"], [], [], ["new"]]
    first_run = night(table, 71, window=3).to_dict()["history"]["watch"]["changes"]
    assert [(change["who"], change["first"]) for change in first_run] == [("race = B", date(70))]
    assert gate(night(table, 69, window=4)) == "passed"


def test_a_change_stays_while_its_group_is_away_and_goes_if_its_rows_are_corrected(night):
    away = "1 - (race == 'B') * (t >= 42)"
    table = days(50, "0.5 * (1 - 0.4 * (race == 'B') * (t >= 40))", away)
    assert [status(night(table, last)) for last in (41, 48)] == [["new"], ["ongoing"]]
    assert status(night(days(50, "0.5 + 0 * t", away))) == ["resolved"]


def test_a_change_can_be_accepted_as_the_baseline(night):
    table = days(60, "0.5 * (1 - 0.33 * (race == 'B') * (t >= 40)) * (1 - 0.5 * (race == 'B') * (t >= 56))")
    advice = f"set `baseline_from` to {date(40)} and `change_since` to {date(47)}."
    assert "once that leaves the baseline 7 days" in " ".join(str(night(table, 46)).split())
    assert advice in " ".join(str(night(table, 47)).split())
    accepted = {"baseline_from": date(40), "change_since": date(47)}
    assert [status(night(table, last, **accepted)) for last in (48, 55, 59)] == [["resolved"], [], ["new"]]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"change_since": date(3)}, "it needs 7 days"),
        ({"baseline_from": date(SINCE - 6)}, "it needs 7 days"),
        ({"change_since": date(400)}, "no day from then on"),
        ({"max_cells": 200}, "too many cells"),
    ],
)
def test_a_test_that_cannot_be_made_does_not_pass(night, options, reason):
    found = night(days(35, "0.5 + 0 * t"), fail_on=["change", "verdict"], **options).to_dict()
    assert [each["status"] for each in found["gates"]] == ["undecided"] * 2
    assert reason in found["unmeasured"][-1]


def test_the_gate_needs_a_day(night):
    table = days(2, GAPS)
    with pytest.raises(sf.OptionError, match="Give `change_since`"):
        night(table, change_since=None)
    with pytest.raises(sf.OptionError, match="earlier `baseline_from`"):
        night(table, baseline_from=date(SINCE))


def test_suppression_withholds_figures_and_the_ends_of_ranges(night):
    report = night(days(46, "0.5 * (1 - 0.6 * (race == 'C') * (age >= 50) * (t >= 40))"), suppress_below=10)
    [found] = report.to_dict()["history"]["watch"]["changes"]
    assert {name: value for name, value in found.items() if value} == {
        "who": "race = C AND a range of age",
        "first": date(40),
        "last": date(45),
        "days": 6,
    }
    assert "%" not in report.findings[0]["text"] and gate(report) == "tripped"


def test_the_command_stops_and_its_tables_have_the_name_and_tags(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days(42, "0.5 * (1 - 0.4 * (race == 'B') * (t >= 40))").to_parquet("days.parquet")
    command = "nightly days.parquet --engine local --state s --day day --protected race --frequency n --selected ok"
    command += f" --change-since {date(SINCE)} --fail-on change --name loans --tags model=v2 team=risk"
    assert main([*command.split(), "--tables", "out/", "--json", "report.json"]) == 3
    assert json.loads((tmp_path / "report.json").read_text())["history"]["name"] == "loans"
    tags = pd.read_parquet("out/tags").merge(pd.read_parquet("out/runs"), on="run_key")
    assert tags[["name", "tag", "value"]].to_numpy().tolist() == [["loans", "model", "v2"], ["loans", "team", "risk"]]
    assert pd.read_parquet("out/findings").iloc[0][["who", "status"]].tolist() == ["race = B", "new"]


def test_whole_months_are_read_from_one_file_and_follow_late_rows(tmp_path, cells):
    def by_day(table):
        store = sf.DailyCounts(table, state=tmp_path, day="day", **COUNTING)
        found = store.by_day(START, START + datetime.timedelta(99))
        store.prune()
        dated = table.assign(**{DAY: table.t + START.toordinal()})
        assert cells(found) == cells(sf.count(dated, strata=DAY, categorical=DAY, **COUNTING))
        return {path.name for path in tmp_path.glob("*/counts/*_32d_*")}

    table = days(100, GAPS)
    first = by_day(table)
    second = by_day(table.assign(n=table.n + (table.t == 50)))
    assert len(first) == len(second) == 2 and len(first - second) == 1


def panel_of(table):
    return Panel.of(sf.count(table.assign(**{DAY: table.t}), strata=DAY, categorical=DAY, **COUNTING), 0, SINCE)


def test_the_shares_of_all_rules_add_up_to_one():
    panel = panel_of(days(2, GAPS))
    proposals, rules = Proposals(panel, None, 0), [{}]
    for axis in panel.axes:
        rules = [rule | more for rule in rules for more in [{}, *[{axis.name: None}] * spans_of(axis).shape[1]]]
    assert sum(np.exp(proposals.log_share(rule)) for rule in rules[1:]) == pytest.approx(1)


@pytest.mark.parametrize("rate", ["0.1 + 0 * t", GAPS, "0.93 + 0 * t"])
def test_the_score_of_a_steady_group_is_standard_normal(rate):
    panel = panel_of(days(630, rate))
    inside = panel.inside({"race": np.array([*"ABCD"]) == "B"})
    parts = np.zeros(panel.size, int)
    spans = ((panel.totals(day + 2, day + 3), panel.totals(day, day + 2)) for day in range(0, 630, 3))
    scores = np.array([Comparison(panel, *span, parts).shift(inside).z for span in spans])
    assert abs(scores.mean()) < 0.2 and 0.8 < scores.std() < 1.1


def test_the_spans_share_one_night_s_chance():
    assert sum(SPANS.values()) == pytest.approx(1)


@pytest.mark.slow
def test_steady_years_are_quiet_and_falls_are_noticed_within_nights():
    worlds = simulated.YEARS["and a weekly cycle in volume, mix and rate"]
    assert sum(simulated.raises_a_change(worlds, seed) for seed in range(20)) <= 1
    for fall, most in zip(simulated.FALLS.values(), (2, 3), strict=True):
        worlds = {"": simulated.falling(*fall, 0.5)}
        assert np.median([simulated.nights_to_notice(worlds, seed) for seed in range(15)]) <= most


@pytest.mark.slow
def test_the_simulation_s_screen_hides_no_alarm():
    world = simulated.falling(simulated.SUBGROUP, 0.3, 0.1)
    alarms, hidden = np.sum([simulated.alarms_and_hidden(world, 10, seed) for seed in range(5)], axis=0)
    assert 0 < alarms < 50 and hidden == 0
