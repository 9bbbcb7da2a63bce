"""`sparkfair sample`: draw a stratified sample and write it."""

from __future__ import annotations

import argparse
from typing import Any

from sparkfair.cli.console import progress
from sparkfair.cli.flags import DATA_HELP, add_source_flags, given, source_of
from sparkfair.errors import OptionError

_OPTIONS = (
    "size",
    "total",
    "fraction",
    "error",
    "confidence",
    "min_size",
    "whole_nulls",
    "key",
    "seed",
    "weight_column",
)


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "sample",
        help="draw a stratified sample to score, review or audit",
        description="Draw a stratified sample of exact size. `sparkfair audit` recognises the result as a sample.",
    )
    parser.set_defaults(run=run)
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument("--output", required=True, metavar="PATH", help="a new Parquet folder, or a new .csv file")
    columns: dict[str, Any] = {"metavar": "COLUMN", "nargs": "+", "action": "extend"}
    parser.add_argument("--strata", help="the columns whose values are the strata (default: none)", **columns)
    how_many = parser.add_mutually_exclusive_group(required=True)
    how_many.add_argument("--size", type=int, metavar="N", help="rows from each stratum")
    how_many.add_argument("--total", type=int, metavar="N", help="rows in all, shared in proportion")
    how_many.add_argument("--fraction", type=float, help="a share of the rows, shared in proportion")
    how_many.add_argument("--error", type=float, help="enough rows to estimate a share in each stratum to ± this")
    parser.add_argument("--confidence", type=float, help="that of --error (default: 0.95)")
    parser.add_argument("--min-size", type=int, metavar="N", help="a stratum's least share of --total or --fraction")
    parser.add_argument(
        "--sample-nulls", dest="whole_nulls", action="store_false", help="sample null strata; do not keep them whole"
    )
    parser.add_argument("--key", help="columns that identify a row, for the same sample on any cluster", **columns)
    parser.add_argument("--seed", type=int, metavar="N", help="default: 0")
    parser.add_argument("--weight-column", metavar="NAME", help="another name for the added column `weight`")
    add_source_flags(parser)


def run(args: argparse.Namespace) -> None:
    from sparkfair import locations, storage
    from sparkfair.sampling import stratified_sample
    from sparkfair.sampling.files import write_sample
    from sparkfair.text import printable

    locations.refuse_overwrite([args.output], [args.data])
    if storage.list_files(args.output):
        raise OptionError(f"{args.output!r} exists, and may hold a sample that is in use. Remove it, or name another.")
    options = given(**{name: getattr(args, name) for name in _OPTIONS})
    with progress() as say:
        say("Drawing")
        sample = stratified_sample(source_of(args.data, args), strata=args.strata or (), **options)
        say("Writing")
        rows = write_sample(sample, args.output)
    print(printable(f"Wrote a sample of {rows:,} rows to {args.output}. Keep its last two columns to audit it."))
