"""A model's errors and scores, by group."""
