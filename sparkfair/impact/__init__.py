"""Disparate impact: rates by group and how they compare."""

from sparkfair.impact.bootstrapping import Bootstrap, bootstrap
from sparkfair.impact.causes import RootCauses, root_causes
from sparkfair.impact.confusion import ErrorRates, error_rates
from sparkfair.impact.criteria import UNDEFINED, VERDICTS, Criteria
from sparkfair.impact.law144 import Law144, local_law_144
from sparkfair.impact.metrics import METRICS, GroupTotals
from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import Impact, compare_rates, disparate_impact
from sparkfair.impact.scores import ScoreAnalysis, score_analysis
from sparkfair.impact.stages import Funnel, funnel
from sparkfair.impact.strata import StratifiedImpact, stratified_impact

__all__ = [
    "METRICS",
    "UNDEFINED",
    "VERDICTS",
    "Bootstrap",
    "Criteria",
    "ErrorRates",
    "Funnel",
    "GroupTotals",
    "Impact",
    "Law144",
    "Rates",
    "RootCauses",
    "ScoreAnalysis",
    "StratifiedImpact",
    "bootstrap",
    "compare_rates",
    "disparate_impact",
    "error_rates",
    "funnel",
    "local_law_144",
    "root_causes",
    "score_analysis",
    "stratified_impact",
]
