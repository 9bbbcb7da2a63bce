"""`sparkfair audit`, `nightly`, `compare` and `demo`: the commands that give a report."""

from __future__ import annotations

import argparse
import dataclasses
import os
import tempfile
from typing import TYPE_CHECKING, Any

import sparkfair as sf
from sparkfair.cli.console import progress
from sparkfair.cli.flags import DATA_HELP, add_flags, options_in, source_of
from sparkfair.cli.outputs import check_outputs, deliver, stored_outputs
from sparkfair.cli.requests import add_data, requested
from sparkfair.errors import OptionError
from sparkfair.io.locations import refuse_overwrite
from sparkfair.io.source import Source
from sparkfair.options.audit import AuditOptions, CompareOptions
from sparkfair.options.commands import NightlyOptions, Outputs
from sparkfair.options.presentation import Presentation

if TYPE_CHECKING:
    from sparkfair.config import Config


def register(commands: argparse._SubParsersAction) -> None:
    audit = commands.add_parser(
        "audit",
        help="audit the decisions in a table",
        usage="%(prog)s DATA --protected COLUMN [COLUMN ...] --outcome COLUMN --favorable VALUE [options]\n"
        "       %(prog)s --config FILE [options]",
        description="Impact ratios, the subgroups that are treated most differently, and the ℓ∞ test.",
    )
    nightly = commands.add_parser(
        "nightly",
        help="audit a window of days, counting only those that changed",
        usage="%(prog)s --config FILE [options]\n"
        "       %(prog)s DATA --state FOLDER --day COLUMN --protected COLUMN [COLUMN ...] [options]",
        description="An audit from counts that are kept by day, with what is new, ongoing and resolved.",
    )
    for parser, declared, run in ((audit, AuditOptions, _audit), (nightly, NightlyOptions, _nightly)):
        add_data(parser)
        add_flags(parser, declared, Outputs, Source)
        parser.set_defaults(run=run)

    compare = commands.add_parser(
        "compare",
        help="find the subgroups in which two tables differ most",
        usage="%(prog)s A B --protected COLUMN [COLUMN ...] [options]",
        description="The subgroups whose shares of two tables differ most, and the ℓ∞ test between the tables.",
    )
    compare.add_argument("a", metavar="A", help=DATA_HELP)
    compare.add_argument("b", metavar="B", help="another")
    for side in "ab":
        compare.add_argument(f"--where-{side}", metavar="SQL", help=f"a filter for {side.upper()} alone")
    add_flags(compare, CompareOptions, Outputs, Source)
    compare.set_defaults(run=_compare)

    demo = commands.add_parser(
        "demo",
        help="audit a made-up lending table on local-mode Spark",
        description="The table is fair by race, by sex and by age, and hides one bias where they meet.",
    )
    demo.add_argument("--rows", metavar="N", type=int, default=100_000, help="default: %(default)s")
    demo.add_argument("--seed", metavar="N", type=int, default=0, help="default: %(default)s")
    demo.add_argument("--engine", choices=["spark", "local"], default="spark", help="local needs no Java")
    demo.add_argument("--price", action="store_true", help="audit the price in place of the approval")
    demo.add_argument("--controls", action="store_true", help="also hold income, debt and credit history equal")
    add_flags(demo, Presentation, Outputs)
    demo.set_defaults(run=_demo)


def _audit(args: argparse.Namespace) -> None:
    config = _request(args)
    with progress() as say:
        report = sf.audit(config.data, progress=say, **config.options)
    deliver(report, config.outputs)


def _nightly(args: argparse.Namespace) -> None:
    config = _request(args)
    refuse_overwrite(stored_outputs(config.outputs).values(), [config.nightly.get("state")])
    with progress() as say:
        report = sf.audit_nightly(config.data, progress=say, **config.nightly, **config.options)
    deliver(report, config.outputs)


def _request(args: argparse.Namespace) -> Config:
    from sparkfair.config import load_config  # --help does without YAML

    return requested(args, load_config, AuditOptions)


def _compare(args: argparse.Namespace) -> None:
    sides, outputs = [], options_in(args, Outputs)
    for location, own in ((args.a, args.where_a), (args.b, args.where_b)):
        source = source_of(location, args)
        if own and source.kept:
            raise OptionError("--keep cannot go with --where-a or --where-b. Write its condition in --where.")
        where = f"({source.where}) AND ({own})" if source.where and own else own or source.where
        sides.append(dataclasses.replace(source, where=where))
    check_outputs(outputs, [args.a, args.b])
    with progress() as say:
        report = sf.compare(sides[0], sides[1], progress=say, **options_in(args, CompareOptions))
    deliver(report, outputs)


def _demo(args: argparse.Namespace) -> None:
    from sparkfair.demo import CONTROLS, lending

    outputs, protected = options_in(args, Outputs), ["race", "sex", "age"]
    check_outputs(outputs, [])
    asked: dict[str, Any] = (
        {"amount": "apr", "favorable": "low"} if args.price else {"outcome": "approved", "favorable": 1}
    )
    asked["controls"] = CONTROLS if args.controls else None
    with tempfile.TemporaryDirectory() as folder, progress() as say:
        say(f"Making up {args.rows:,} loan applications")
        path = os.path.join(folder, "lending.parquet")
        lending(args.rows, args.seed).to_parquet(path)
        source = Source(path, engine=args.engine)
        report = sf.audit(source, progress=say, protected=protected, **asked, **options_in(args, Presentation))
    provenance = report.to_dict()["provenance"] | {"source": f"sparkfair.demo.lending({args.rows}, {args.seed})"}
    deliver(report.with_sections(provenance=provenance), outputs)
