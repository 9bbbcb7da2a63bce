"""What a column's values mean: one description, compiled to numpy and to SQL."""
