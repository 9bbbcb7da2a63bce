from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending
from sparkfair.judging.gates import check_gates
from sparkfair.judging.judgement import Judgement
from sparkfair.options.analyses import Criteria
from sparkfair.options.gates import gates_of

OPTIONS = {"protected": ["sex", "race"], "outcome": "ok", "favorable": 1, "frequency": "n"}


def table(women, men, size=1000):
    """Each race has `size` women and men, of whom these many are selected."""
    sides = [("F", 1, women), ("F", 0, size - women), ("M", 1, men), ("M", 0, size - men)]
    return pd.DataFrame([(race, *side) for race in "AB" for side in sides], columns=["race", "sex", "ok", "n"])


@pytest.mark.parametrize(
    ("rows", "gate", "expected"),
    [
        (table(300, 600), "verdict", "tripped"),
        (table(540, 600), "verdict", "passed"),
        (table(540, 600), "verdict >= monitor", "tripped"),
        (table(3, 6, 10), "INVESTIGATE", "passed"),
        (table(3, 6, 10), "CAUTION", "tripped"),
        (table(12, 15, 20), "impact_ratio<0.8", "passed"),
        (table(12, 15, 20), "impact_ratio<0.81", "tripped"),
        (table(400, 600), "msd>0.2", "passed"),
        (table(400, 600), "msd>0.199", "tripped"),
        (table(400, 600), "msd", "tripped"),
        (table(4, 6, 10), "msd", "passed"),
        (table(300, 600), "linf", "passed"),
        (table(0, 600), "linf", "undecided"),
        (table(300, 600).query("sex == 'F'"), "verdict", "undecided"),
        (table(300, 600).query("sex == 'F'"), "impact_ratio<0.8", "undecided"),
    ],
)
def test_gates_on_real_reports(rows, gate, expected):
    report = sf.audit(rows, **OPTIONS, fail_on=gate)
    assert [result["status"] for result in report.to_dict()["gates"]] == [expected]
    if expected == "passed":
        report.raise_for_gates()
    else:
        with pytest.raises(sf.GateError, match=expected) as caught:
            report.raise_for_gates()
        assert caught.value.gates == report.to_dict()["gates"]


def statuses(rows, gates, **options):
    return [gate["status"] for gate in sf.audit(rows, **OPTIONS | options, fail_on=gates).to_dict()["gates"]]


def test_histogram_gates_read_the_excess_beyond_chance():
    gates = ["linf", "linf>0.4", "linf_beyond_margin"]
    skewed = table(6, 6, 10)
    skewed.loc[[0, 1], "n"] *= 4  # more women of one race apply, and all are selected alike
    assert statuses(skewed.assign(n=skewed.n * 1000), gates) == ["passed"] * 3
    biased = table(6, 6, 10)
    biased.loc[[0, 1], "n"] = 1, 9
    assert statuses(biased, gates) == ["passed"] * 3
    assert statuses(biased.assign(n=biased.n * 1000), gates) == ["tripped", "passed", "tripped"]


def test_an_unfinished_search_passes_only_what_its_bound_proves():
    rows = pd.DataFrame(np.indices((2,) * 6).reshape(6, -1).T, columns=[*"abcde", "ok"])
    rows["n"] = np.where(rows.sum(axis=1) % 2, 700, 300)  # fair on every margin
    options = {"protected": [*"abcde"], "by": [[c] for c in "abcde"], "time_limit": 0}
    assert statuses(rows, ["verdict", "msd", "msd>0.001", "msd>0.9"], **options) == ["undecided"] * 3 + ["passed"]


@pytest.mark.parametrize("gate", ["verdict", "impact_ratio<0.8", "msd", "linf"])
def test_an_analysis_that_did_not_run_does_not_pass(gate):
    nothing = Judgement(sf.count(table(5, 5), **OPTIONS), Criteria())
    assert check_gates(gate, nothing)[0]["status"] == "undecided"


@pytest.mark.parametrize("name", ["example.yaml", "nightly.yaml"])
def test_the_shipped_gates_stop_the_planted_bias_and_pass_fair_data(name):
    gates = sf.load_config(Path(__file__).parents[2] / "conf" / name).options["fail_on"]
    options = {"protected": ["race", "sex", "age"], "favorable": 1, "fail_on": gates}
    sf.audit(lending(), outcome="repaid", **options).raise_for_gates()
    with pytest.raises(sf.GateError, match="tripped"):
        sf.audit(lending(), outcome="approved", **options).raise_for_gates()


@pytest.mark.parametrize("gate", ["mds>0.1", "msd<0.1", "msd>10", "msd>nan", "verdict>=OK", "impact_ratio", "", True])
def test_gates_that_make_no_sense_are_refused(gate):
    with pytest.raises(sf.OptionError):
        gates_of([gate])
