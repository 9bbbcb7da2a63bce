"""Disparate impact: rates by group and how they compare."""

from sparkfair.impact.rates import Rates
from sparkfair.impact.ratios import compare_rates

__all__ = ["Rates", "compare_rates"]
