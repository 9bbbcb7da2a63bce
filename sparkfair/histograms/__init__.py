"""The ℓ∞ test: how far a subgroup's histogram is from everyone's in its worst cell."""
