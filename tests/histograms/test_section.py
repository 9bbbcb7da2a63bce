import json
from pathlib import Path

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.display.blocks import Paragraph, Table
from sparkfair.display.sections.histograms import distances


def measured(old_widows, *more):
    """Widows are older. Everyone is selected at 40%, but for the old widows."""
    cells = [("widow", "old", old_widows, 900 - old_widows), ("widow", "young", 120, 180), *more]
    cells += [("wife", "old", 400, 600), ("wife", "young", 1600, 2400)]
    rows = [(status, age, y, n) for status, age, *sizes in cells for y, n in zip((1, 0), sizes, strict=True)]
    table = pd.DataFrame(rows, columns=["status", "age", "y", "n"])
    counts = sf.count(table, protected=["status", "age"], outcome="y", favorable=1, frequency="n")
    return sf.linf(counts, by="status").to_dict()


def text_of(test):
    lines = []
    for block in distances({"linf": test}):
        if isinstance(block, Table):
            lines += [" | ".join(row) for row in block.shown(100)[1]]
        elif isinstance(block, Paragraph):
            lines.append(block.text)
    return "\n".join(lines)


def test_a_distance_that_who_applied_explains_is_no_failure():
    text = text_of(measured(360))
    assert "The distance is over 0.1 in 2 of 2 comparisons." in text and "beyond chance in none of them" in text
    assert "status = widow | 480 | 0.444 | 0.000" in text and "fail" not in text


def test_an_excess_is_given_with_its_four_shares():
    text = text_of(measured(60))
    assert "beyond chance in 1 of them" in text and "excess over 0.1, beyond chance" in text
    assert "The two gaps differ by 0.321, which is the excess. The gap is narrower" in text
    assert "33.3% of status = widow and 21.1% of everyone" in text or "66.7% of status = widow and 78.9%" in text


def test_a_level_that_is_shut_out_is_named():
    assert "Undecided, with no excess measured: status = single." in text_of(measured(360, ("single", "old", 0, 99)))


def test_a_stored_report_without_the_excess_renders():
    stored = json.loads((Path(__file__).parents[1] / "report" / "report_v1.json").read_text(encoding="utf-8"))
    text = text_of(stored["linf"])
    assert "No excess is given." in text and "fail" not in text


@pytest.mark.parametrize(
    "key",
    ["n", "distance", "passed", "margin", "worst_cell", "excess", "excess_margin", "beyond_chance", "excess_cell"],
)
def test_any_figure_may_be_withheld(key):
    test = measured(60)
    for comparison in test["comparisons"]:
        comparison[key] = None
    text = text_of(test)
    assert text and "None" not in text
