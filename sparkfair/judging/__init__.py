"""The one place that turns measurements into findings, ranks them, and decides gates."""

from sparkfair.judging.analysis import Analysis, impact_analysis
from sparkfair.judging.finding import NOTE, SEVERITIES, Finding, Quoted, ranked
from sparkfair.judging.gates import GateError, Gates
from sparkfair.judging.judgement import Judgement

__all__ = [
    "NOTE",
    "SEVERITIES",
    "Analysis",
    "Finding",
    "GateError",
    "Gates",
    "Judgement",
    "Quoted",
    "impact_analysis",
    "ranked",
]
