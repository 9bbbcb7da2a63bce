"""Flags from declared options, and the options back from the flags.

A flag that is not given gives no keyword, so defaults live in the declarations and flags can override a config.
"""

from __future__ import annotations

import argparse
import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from sparkfair.errors import OptionError
from sparkfair.io.source import Source
from sparkfair.options.declared import Options, Read

DATA_HELP = "a file, folder or glob (Parquet, CSV, Excel, JSON Lines, Stata, SAS, any Spark format), or a catalog table"


class Flag(NamedTuple):
    shape: dict[str, Any]
    """What `add_argument` takes."""
    read: Callable[[str, Any], Any] = lambda flag, value: value
    name: str = "{}"
    """Its name, from the option's."""
    help: str = "{}"


def add_flags(parser: argparse.ArgumentParser, *classes: type[Options]) -> None:
    parser.set_defaults(declared=classes)
    groups: dict[str, Any] = {}
    for option in (option for declared in classes for option in declared.declarations().values()):
        if (topic := option.owner.topic) not in groups and option.kind.form:
            groups[topic] = parser.add_argument_group(topic)
        for name, flag in flags_of(option).items():
            groups[topic].add_argument(
                name, dest=name, help=flag.help.format(option.description).replace("%", "%%"), **flag.shape
            )


def explain_refused(parser: argparse.ArgumentParser, declared: type[Options], *names: str) -> None:
    """Answer the flags of these options with why the command lacks them."""

    class Refuse(argparse.Action):
        def __call__(self, *_: Any, **__: Any) -> None:
            parser.error(declared.refused[self.dest])

    for name in names:
        parser.add_argument(f"--{name.replace('_', '-')}", nargs="*", action=Refuse, help=argparse.SUPPRESS)


def options_in(args: argparse.Namespace, declared: type[Options]) -> dict[str, Any]:
    """The keywords that the flags give."""
    found = {}
    for name, option in declared.declarations().items():
        written = {key: (flag, getattr(args, key, None)) for key, flag in flags_of(option).items()}
        parts = {key: flag.read(key, value) for key, (flag, value) in written.items() if value is not None}
        if len(parts) > 1 and not all(isinstance(part, dict) for part in parts.values()):
            raise OptionError(f"Give only one of {' and '.join(parts)}.")
        if parts:
            found[name] = functools.reduce(operator.or_, parts.values())
        if option.kind.form == "levels" and parts:
            found[name] = _with_whole_names(found[name], getattr(args, "--protected", None) or ())
        if option.kind.form == "sides" and parts:
            found[name] = [found[name].get(side, found[name].get("")) for side in "ab"]
    return found


def source_of(location: str, args: argparse.Namespace) -> Source:
    return Source(location, **options_in(args, Source))


def flags_of(option: Read[Any, Any]) -> dict[str, Flag]:
    form, name = option.kind.form, option.flag or option.name.replace("_", "-")
    if form == "flag" and option.flag:  # the option's own name turns it on, and its `flag` off
        flags = [Flag({"action": "store_const", "const": False}, help="do not {} (the default)")]
        flags.append(_FORMS["flag"][0]._replace(name=option.name.replace("_", "-")))
    elif form == "flag" and option.default is True:
        flags = [Flag({"action": argparse.BooleanOptionalAction})]
    elif form and "|" in form:
        flags = [Flag({"choices": form.split("|")})]
    else:
        flags = _FORMS[form] if form else []
    return {f"--{flag.name.format(name)}": flag for flag in flags}


def _pairs(flag: str, items: Iterable[str], *, last: bool = False) -> dict[str, str]:
    """Read KEY=VALUE items, split at the first equals sign or at the `last`."""
    found: dict[str, str] = {}
    for item in items:
        key, equals, value = item.rpartition("=") if last else item.partition("=")
        if not equals:
            raise OptionError(f"{flag} takes items of the form KEY=VALUE, not {item!r}.")
        if found.setdefault(key, value) != value:
            raise OptionError(f"{flag} gives {key!r} twice: as {found[key]!r} and as {value!r}.")
    return found


def _with_whole_names(levels: dict[str, str], columns: Iterable[str]) -> dict[str, str]:
    """Split COLUMN=VALUE again, where the column's own name holds an equals sign."""
    found = {}
    for key, value in levels.items():
        item = f"{key}={value}"
        name = max((column for column in columns if item.startswith(f"{column}=")), key=len, default=key)
        found[name] = item[len(name) + 1 :]
    return found


def _number(flag: str, text: str, kind: type = float) -> Any:
    try:
        return kind(text)
    except ValueError:
        raise OptionError(f"{flag} takes numbers, not {text!r}.") from None


def _several(item: str) -> dict[str, Any]:
    return {"metavar": item, "nargs": "+", "action": "extend"}


def _by_column(item: str, read: Callable[[str, list[str]], Any] = lambda flag, items: items, **named: str) -> Flag:
    """A flag that takes a column and then its items, once for each column."""

    def by_column(flag: str, uses: list[list[str]]) -> dict[str, Any]:
        found: dict[str, list[str]] = {}
        for column, *items in uses:
            if not items:
                raise OptionError(f"{flag} takes a column and then its values, not only {column!r}.")
            found.setdefault(column, []).extend(items)
        return {column: read(flag, items) for column, items in found.items()}

    return Flag({"metavar": (f"COLUMN {item}", item), "nargs": "+", "action": "append"}, by_column, **named)


def _side(side: str, **named: str) -> Flag:
    return Flag({"metavar": "COLUMN"}, lambda flag, column: {side: column}, **named)


_FORMS = {
    **{form: [Flag({"metavar": form.upper()})] for form in ("column", "text", "path")},
    "columns": [Flag(_several("COLUMN"))],
    "values": [Flag(_several("VALUE"))],
    "names": [Flag(_several("NAME"))],
    "gates": [Flag(_several("GATE"))],
    "number": [Flag({"metavar": "X", "type": float})],
    "whole": [Flag({"metavar": "N", "type": int})],
    "span": [Flag({"metavar": ("LOW", "HIGH"), "nargs": 2, "type": float})],
    "flag": [Flag({"action": "store_const", "const": True})],
    "tables": [Flag({"metavar": "COLUMN", "nargs": "+", "action": "append"}, help="one table; repeat for more")],
    "levels": [Flag(_several("COLUMN=VALUE"), _pairs)],
    "pairs": [Flag(_several("KEY=VALUE"), _pairs)],
    "settings": [Flag({"metavar": "KEY=VALUE", "action": "append"}, _pairs)],
    "costs": [
        Flag(_several("KIND=COST"), lambda flag, items: {k: _number(flag, v) for k, v in _pairs(flag, items).items()})
    ],
    "marks": [Flag(_several("VALUE")), _by_column("VALUE", name="{}-in", help="the same in one column")],
    "by column": [_by_column("VALUE")],
    "filter": [Flag({"metavar": "SQL"}), _by_column("VALUE", name="keep", help="keep only the rows with these values")],
    "ordered": [
        Flag(
            _several("COLUMN"), lambda flag, columns: dict.fromkeys(columns), help="numeric columns to search by range"
        ),
        _by_column("VALUE", name="order", help="the order of a text column's values"),
    ],
    "bins": [
        _by_column(
            "EDGE", lambda flag, edges: [_number(flag, edge) for edge in edges], help="where tables cut a number"
        ),
        _by_column("N", lambda flag, n: _number(flag, n[-1], int), name="quantiles", help="show it in N equal bins"),
    ],
    # A recoded value, such as <=50K, is likelier to hold an equals sign than its name is.
    "recode": [_by_column("VALUE=NAME", functools.partial(_pairs, last=True))],
    "probabilities": [_by_column("LEVEL=COLUMN", _pairs)],
    "sides": [
        _side(""),
        *(_side(side, name=f"{{}}-{side}", help=f"the same for {side.upper()} alone") for side in "ab"),
    ],
}
