"""The long table of further figures."""

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending


def test_every_further_section_reaches_the_table(tmp_path):
    loans = lending(4000).assign(office=lambda rows: rows.index % 3, screened=lambda rows: 1 * (rows.score > 0.1))
    loans["approved"] *= loans.screened
    options = {"outcome": "approved", "favorable": 1, "label": "repaid", "score": "score", "stages": "screened"}
    report = sf.audit(loans, protected="sex", **options, strata="office", controls="income")
    sf.write_tables(report, tmp_path)
    table = pd.read_parquet(tmp_path / "measures")
    assert set(table.section) == {
        "error_rates",
        "scores",
        "calibration",
        "stages",
        "strata",
        "single_strata",
        "adjusted",
    }
    women = table[table.name == "sex = Female"].groupby(["section", "measure"]).value.agg(list)
    qualified = loans[(loans.sex == "Female") & (loans.repaid == 1)]
    assert women["error_rates", "true_positive_rate"] == pytest.approx([qualified.approved.mean()])
    assert women["stages", "n"] == [sum(loans.sex == "Female"), loans.screened[loans.sex == "Female"].sum()]
    own = loans[loans.sex == "Female"]
    assert sum(women["calibration", "n"]) == len(own)
    [adjusted] = report.adjusted.groups.query("group == 'Female'").coefficient
    assert women["adjusted", "coefficient"] == [adjusted]


def test_a_gap_in_one_stratum_and_a_segment_s_error_rates_reach_the_table(tmp_path):
    loans = lending(4000).assign(office=lambda rows: rows.index % 3, model=lambda rows: rows.index % 2)
    options = {"outcome": "approved", "favorable": 1, "label": "repaid", "strata": "office", "segments": "model"}
    sf.write_tables(sf.audit(loans, protected="sex", **options), tmp_path)
    values = pd.read_parquet(tmp_path / "measures").set_index(["section", "part", "name", "measure"]).value
    women = loans[loans.sex == "Female"]
    assert values["single_strata", "office = 1", "sex = Female", "rate"] == women[women.office == 1].approved.mean()
    qualified = women[(women.model == 1) & (women.repaid == 1)]
    assert values["segment_error_rates", "model = 1", "sex = Female", "true_positive_rate"] == qualified.approved.mean()
