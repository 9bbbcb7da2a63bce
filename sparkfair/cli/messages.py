"""Errors in the words of the command line: flags to type, where Python has options."""

from __future__ import annotations

import argparse
import ast
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sparkfair.cli.flags import flags_of
from sparkfair.errors import unknown
from sparkfair.options.counting import DecisionByGroup
from sparkfair.options.declared import Options, Read
from sparkfair.text import joined

_MENTION = re.compile(
    r"""(?<!\w)'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|"""  # quoted text is the user's, and stays as it is
    r"`(?P<name>\w+)(?:=(?P<value>[^`]*))?`|"
    r"\b(?P<keyword>\w+)=(?P<word>'\w+')|"
    r"\b[Tt]he option (?P<setting>\w+)(?P<equals>=?)"
)


def as_typed(error: Exception, args: argparse.Namespace) -> str:
    """The message, with `name`, `name=value` and a reader's "the option name" written as the command's flags."""
    if getattr(args, "config", None):  # whose keys are the options' own names
        return str(error)
    by_spark = type(error.__context__).__module__.startswith(("pyspark", "py4j"))  # which puts columns in backticks
    return _with_flags(str(error), () if by_spark else args.declared)


def not_taken(words: Sequence[str], command: str, parsers: Mapping[str, argparse.ArgumentParser]) -> str:
    """Say of the first stray argument that this command lacks it, and why, or which commands have it."""
    flag = next((word.partition("=")[0] for word in words if word.startswith("--")), None)
    if flag is None:
        return f"The command {command} does not know what {words[0]!r} belongs to. Is a flag missing before it?"
    flags = {name: [*parser._option_string_actions] for name, parser in parsers.items()}
    name, declared = flag[2:].replace("-", "_"), parsers[command].get_default("declared")
    reasons = {each.refused.get(name) for each in declared} - {None, DecisionByGroup.refused.get(name)}
    others = [other for other in parsers if flag in flags[other]]
    if not others and not reasons:
        return unknown("flag", flag, flags[command], lambda *_: f"those in 'sparkfair {command} --help'")
    where = f", which is for {joined(others)}" if others else ""
    said = [reason.replace(f"`{name}`", flag).replace(repr(name), flag) for reason in reasons]
    return " ".join([f"The command {command} does not take {flag}{where}.", *said])


def _with_flags(message: str, declared: Iterable[type[Options]]) -> str:
    options = {name: option for each in declared for name, option in each.declarations().items() if flags_of(option)}

    def typed(found: re.Match[str]) -> str:
        if found["setting"]:
            return f"--option {found['setting']}{found['equals'] or '=VALUE'}"
        option, value = options.get(found["name"] or found["keyword"]), found["value"] or found["word"]
        if option is None:
            return found[0]
        if not value:
            return _own_flag(option)
        try:
            return _setting(option, ast.literal_eval(value))
        except (SyntaxError, ValueError):
            return found[0]

    return _MENTION.sub(typed, message)


def _own_flag(option: Read[Any, Any]) -> str:
    flags, named = flags_of(option), f"--{option.name.replace('_', '-')}"
    return named if named in flags else next(iter(flags))


def _setting(option: Read[Any, Any], value: Any) -> str:
    """A plain value, or lists of values by column, which the option's last flag takes."""
    if isinstance(value, dict):
        flag = [*flags_of(option)][-1]
        return " ".join(shlex.join([flag, column, *map(str, values)]) for column, values in value.items())
    return shlex.join([_own_flag(option), str(value)])
