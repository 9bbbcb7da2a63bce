"""`sparkfair pairs`: files for a comparative review."""

from __future__ import annotations

import argparse

import sparkfair as sf
from sparkfair.cli.console import progress
from sparkfair.cli.flags import DATA_HELP, add_flags, options_in, source_of
from sparkfair.io import storage
from sparkfair.io.locations import refuse_overwrite
from sparkfair.io.source import Source
from sparkfair.options.adjusted import PairOptions
from sparkfair.text import counted, printable


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "pairs",
        help="list refused files beside approved ones whose predicted chance was no higher",
        description="List a group's refused files that were likeliest to be approved, each beside approved files of "
        "the reference whose predicted chance was no higher. The list holds IDs and controls, so guard it like the "
        "data.",
    )
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "--output", required=True, metavar="PATH", help="a CSV file, closed to users outside your group"
    )
    add_flags(parser, PairOptions, Source)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from sparkfair.display.render.exports import frame_csv

    refuse_overwrite([args.output], [args.data])
    with progress() as say:
        pairs = sf.matched_pairs(source_of(args.data, args), progress=say, **options_in(args, PairOptions))
    storage.write_bytes(args.output, frame_csv(pairs).encode("utf-8-sig"), private=True)
    matched = pairs.loc[pairs["role"] == "approved", "case"].nunique()
    cases = counted(pairs["case"].nunique(), "refused file")
    print(printable(f"Wrote {cases} to {args.output}, of which {matched:,} with a match."))
