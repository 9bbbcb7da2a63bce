"""The Report: its assembly, its stored form and its suppression."""
