"""One cause is one finding."""

import pytest

import sparkfair as sf
from sparkfair.demo import lending

DECISION = {"protected": ["race", "sex"], "outcome": "approved", "favorable": 1}


def test_a_cell_and_a_searched_rule_for_the_same_people_are_one_finding():
    findings = sf.audit(lending(), **DECISION).findings
    (women,) = [finding for finding in findings if finding["who"] == "race = Black AND sex = Female"]
    assert women is findings[0] and women["severity"] == "INVESTIGATE"
    cell, searched = women["evidence"]
    assert cell["severity"] == "INVESTIGATE" and "for race = Black AND sex = Male" in cell["text"]
    assert searched["severity"] == "MONITOR" and "of everyone else" in searched["text"]


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("more", [{}, {"label": "repaid", "score": "score"}, {"strata": "region"}], ids=str)
def test_nobody_is_listed_twice(seed, more):
    named = [finding["who"] for finding in sf.audit(lending(40_000, seed), **DECISION, **more).findings]
    assert named and len(named) == len(set(named))
