"""Every option of every public call is in its signature, and is checked before any data is read."""

import inspect

import pytest

import sparkfair as sf
from sparkfair import mitigation

CALLS = [getattr(sf, name) for name in sf.__all__ if inspect.isfunction(getattr(sf, name))]
STAGES = [getattr(mitigation, name) for name in mitigation.__all__ if hasattr(getattr(mitigation, name), "fit")]
DECISION = {"protected": ["sex"], "outcome": "hired", "favorable": 1}


@pytest.mark.parametrize(
    "call", [*CALLS, mitigation.before_and_after, sf.DailyCounts.__init__], ids=lambda c: c.__name__
)
def test_no_call_hides_its_options(call):
    parameters = inspect.signature(call).parameters.values()
    assert not [p for p in parameters if p.kind is p.VAR_KEYWORD]
    assert not [p for p in parameters if p.kind is p.KEYWORD_ONLY and f"{p.name}: " not in call.__doc__]


@pytest.mark.parametrize("stage", STAGES, ids=lambda stage: stage.__name__)
def test_no_stage_hides_its_options(stage):
    assert set(inspect.signature(stage).parameters) == set(stage.declarations()) > {"protected", "outcome"}


@pytest.mark.parametrize(
    "option",
    [
        {"value_sets": "no"},
        {"seed": -1},
        {"design": "x"},
        {"time_limit": float("nan")},
        {"top": 0},
        {"delta": 2},
        {"linf_against": "all"},
        {"max_cells": True},
        {"small_share": "2%"},
        {"fail_on": "verdikt"},
    ],
    ids=lambda option: next(iter(option)),
)
def test_a_bad_option_is_refused_before_the_data_is_opened(option):
    with pytest.raises(sf.OptionError):
        sf.audit("no such file.csv", **DECISION, **option)


def test_min_size_is_never_the_size_of_a_small_group():
    with pytest.raises(sf.OptionError, match="small_size"):
        sf.disparate_impact(None, min_size=0)
