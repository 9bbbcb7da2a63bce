"""Exact searches for the subgroups that are treated most differently."""
