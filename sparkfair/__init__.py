"""Audit decisions for bias at warehouse scale."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use, so that `import sparkfair` and `sparkfair --help` need no numpy.
_MODULES = {
    "auditing": ["audit", "compare"],
    "counts": ["Counts", "WideCounts", "count", "count_two_samples"],
    "config": ["load_config"],
    "judging": ["GateError", "impact_analysis"],
    "nightly": ["DailyCounts", "audit_nightly", "write_tables"],
    "errors": ["DataError", "LimitError", "OptionError", "SparkfairError"],
    "histograms": ["Linf", "linf"],
    "impact": [
        "Impact",
        "bootstrap",
        "disparate_impact",
        "error_rates",
        "funnel",
        "local_law_144",
        "root_causes",
        "score_analysis",
        "stratified_impact",
    ],
    "mitigation": ["alternatives"],
    "report": ["Report"],
    "rules": ["Between", "Rule"],
    "sampling": ["SampledLinf", "linf_bins", "linf_rows", "stratified_sample"],
    "sources": ["Source", "read"],
    "subgroups": [
        "clearest_gap",
        "discrepancy",
        "held_out",
        "msd",
        "representation",
        "rows_needed",
        "search_subgroups",
        "top_subgroups",
        "worst_ratio",
    ],
}
_HOME = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOME)

if TYPE_CHECKING:
    from sparkfair.auditing import audit, compare
    from sparkfair.config import load_config
    from sparkfair.counts import Counts, WideCounts, count, count_two_samples
    from sparkfair.errors import DataError, LimitError, OptionError, SparkfairError
    from sparkfair.histograms import Linf, linf
    from sparkfair.impact import (
        Impact,
        bootstrap,
        disparate_impact,
        error_rates,
        funnel,
        local_law_144,
        root_causes,
        score_analysis,
        stratified_impact,
    )
    from sparkfair.judging import GateError, impact_analysis
    from sparkfair.mitigation import alternatives
    from sparkfair.nightly import DailyCounts, audit_nightly, write_tables
    from sparkfair.report import Report
    from sparkfair.rules import Between, Rule
    from sparkfair.sampling import SampledLinf, linf_bins, linf_rows, stratified_sample
    from sparkfair.sources import Source, read
    from sparkfair.subgroups import (
        clearest_gap,
        discrepancy,
        held_out,
        msd,
        representation,
        rows_needed,
        search_subgroups,
        top_subgroups,
        worst_ratio,
    )


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module 'sparkfair' has no attribute {name!r}")
    return getattr(importlib.import_module(f"sparkfair.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return __all__
