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


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("verdict:sex", [("verdict", "INVESTIGATE", "sex")]),
        (" Verdict : Home town >= monitor ", [("verdict", "MONITOR", "Home town")]),
        ("caution, MSD > .1,linf", [("verdict", "CAUTION", None), ("msd", 0.1, None), ("linf", None, None)]),
        (
            "rows<1,000,rows:a, b<2_000,new",
            [("rows", 1000, None), ("rows", 2000, "a, b"), ("new", "INVESTIGATE", None)],
        ),
        ("impact_ratio:age>=40<0.8", [("impact_ratio", 0.8, "age>=40")]),
        ("drift>0.05,change:ns:race", [("drift", 0.05, None), ("change", None, "ns:race")]),
    ],
)
def test_the_grammar_reads_what_it_writes(written, read):
    gates = gates_of(written)
    assert [(gate.name, gate.limit, gate.attribute) for gate in gates] == read
    assert gates_of([str(gate) for gate in gates]) == gates


@pytest.mark.parametrize(
    ("gate", "message"),
    [
        ("rows>=1000", "needs < and a whole number"),
        ("rows<0.5", "a whole number"),
        ("rows", "put it in quotes"),
        ("msd:sex", "all attributes at once"),
        ("change>0.1", "takes no limit"),
        ("new>=CAUTION", "one of 'MONITOR', 'INVESTIGATE'"),
        ("true_positive_rate>0.1", "Did you mean 'true_positive_rate_gap'"),
        ([{"verdict": "sex"}], "no space after its colon"),
    ],
)
def test_a_gate_that_cannot_be_read_is_explained(gate, message):
    with pytest.raises(sf.OptionError, match=message):
        gates_of(gate)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"fail_on": "verdict:sexx"}, "Did you mean 'sex'"),
        ({"fail_on": "impact_ratio:sex<0.8", "by": "race"}, "Add that to `by`"),
        ({"fail_on": "true_positive_rate_gap>0.1"}, "needs `label`"),
        ({"fail_on": "rows:sex<2", "suppress_below": 10}, "hidden group"),
        ({"fail_on": "drift", "drift": False}, "`drift` is off"),
    ],
)
def test_a_gate_that_could_never_be_decided_is_refused_before_any_reading(tmp_path, options, message):
    with pytest.raises(sf.OptionError, match=message):
        sf.audit_nightly(tmp_path / "absent.csv", state=tmp_path / "state", day="day", **OPTIONS, **options)


@pytest.mark.parametrize("gate", ["new", "drift", "change", "verdict:sexx", "false_positive_rate_gap>0.1"])
@pytest.mark.parametrize("more", [{}, {"segments": "model"}])
def test_a_plain_audit_refuses_them_too_and_those_that_compare_days(tmp_path, gate, more):
    with pytest.raises(sf.OptionError, match="The gate"):
        sf.audit(tmp_path / "absent.csv", **OPTIONS, **more, fail_on=gate)


def test_a_gate_on_one_attribute_ignores_the_others():
    rows = table(300, 600).assign(religion="one")
    gates = ["verdict:sex", "verdict:race", "verdict:race>=CAUTION", "verdict:religion"]
    gates += [f"impact_ratio:{name}<0.8" for name in ("sex", "race", "religion")]
    expected = ["tripped", "passed", "passed", "undecided", "tripped", "passed", "undecided"]
    assert statuses(rows, gates, protected=["sex", "race", "religion"]) == expected


def test_a_subgroup_trips_the_verdict_of_each_attribute_that_defines_it():
    rows = table(300, 600)
    rows.loc[rows.race == "B", "sex"] = rows.sex.map({"F": "M", "M": "F"})
    rows = rows.merge(pd.DataFrame({"faith": list("xy")}), how="cross")
    gates = ["verdict:sex", "verdict:race", "verdict:faith", "impact_ratio:sex<0.8"]
    options = {"protected": ["sex", "race", "faith"], "by": [["sex"], ["race"], ["faith"]]}
    assert statuses(rows, gates, **options) == ["tripped", "tripped", "passed", "passed"]


def test_gates_on_error_rates():
    rows = pd.concat([table(600, 800).assign(fit=1), table(200, 250).assign(fit=0)])
    gates = ["true_positive_rate_gap>0.199", "true_positive_rate_gap>0.2", "true_positive_rate_gap:race>0"]
    gates += ["false_positive_rate_gap>0.049", "false_positive_rate_gap:sex>0.05"]
    expected = ["tripped", "passed", "passed", "tripped", "passed"]
    assert statuses(rows, gates, label="fit") == expected
    assert statuses(rows, gates, label="fit", reference={"sex": "F"}, suppress_below=5000) == expected
    few = pd.DataFrame({"race": "C", "sex": "F", "ok": [0, 1], "n": [2, 1], "fit": 1})
    assert statuses(pd.concat([rows, few]), "true_positive_rate_gap:race>0.1", label="fit") == ["passed"]
    unlabeled = pd.concat([rows, few.assign(n=500, fit=None)])
    assert statuses(unlabeled, "true_positive_rate_gap:race>0.1", label="fit") == ["undecided"]
    only_the_selected = rows.assign(fit=rows.fit.where(rows.ok == 1))
    assert statuses(only_the_selected, gates, label="fit") == ["undecided"] * 5


def test_the_least_rows_are_those_analyzed_of_all_or_of_each_known_group():
    more = pd.DataFrame({"race": [None, "A"], "sex": ["F", "X"], "ok": [1, None], "n": [5, 3000]})
    gates = ["rows<4005", "rows<4006", "rows:race<2000", "rows:race<2001", "rows:sex<1"]
    assert statuses(pd.concat([table(5, 5), more]), gates) == ["passed", "tripped", "passed", "tripped", "tripped"]


def test_an_amount_has_verdicts_by_attribute():
    rows = lending(2000).assign(faith="one")
    rows["pay"] = np.random.default_rng(0).normal(100, 5, len(rows)) - 20 * (rows.sex == "Female")
    gates = ["verdict:sex", "verdict:race", "verdict:faith"]
    report = sf.audit(rows, protected=["sex", "race", "faith"], amount="pay", favorable="high", fail_on=gates)
    assert [gate["status"] for gate in report.to_dict()["gates"]] == ["tripped", "passed", "undecided"]
