"""The entry point of a Databricks wheel task."""

from sparkfair.cli import main


def task() -> None:
    """Run any command. A task fails on an exception, and not on a returned code."""
    if code := main():
        raise SystemExit(code)
