"""`sparkfair sample`: draw a stratified sample and write it."""

from __future__ import annotations

import argparse

from sparkfair.cli.console import progress
from sparkfair.cli.flags import DATA_HELP, add_flags, options_in, source_of
from sparkfair.errors import OptionError
from sparkfair.io import storage
from sparkfair.io.locations import refuse_overwrite
from sparkfair.io.source import Source
from sparkfair.options.commands import SampleOptions
from sparkfair.text import printable


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "sample",
        help="draw a stratified sample to score, review or audit",
        description="Draw a stratified sample of exact size. `sparkfair audit` recognises the result as a sample.",
    )
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--output", required=True, metavar="PATH", help="a new Parquet folder, or a new .csv file")
    add_flags(parser, SampleOptions, Source)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from sparkfair.sampling.files import sample_of, write_sample

    refuse_overwrite([args.output], [args.data])
    if storage.list_files(args.output):
        raise OptionError(f"{args.output!r} exists, and may hold a sample that is in use. Remove it, or name another.")
    with progress() as say:
        say("Drawing")
        sample = sample_of(source_of(args.data, args), SampleOptions(**options_in(args, SampleOptions)))
        say("Writing")
        rows = write_sample(sample, args.output)
    print(printable(f"Wrote a sample of {rows:,} rows to {args.output}. Keep its last two columns to audit it."))
