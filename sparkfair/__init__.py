"""Audit decisions for bias at warehouse scale."""

from typing import TYPE_CHECKING

from sparkfair.lazy import lazy_names

__version__ = "0.2.0"

__all__, __getattr__ = lazy_names(__name__)

if TYPE_CHECKING:
    from sparkfair.auditing import audit, compare
    from sparkfair.config import load_config
    from sparkfair.controls.causes import root_causes
    from sparkfair.controls.pairs import matched_pairs
    from sparkfair.controls.regression import adjusted
    from sparkfair.counts.counting import count, count_two_samples
    from sparkfair.counts.counts import Counts
    from sparkfair.counts.rules import Between, Rule
    from sparkfair.counts.wide import WideCounts
    from sparkfair.errors import DataError, GateError, LimitError, OptionError, SparkfairError
    from sparkfair.histograms.exact import linf
    from sparkfair.histograms.results import Linf
    from sparkfair.histograms.subsampled import SampledLinf, linf_bins, linf_rows
    from sparkfair.impact.bootstrap.percentiles import bootstrap
    from sparkfair.impact.classes import outcome_classes
    from sparkfair.impact.law144.summary import local_law_144_summary
    from sparkfair.impact.law144.tables import local_law_144
    from sparkfair.impact.models.confusion import error_rates
    from sparkfair.impact.models.scores import score_analysis
    from sparkfair.impact.ratios import Impact, disparate_impact
    from sparkfair.impact.stages import funnel
    from sparkfair.impact.strata.stratified import stratified_impact
    from sparkfair.io.opening import read
    from sparkfair.io.source import Source
    from sparkfair.judging.analysis import impact_analysis
    from sparkfair.mitigation.search.cutoffs import alternatives
    from sparkfair.nightly.job import audit_nightly
    from sparkfair.nightly.store import DailyCounts
    from sparkfair.nightly.tables import write_tables
    from sparkfair.report.report import Report
    from sparkfair.sampling.drawing import stratified_sample
    from sparkfair.subgroups.gaps import discrepancy
    from sparkfair.subgroups.maximum import msd, top_subgroups
    from sparkfair.subgroups.population import representation
    from sparkfair.subgroups.ratios import clearest_gap, worst_ratio
    from sparkfair.subgroups.survey import search_subgroups
    from sparkfair.subgroups.validation import held_out, rows_needed


def __dir__() -> list[str]:
    return __all__
