import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.counts.doubts import likely_codes
from sparkfair.errors import mending

DECISION = {"outcome": "y", "favorable": 1}


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    fico = random.normal(700, 60, 2_000).clip(300, 850).round()
    return pd.DataFrame({"g": random.choice(["a", "b"], 2_000), "fico": fico, "y": random.integers(0, 2, 2_000)})


@pytest.mark.parametrize("code", [1111, 2222, 999, 111, 8888])
@pytest.mark.parametrize("binned", [{}, {"bins": {"fico": [680]}}])
def test_a_repeated_digit_off_the_scale_of_a_control_is_asked_about(loans, code, binned):
    table = loans.assign(fico=loans.fico.where(loans.index % 20 > 0, code))
    asked = {"protected": "g", "controls": "fico", **DECISION, **binned}
    with pytest.raises(sf.DataError, match=f"'fico' holds '{code}', which may be real"):
        sf.adjusted(table, **asked)
    for settled in ("missing", "known"):
        assert len(sf.adjusted(table, **asked, **{settled: {"fico": [code]}}).groups) == 2


def test_a_repeated_digit_among_others_of_its_size_is_honest():
    random = np.random.default_rng(0)
    for most in (1_050, 1_110, 5_000):
        incomes = {*random.uniform(200, most, 60).round(), 1111.0}
        assert likely_codes(sorted(incomes)) == []
    assert likely_codes([*range(18, 81), 88]) == []


def test_codes_in_rows_that_are_left_out_are_named_with_the_others(loans):
    table = loans.assign(age=20 + loans.index % 50)
    table.loc[:9, ["age", "y"]] = 8888, 6
    asked = {"protected": "age", "unfavorable": 0, **DECISION}
    assert sf.count(table, **asked).rows.other_outcome == 10
    table.loc[10:19, "age"] = 9999
    with pytest.raises(sf.DataError, match="holds '8888', '9999', which"):
        sf.count(table, **asked)


@pytest.mark.parametrize(
    ("strays", "mark"),
    [(["3.456,78 €", "tbd"], "€"), (["$1,200.50", "-$3"], "$"), (["EUR 1 200"], "EUR"), (["4.5%"], "%")],
)
def test_figures_with_a_sign_are_to_be_mended_and_not_dropped(strays, mark):
    assert f"written with {mark!r}" in mending(strays, "drop")
    assert mending(["tbd", "Exempt", ">74", "20%-<30%", -5, float("inf")], "drop") == "drop"


def test_a_score_with_a_unit_is_not_called_missing(loans):
    with pytest.raises(sf.DataError, match="written with 'pts'") as raised:
        sf.count(loans.assign(s=[f"{x:.0f} pts" for x in loans.fico]), protected="g", score="s", **DECISION)
    assert "`missing`" not in str(raised.value)


def test_pay_with_a_currency_sign_is_not_called_missing(loans):
    table = loans.assign(pay=[f"3.{x:.0f},78 €" for x in loans.fico])
    with pytest.raises(sf.DataError, match="written with '€'") as raised:
        sf.audit(table, protected="g", amount="pay", favorable="high")
    assert "`missing`" not in str(raised.value)
