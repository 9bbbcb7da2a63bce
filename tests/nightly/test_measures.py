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
    assert set(table.section) == {"error_rates", "scores", "calibration", "stages", "strata", "adjusted"}
    women = table[table.name == "sex = Female"].groupby(["section", "measure"]).value.agg(list)
    qualified = loans[(loans.sex == "Female") & (loans.repaid == 1)]
    assert women["error_rates", "true_positive_rate"] == pytest.approx([qualified.approved.mean()])
    assert women["stages", "n"] == [sum(loans.sex == "Female"), loans.screened[loans.sex == "Female"].sum()]
