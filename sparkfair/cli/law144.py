"""`sparkfair ll144`: the summary that New York City's Local Law 144 has an employer publish."""

from __future__ import annotations

import argparse

import sparkfair as sf
from sparkfair.cli.console import inform, progress
from sparkfair.cli.flags import add_flags
from sparkfair.cli.outputs import write
from sparkfair.cli.requests import add_data, requested
from sparkfair.io.source import Source
from sparkfair.options.commands import Pages
from sparkfair.options.law144 import SummaryOptions


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "ll144",
        help="write the summary of a bias audit that NYC Local Law 144 has you publish",
        usage="%(prog)s DATA --sex COLUMN --race COLUMN [--outcome COLUMN --favorable VALUE] [--score COLUMN] "
        "[options]\n       %(prog)s --config FILE [options]",
        description="The page that 6 RCNY 5-303 asks for: selection rates if the tool selects, scoring rates if it "
        "scores, and impact ratios, by sex, by race/ethnicity and by both. It lists the statements that it lacks.",
    )
    add_data(parser)
    add_flags(parser, SummaryOptions, Pages, Source)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from sparkfair.config import load_summary_config  # --help does without YAML

    config = requested(args, load_summary_config, SummaryOptions)
    with progress() as say:
        summary = sf.local_law_144_summary(config.data, progress=say, **config.options)
    write(summary, config.outputs)
    for reminder in summary.reminders:
        inform(reminder)
