"""The command line: one `main` for the shell, `python -m sparkfair` and spark-submit."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import sys
from collections.abc import Mapping, Sequence

from sparkfair import __version__
from sparkfair.cli import alternatives, audit, before_and_after, law144, pairs, sample
from sparkfair.cli.console import report_error
from sparkfair.cli.messages import as_typed, not_taken
from sparkfair.errors import GateError, OptionError, SparkfairError
from sparkfair.spark.failures import Outage, spark_errors
from sparkfair.spark.sessions import own_spark

RAN, FAILED, BAD_INPUT, GATE_TRIPPED, INTERRUPTED = 0, 1, 2, 3, 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command and give its exit code. An unexpected failure raises, which exits with 1."""
    if argv is None:  # the process is ours, and would spend a third of a short run collecting its libraries' garbage
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a cluster's locale may lack ℓ∞, or a group's script
    parser, commands = _parsers()
    try:
        args, unknown = parser.parse_known_args(argv)
    except SystemExit as stop:
        return int(stop.code or RAN)

    try:
        if unknown:
            raise OptionError(not_taken(unknown, args.command, commands))
        with own_spark(), spark_errors():
            args.run(args)
    except SparkfairError as error:
        report_error(error, as_typed(error, args))
        return GATE_TRIPPED if isinstance(error, GateError) else FAILED if isinstance(error, Outage) else BAD_INPUT
    except KeyboardInterrupt:
        return INTERRUPTED
    return RAN


def submit(command: str) -> None:
    """Run a script under jobs/: the arguments of `command`, with or without its name, always on Spark."""
    arguments = sys.argv[2:] if sys.argv[1:2] == [command] else sys.argv[1:]
    # A successful run must not raise SystemExit, which Databricks counts as a failed task.
    if code := main([command, *arguments, "--engine", "spark"]):
        sys.exit(code)


def _parsers() -> tuple[argparse.ArgumentParser, Mapping[str, argparse.ArgumentParser]]:
    """The whole command line's, and each command's by its name."""
    parser = argparse.ArgumentParser(
        prog="sparkfair",
        description="Audit decisions for bias at warehouse scale.",
        epilog=f"Exit codes: {RAN} ran; {FAILED} an outage or an unexpected failure; "
        f"{BAD_INPUT} bad input or configuration; {GATE_TRIPPED} a --fail-on gate tripped.",
    )
    parser.add_argument("--version", action="version", version=f"sparkfair {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command", required=True)
    for module in (audit, law144, sample, pairs, alternatives, before_and_after):
        module.register(commands)
    return parser, commands.choices
