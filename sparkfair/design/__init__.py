"""The design of a stratified sample, and how precisely such a sample fixes a rate or a discrepancy."""
