"""`sparkfair alternatives`."""

from __future__ import annotations

import argparse
import json
from typing import Any

import sparkfair as sf
from sparkfair.cli.console import progress
from sparkfair.cli.flags import DATA_HELP, add_flags, explain_refused, options_in, source_of
from sparkfair.errors import OptionError
from sparkfair.io import storage
from sparkfair.io.locations import refuse_overwrite
from sparkfair.io.source import Source
from sparkfair.options.analyses import Seed
from sparkfair.options.commands import AlternativesOptions
from sparkfair.options.counting import NO_RANKING, Protected, SizeOptions, ValueOptions


def register(commands: argparse._SubParsersAction) -> None:
    parser = commands.add_parser(
        "alternatives",
        help="search for a less discriminatory alternative",
        description="Search for a score and one cut-off for everyone that raise the impact ratio at little cost. "
        "Give --label, the candidates, and the current practice: --outcome, or --cutoff on the first score.",
    )
    parser.add_argument("data", metavar="DATA", help=DATA_HELP)
    parser.add_argument(
        "--refit",
        metavar="FEATURE",
        nargs="+",
        help="add candidates: logistic regressions on these features, without their strongest proxies. They are "
        "trained on half of the rows, which the search then leaves out (needs Spark)",
    )
    parser.add_argument("--json", metavar="FILE", help="also write the result, with the whole frontier, as JSON")
    add_flags(parser, AlternativesOptions, Source)
    explain_refused(parser, AlternativesOptions, "person", *NO_RANKING)
    parser.set_defaults(run=_run)


def _run(args: argparse.Namespace) -> None:
    refuse_overwrite([args.json], [args.data])
    data, given, refits = source_of(args.data, args), options_in(args, AlternativesOptions), None
    with progress() as say:
        if args.refit:
            say("Refitting without proxies")
            data, refits = _refitted(data, args.refit, AlternativesOptions(**given))
            given["scores"] = [*given.get("scores", ()), *refits.scores]
            given["categorical"] = [name for name in given.get("categorical", ()) if name not in args.refit]
        say("Counting")
        found = sf.alternatives(data, **given)
    print(found if refits is None else f"{found}\n\n{refits}")
    if args.json:
        document = found.to_dict() | ({"refits_without": refits.without} if refits else {})
        storage.write_text(args.json, json.dumps(document, indent=2, allow_nan=False) + "\n")


def _refitted(data: Source, features: list[str], options: AlternativesOptions) -> Any:
    """The half of the rows that the refits were not trained on, with their scores, and the refits."""
    if not options.label or (options.cutoff is not None and not (options.scores or options.score)):
        raise OptionError("--refit learns to predict --label, and a --cutoff is on the first of --scores. Give both.")
    if options.favorable_scores == "low" or (options.cutoff is not None and options.favorable == ("low",)):
        raise OptionError("A refit's high scores are the favorable ones, so it cannot be ranked beside low ones.")
    rows = sf.read(data)  # first, as it says how to install Spark
    from sparkfair.engines.spark.dataset import halves
    from sparkfair.mitigation.stages.proxies import ProxyRefits

    target = {"outcome": options.label, "favorable": options.label_favorable or options.favorable}
    stage = ProxyRefits(features=features, **options.given(Protected, ValueOptions, SizeOptions, Seed, **target))
    training, rest = halves(rows, options.seed)
    refits = stage.fit(training)
    return refits.transform(rest), refits
