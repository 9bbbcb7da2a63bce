"""Intervals for any metric, by resampling counts."""
