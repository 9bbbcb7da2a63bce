"""The ℓ∞ test: how far a subgroup's histogram is from everyone's in its worst cell."""

from sparkfair.histograms.exact import DELTA, linf
from sparkfair.histograms.results import Cell, Comparison, ExcessCell, Linf

__all__ = ["DELTA", "Cell", "Comparison", "ExcessCell", "Linf", "linf"]
