"""Audits that run every night: counts kept by day, change over time, and results as tables."""
