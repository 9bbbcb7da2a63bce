"""Where a report has two figures for one group, it gives both and says why they differ."""

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.display.document import Document
from sparkfair.display.render.layout import layout_of


def estimated(rows, own_rate):
    """Calibrated probabilities, and a decision that depends on true membership alone."""
    random = np.random.default_rng(1)
    p = random.beta(1, 2, rows)
    y = random.random(rows) < np.where(random.random(rows) < p, own_rate, 0.8)
    table = pd.DataFrame({"p_b": p, "p_a": 1 - p, "y": y})
    report = sf.audit(table, outcome="y", favorable=1, probabilities={"g": {"a": "p_a", "b": "p_b"}}, alpha=1e-9)
    a, b = np.linalg.lstsq(table[["p_a", "p_b"]], y * 1.0, rcond=None)[0]
    return report, f"{np.average(y, weights=p) / np.average(y, weights=1 - p):.3f}", f"{b / a:.3f}"


def test_a_finding_gives_a_second_estimate_that_is_past_the_limit(opening):
    report, first, second = estimated(40_000, 0.5)
    (finding,) = report.findings
    assert f"impact ratio of {first}, not under four-fifths" in finding["text"]
    assert f"A second estimate of that ratio is {second}, which is under four-fifths" in finding["text"]
    assert "disagree" not in opening(report) and "regression_ratio" not in str(report)
    assert "| Second estimate |" in report.to_markdown() and f"| {second} |" in report.to_markdown()
    assert max(map(len, str(report).splitlines())) <= 120


def test_with_no_finding_the_opening_gives_both_estimates(opening):
    report, first, second = estimated(1_500, 0.5)
    assert not report.findings
    assert f"under four-fifths: g = b ({first} by the first, {second} by the second)" in opening(report)


def test_estimates_on_one_side_of_the_limit_need_no_sentence(opening):
    report, _, second = estimated(40_000, 0.75)
    assert "A second estimate" not in opening(report) and "disagree" not in opening(report)
    assert f"| {second} |" in report.to_markdown()


def test_a_lucky_reference_is_told_from_the_group_behind_the_verdict(audited, opening):
    report = audited(lucky=(16, 60), large=(500, 2_000), low=(75, 500))
    text = opening(report)
    assert "25.0% for g = large. That is an impact ratio of 0.600" in text
    assert "Against the reference, g = lucky, the ratio is 0.562, and chance could explain the difference.)" in text
    assert "g = lucky, the reference; its verdict rests on a more certain gap, 0.600 against g = large" in text


def test_a_named_reference_is_told_from_it_too_even_on_a_phone(audited, opening):
    report = audited({"reference": {"g": "named"}}, named=(6_000, 10_000), top=(7_000, 10_000), low=(5_400, 10_000))
    text = opening(report)
    assert "Against the reference, g = named, the ratio is 0.900.)" in text
    assert "its verdict rests on a wider gap, 0.771 against g = top" in text
    assert "This group is itself the reference." in report.findings[1]["text"]
    layout = layout_of(Document.of(report.to_dict()).sections[0].blocks[-1], 20)
    name = next(row[0] for row in layout.rows if row[0].text == "low")
    assert name.remark == "the verdict is for a ratio of 0.771 against g = top, not against the reference"
    assert not layout.columns[0].hidden_under


def test_a_hidden_reference_is_not_given_away(audited):
    groups = {"tiny": (5, 6), "large": (500, 1_000), "low": (300, 1_000), "spare": (40, 90)}
    report = audited({"reference": {"g": "tiny"}, "suppress_below": 10}, **groups)
    assert "for g = large" in report.findings[0]["text"] and "Against the reference" not in str(report)


@pytest.mark.parametrize(
    ("more", "opener"),
    [
        ({}, "A separate finding, not part of this one"),
        ({"d": (420, 1_000)}, "Separate findings, not part of this one"),
    ],
)
def test_further_findings_stand_outside_the_first(audited, more, opener):
    report = audited(a=(6_000, 10_000), b=(200, 1_000), c=(400, 1_000), **more)
    assert f"\n\n{opener}: g = " in str(report) and f'</li>\n<li class="note">{opener}' in report.to_html()


def test_probabilities_that_cannot_tell_groups_apart_give_no_second_estimate(opening):
    random = np.random.default_rng(0)
    p = random.beta(1, 5, 10_000).round(3)
    table = pd.DataFrame({"p_b": p, "p_a": (0.85 * (1 - p)).round(3), "y": random.random(len(p)) < 0.8 - 0.15 * p})
    report = sf.audit(table, outcome="y", favorable=1, probabilities={"g": {"a": "p_a", "b": "p_b"}})
    groups = report.impact[0].groups
    assert groups["regression_ratio"].isna().all() and groups["regression_rate"][1] == pytest.approx(0.65, abs=0.06)
    assert "The gap may be wider than is shown for g = b" in opening(report)
