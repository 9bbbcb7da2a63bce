"""Rows in a pandas or Arrow table."""
