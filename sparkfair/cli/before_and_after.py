"""`sparkfair before-and-after`."""

from __future__ import annotations

import argparse
import json

from sparkfair.cli.console import progress
from sparkfair.cli.flags import DATA_HELP, add_flags, explain_refused, options_in, source_of
from sparkfair.io import storage
from sparkfair.io.locations import refuse_overwrite
from sparkfair.io.source import Source
from sparkfair.options.counting import NO_RANKING
from sparkfair.options.decisions import ComparisonOptions


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "before-and-after",
        help="compare two decisions on the same rows",
        description="Compare a challenger's decisions with the champion's: how each ratio and error rate changes, who "
        "gains and who loses, and the subgroups that gain and lose most.",
    )
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--json", metavar="FILE", help="also write the result as JSON")
    add_flags(parser, ComparisonOptions, Source)
    explain_refused(parser, ComparisonOptions, *NO_RANKING)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    from sparkfair.mitigation.search.comparison import before_and_after

    refuse_overwrite([args.json], [args.data])
    with progress() as say:
        say("Counting")
        found = before_and_after(source_of(args.data, args), **options_in(args, ComparisonOptions))
    print(found)
    if args.json:
        storage.write_text(args.json, json.dumps(found.to_dict(), indent=2, allow_nan=False) + "\n")
