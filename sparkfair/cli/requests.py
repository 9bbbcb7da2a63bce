"""What a command is asked: a configuration, with the flags laid over it."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING

from sparkfair.cli.flags import DATA_HELP, options_in
from sparkfair.cli.outputs import check_outputs
from sparkfair.errors import OptionError
from sparkfair.io.source import Source
from sparkfair.options.commands import Outputs, Window
from sparkfair.options.declared import Options

if TYPE_CHECKING:
    from sparkfair.config import Config


def add_data(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="?", help=DATA_HELP)
    parser.add_argument("--config", metavar="FILE", help="a YAML file of these options; flags override it")


def requested(args: argparse.Namespace, load: Callable[[str], Config], declared: type[Options]) -> Config:
    """Its outputs are checked."""
    from sparkfair.config import Config

    config = load(args.config) if args.config else Config(None, {}, {}, {})
    if config.data is None and args.data is None:
        raise OptionError("Give the data first, right after the command's name (or give --config).")
    located = {} if args.data is None else {"location": args.data}
    source = Source(**(config.data.given() if config.data else {}) | located | options_in(args, Source))
    options, outputs = config.options | options_in(args, declared), config.outputs | options_in(args, Outputs)
    census = options.get("population")
    census_paths = census.paths if isinstance(census, Source) else [census]
    check_outputs(outputs, [*source.paths, *census_paths, args.config])
    return Config(source, options, outputs, config.nightly | options_in(args, Window))
