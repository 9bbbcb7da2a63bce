"""New York City's bias-audit tables."""
