"""Amounts through `sf.audit`: figures, verdicts, gates, outputs and suppression."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparkfair as sf
from sparkfair.cli import main

PAY = {"amount": "pay", "favorable": "high"}
LAW = {"sex": "sex", "men": "M", "variable": "bonus"}


def with_bonus(table):
    return table.assign(bonus=np.where(table["id"] % 3 == 0, 0, table["pay"] // (10 + (table["sex"] == "F"))))


def test_means_medians_and_bands(people):
    table = people(400).assign(pay=lambda t: t["pay"] + t["id"] / 1000)
    found = sf.audit(table, protected="race", reference="a", **PAY).amounts
    groups, by = found.groups.set_index("group"), table.groupby("race")["pay"]
    np.testing.assert_allclose(groups[["mean", "median"]], by.agg(["mean", "median"]))
    tests = [stats.ttest_ind(by.get_group("b"), by.get_group("a"), equal_var=same) for same in (True, False)]
    weaker = min(tests, key=lambda test: test.confidence_interval().low)
    assert groups.loc["b", ["gap_low", "gap_high"]].tolist() == pytest.approx(weaker.confidence_interval())
    assert groups.loc["b", "gap_share"] == pytest.approx(by.mean()["b"] / by.mean()["a"] - 1)
    bands = pd.crosstab(table["race"], pd.qcut(table["pay"], 4), normalize="columns")
    np.testing.assert_allclose(found.bands["share"], bands.to_numpy().ravel())


def test_ties_are_shared_between_bands_and_a_fixed_scale_is_judged():
    table = pd.DataFrame({"sex": ["F"] * 40 + ["M"] * 60, "pay": [45.1] * 40 + [50.3] * 60})
    report = sf.audit(table, protected="sex", **PAY)
    assert report.amounts.bands.query("group == 'F'")["share"].tolist() == pytest.approx([1, 0.6, 0, 0])
    assert report.findings[0]["severity"] == "INVESTIGATE"
    assert not sf.audit(table.assign(pay=45.1), protected="sex", **PAY).findings


def test_which_end_is_good_and_how_large_a_gap_matters(people):
    def first(**asked):
        return sf.audit(people(), protected="race", **PAY | asked).findings[0]

    assert (first()["who"], first()["severity"]) == ("race = b", "INVESTIGATE")
    assert first(favorable="low")["who"] in ("race = a", "race = c")
    assert first(amount_share=0.3)["severity"] == first(amount_gap=20_000)["severity"] == "MONITOR"
    assert "over the limit of 100." in first(amount_gap=100)["text"]


def test_a_gap_in_one_category_is_found_and_the_directives_figures_are_right(people):
    table = people(3000)
    table = with_bonus(
        table.assign(pay=table["pay"] * np.where((table["sex"] == "F") & (table["job"] == "job 1"), 0.9, 1))
    )
    report = sf.audit(table, protected="sex", strata="job", pay_transparency=LAW, reference="M", **PAY)
    assert ("job = job 1 AND sex = F", "INVESTIGATE") in [(f["who"], f["severity"]) for f in report.findings]

    def gap(rows, column, how):
        figures = rows.groupby("sex")[column].agg(how)
        return 1 - figures["F"] / figures["M"]

    figures, paid = report.pay_transparency.figures, table[table["bonus"] > 0]
    expected = [
        gap(t, c, how) for how in ("mean", "median") for t, c in ((table, "pay"), (table, "bonus"), (paid, "bonus"))
    ]
    assert figures["gap"][:6].tolist() == pytest.approx(expected)
    assert figures.query("item == 'e'")["value"].item() == pytest.approx(
        (table.query("sex == 'F'")["bonus"] > 0).mean()
    )
    one = table.query("job == 'job 0'").assign(basic=lambda t: t["pay"] - t["bonus"])
    assert figures.query("item == 'g'")["gap"][:3].tolist() == pytest.approx(
        [gap(one, c, "mean") for c in ("pay", "basic", "bonus")]
    )
    with pytest.raises(sf.DataError, match="is blank or out of that range in 1 row"):
        sf.audit(
            table.assign(bonus=table["bonus"].where(table["id"] > 0)), protected="sex", pay_transparency=LAW, **PAY
        )


def test_spark_gives_the_same_report(people, on_spark, sampled, reader):
    table = with_bonus(people(2000).assign(age=lambda t: 20 + t["id"] % 45, pay=lambda t: t["pay"].where(t["id"] > 9)))
    asked = {"protected": ["sex", "age"], "strata": "job", "weight": "w", "pay_transparency": LAW, **PAY}
    local, found = sf.audit(table, **asked), sf.audit(on_spark(table), **asked)
    for name in ("groups", "bands", "within"):
        pd.testing.assert_frame_equal(getattr(found.amounts, name), getattr(local.amounts, name))
    pd.testing.assert_frame_equal(found.pay_transparency.figures, local.pay_transparency.figures)
    assert found.to_dict()["rows"]["missing_outcome"] == 10


def test_controls_clear_a_gap_that_they_explain_but_the_raw_verdict_stands(people):
    report = sf.audit(people(6000, effect=0), protected="race", controls=["score", "debt"], fail_on="verdict", **PAY)
    assert report.adjusted.verdicts == [{"attribute": "race", "raw": "INVESTIGATE", "adjusted": "OK"}]
    assert "With the controls held equal" in report.findings[0]["text"]
    assert "By race: INVESTIGATE before controls, and OK after." in report.to_markdown()
    assert report.to_dict()["gates"][0]["status"] == "tripped"


@pytest.mark.parametrize("outcome", [PAY, {"outcome": "hired", "favorable": 1}])
def test_a_gap_that_only_controls_show_trips_the_gate_and_reaches_the_tables(people, outcome, tmp_path):
    table = people(6000, effect=-0.5).assign(race=lambda t: t["race"].replace("c", "a"))
    asked = {"protected": "race", "fail_on": "verdict", **outcome}
    sf.audit(table, **asked).raise_for_gates()
    report = sf.audit(table, controls=["score", "debt"], **asked)
    with pytest.raises(sf.GateError, match="by race"):
        report.raise_for_gates()
    sf.write_tables(report, tmp_path)
    (key,) = pd.read_parquet(tmp_path / "findings")["key"]
    assert key.endswith("after controls: race = a")
    report.save(tmp_path / "report.json")
    assert sf.Report.load(tmp_path / "report.json").to_html() == report.to_html()


def test_repeat_applicants_raise_no_more_false_alarms(people):
    alarms = np.zeros((2, 2))
    for seed in range(30):
        table = people(300, seed, effect=0).loc[lambda t: t.index.repeat(4)]
        for i, outcome in enumerate([PAY, {"outcome": "hired", "favorable": 1}]):
            for j, person in enumerate([None, "id"]):
                found = sf.adjusted(table, protected="sex", controls="score", person=person, **outcome)
                alarms[i, j] += found.groups["significant"].any()
    assert alarms[:, 1].max() <= 4 < alarms[:, 0].min()


def test_people_and_rows_are_counted_apart(people):
    table = people()
    assert f"{table['who'].nunique()} (in 1,500 rows" in repr(sf.audit(table, protected="race", person="who", **PAY))


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"outcome": "hired", "favorable": 1, "log": True}, "no effect without `amount`"),
        (PAY | {"fail_on": "impact_ratio<0.8"}, "about selection rates"),
        (PAY | {"features": "score"}, "no selection rates"),
        (PAY | {"pay_transparency": {"sex": "gender", "men": "M"}}, "gender"),
    ],
)
def test_options_that_would_be_ignored_are_refused_before_any_reading(asked, message):
    with pytest.raises(sf.OptionError, match=message):
        sf.audit("no such file.csv", protected="sex", **asked)


def test_suppression_hides_a_small_groups_pay(people):
    table = people().assign(age=lambda t: 20 + t["id"] % 45 + 40 * (t["id"] == 7))
    table.loc[:2, ["race", "pay"]] = "tiny", 31_337
    asked = {"protected": ["race", "age"], "strata": "job", "controls": ["score"], **PAY}
    assert "31337" in sf.audit(table, **asked).to_json()
    report = sf.audit(table, suppress_below=10, **asked)
    for text in (report.to_json(), report.to_html(), report.to_csv(), repr(report)):
        assert "tiny" not in text and "31337" not in text and "31,337" not in text
    shown = pd.DataFrame(report.to_dict()["amounts"]["groups"]).query("attribute == 'race'")
    assert len(shown) and len(table) - shown["n"].sum() >= 10
    assert report.to_dict()["adjusted"]["groups"]


def test_a_configuration(people, tmp_path, capsys):
    people().assign(job=lambda t: t["job"].str[4:]).to_csv(tmp_path / "pay.csv")
    lines = "data: pay.csv\nprotected: [race]\namount: pay\nfavorable: high\nlog: true\ncontrols: [score, job]\n"
    (tmp_path / "audit.yaml").write_text(lines + "categorical: [job]\nfail_on: verdict\n")
    assert main(["audit", "--config", str(tmp_path / "audit.yaml"), "--json", "-"]) == 3
    found = json.loads(capsys.readouterr().out)["adjusted"]
    assert found["kind"] == "log" and [control["levels"] for control in found["controls"]] == [None, 5]


def test_a_group_that_lacks_amounts_is_a_finding(people):
    table = people().assign(pay=lambda t: t["pay"].where((t["sex"] == "M") | (t["id"] % 3 > 0)))
    assert sf.audit(table, protected="sex", **PAY).findings[0]["key"] == "rows left out: sex = F"


def test_the_directive_counts_workers_and_not_payslips(people):
    table = with_bonus(people(500))
    with pytest.raises(sf.DataError, match="one row for each worker"):
        sf.audit(pd.concat([table] * 2), protected="sex", pay_transparency=LAW, person="id", **PAY)


def test_the_directives_figures_are_unrounded_in_the_csv(people):
    table = with_bonus(people(500))
    rows = pd.read_csv(io.StringIO(sf.audit(table, protected="sex", pay_transparency=LAW, **PAY).to_csv()))
    assert rows.query("item == '(a)'")["men"].item() == pytest.approx(table.query("sex == 'M'")["pay"].mean(), 1e-12)


def test_nothing_shown_depends_on_a_hidden_persons_pay(people):
    table = with_bonus(people(1500))
    own = table.query("sex == 'F'").index[:30]
    table.loc[own, ["job", "pay"]] = [("rare", 50_000 + 10 * i) for i in range(30)]
    asked = {"protected": "sex", "strata": "job", "reference": "M", "pay_transparency": LAW, **PAY}

    def audited(pay, **options):
        man = table.query("sex == 'M'").head(1).assign(job="rare", pay=pay, bonus=0.0)
        return sf.audit(
            pd.concat([table.assign(bonus=table["bonus"].clip(upper=table["pay"])), man]), **asked, **options
        )

    plain = audited(90_000)
    assert "sex = M (1 row)" in str(plain.findings) and "under 5 people" in str(plain)
    for pay in (90_000, 40_000):
        report = audited(pay, suppress_below=10)
        data = report.to_dict()
        assert "rare" not in str(report.findings) + str(data["pay_transparency"])
        assert [row["verdict"] for row in data["amounts"]["within"] if row["stratum"]["job"] == "rare"] == [None]
        assert {row["item"] for row in data["pay_transparency"]["figures"]} == set("abcdefg")
        assert "under 5 people" not in str(report)
        assert str(report).count("Some groups are hidden") == 1


def test_variable_pay_is_hidden_if_few_get_it(people):
    table = people(500).assign(bonus=lambda t: 777.0 * (t["id"] < 4))
    report = sf.audit(table, protected="sex", pay_transparency=LAW, suppress_below=10, **PAY)
    assert {row["item"] for row in report.to_dict()["pay_transparency"]["figures"]} == set("acf")


@pytest.mark.parametrize("written", ["${:,.0f}", "{:.0f} €", "{:.1f}%"])
def test_a_control_with_a_unit_is_not_taken_for_categories(people, written):
    table = people().assign(
        limit=lambda t: (7 * t["score"]).map(written.format), branch=lambda t: "B" + (t["id"] % 50).astype(str)
    )
    with pytest.raises(sf.DataError, match="looks like a number"):
        sf.audit(table, protected="race", controls=["branch", "limit"], **PAY)
    assert sf.adjusted(table, protected="race", controls="branch", **PAY).to_dict()["controls"][0]["levels"] == 50


def test_a_gap_in_every_category_is_one_finding(people):
    table = people(3000, jobs=3).assign(pay=lambda t: t["pay"] * np.where(t["sex"] == "F", 0.85, 1))
    (finding,) = sf.audit(table, protected="sex", strata="job", **PAY).findings
    assert finding["who"] == "sex = F" and all(f"job = job {i}" in finding["text"] for i in range(3))
