"""The ℓ∞ test for counts that stay on the cluster."""
