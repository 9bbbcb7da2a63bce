"""Arithmetic that knows nothing of audits: group-bys, tail probabilities and intervals."""
