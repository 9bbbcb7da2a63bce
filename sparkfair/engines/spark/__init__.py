"""Rows in a Spark DataFrame, with built-in column functions only."""
