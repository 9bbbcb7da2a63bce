"""Counting, and the Counts that every analysis starts from."""
