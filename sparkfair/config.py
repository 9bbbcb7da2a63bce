"""An audit described in YAML: the keywords of `sf.audit`, and `data`, `outputs` and `nightly`."""

from __future__ import annotations

import dataclasses
import os
import re
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import yaml

from sparkfair.errors import OptionError, unknown
from sparkfair.io import locations, storage
from sparkfair.io.files import in_catalog, is_table
from sparkfair.io.source import Source
from sparkfair.options.audit import AuditOptions
from sparkfair.options.commands import Outputs, Pages, Window
from sparkfair.options.declared import Options
from sparkfair.options.law144 import SummaryOptions

FORMAT_VERSION = 1

_SECTIONS = ("format_version", "data", "where", "outputs", "nightly")
_MOST_BYTES = 2**20
# YAML 1.1 reads no, on, 010 and 1:30 as false, true, 8 and 90. In data they are text.
_SCALARS = {
    "null": r"~|null|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*|[1-9][0-9]{0,2}(_[0-9]{3})+)",
    "float": r"[-+]?(((0|[1-9][0-9]*)\.[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|[0-9]e-[0-9]+|\.inf)",
}


@dataclass(frozen=True)
class Config:
    """Run it with `sf.audit(config.data, **config.options)`, or add `**config.nightly` for `sf.audit_nightly`."""

    data: Source | None
    options: dict[str, Any]
    outputs: dict[str, str]
    nightly: dict[str, Any]


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{kind}", re.compile(f"(?:{pattern})$")) for kind, pattern in _SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        keys = [self.construct_object(key) for key, _ in node.value]
        if len(mapping) < len(keys):
            twice = next(key for key in keys if keys.count(key) > 1)
            raise OptionError(f"The key {twice!r} is given twice. Keep one.")
        return mapping


def load_config(path: locations.Location) -> Config:
    """Read and check a configuration, without touching the data. Relative paths start at its own folder."""
    return _loaded(path, _config)


def load_summary_config(path: locations.Location) -> Config:
    """The same for the keywords of `sf.local_law_144_summary`, which checks them."""
    return _loaded(path, _summary_config)


def _loaded(path: locations.Location, read: Callable[[Any, str], Config]) -> Config:
    text = storage.read_bytes(path)
    try:
        if len(text) > _MOST_BYTES:
            raise OptionError("It is over 1 MB, so it is no configuration.")
        return read(yaml.load(text, _Loader), os.path.dirname(locations.local_path(path) or path))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f", line {mark.line + 1}" if mark else ""
        cause = getattr(error, "problem", None) or "it is not UTF-8 text"
        raise OptionError(
            f"{os.fspath(path)}{place} is not valid YAML: {cause}. Indent with spaces, and quote values such as '>50K'."
        ) from None
    except OptionError as error:
        raise OptionError(f"In {os.fspath(path)}: {error}") from None


def _config(document: Any, folder: str) -> Config:
    given = _top(document, [*_SECTIONS, *_keys(AuditOptions)])
    options = {name: value for name, value in given.items() if name not in _SECTIONS}
    if "population" in options:
        options["population"] = _source("population", options["population"], folder)
    checked = AuditOptions(**options)
    if {"protected", "favorable"} <= options.keys():  # otherwise flags complete it, and the audit checks it
        checked.spec()

    data, outputs = _data(given, folder), _outputs(given, Outputs, folder)
    nightly = _section("`nightly`", given.get("nightly", {}), _keys(Window))
    Window(**{"state": "from a flag", "day": "from a flag", **nightly})
    if "state" in nightly:
        nightly["state"] = _from(folder, nightly["state"])
    return Config(data, options, outputs, nightly)


def _summary_config(document: Any, folder: str) -> Config:
    given = _top(document, [*(name for name in _SECTIONS if name != "nightly"), *_keys(SummaryOptions)])
    options = {name: value for name, value in given.items() if name not in _SECTIONS}
    return Config(_data(given, folder), options, _outputs(given, Pages, folder), {})


def _top(document: Any, known: Iterable[str]) -> dict[str, Any]:
    given = _section("the configuration", document, known)
    if given.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise OptionError(f"This release reads `format_version` {FORMAT_VERSION} only. Upgrade sparkfair.")
    return given


def _data(given: Mapping[str, Any], folder: str) -> Source | None:
    data = _source("data", given["data"], folder) if "data" in given else None
    if "where" not in given:
        return data
    if data is None or data.where:
        raise OptionError("Give `where` once, with `data`: beside it or inside it.")
    return dataclasses.replace(data, where=given["where"])


def _outputs(given: Mapping[str, Any], declared: type[Options], folder: str) -> dict[str, str]:
    outputs = declared(**_section("`outputs`", given.get("outputs", {}), _keys(declared))).given()
    for name, place in outputs.items():
        if place != "-" and not (name == "tables" and in_catalog(place)):
            outputs[name] = _from(folder, place)
    return outputs


def _keys(declared: type[Options]) -> list[str]:
    return [name for name, option in declared.declarations().items() if option.kind.form]


def _section(title: str, value: Any, known: Iterable[str]) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise OptionError(f"{title[0].upper()}{title[1:]} must hold lines of the form `key: value`.")
    known = list(known)
    for key in value:
        if key not in known:
            raise OptionError(unknown(f"key in {title}:", key, known))
        if value[key] is None:  # a forgotten `suppress_below` or `fail_on` must not pass for none
            raise OptionError(f"`{key}` has no value. Give one, or remove the line.")
    return dict(value)


def _source(name: str, value: Any, folder: str) -> Source:
    given = value if isinstance(value, Mapping) else {"location": value}
    source = Source(**_section(f"`{name}`", given, Source.declarations()))
    located = [_from(folder, path) for path in source.paths if path]
    if not located or (is_table(source) and (source.format or not os.path.exists(located[0]))):
        return source
    return dataclasses.replace(source, location=located if len(located) > 1 else located[0])


def _from(folder: str, path: str) -> str:
    if os.path.isabs(path) or re.match(r"\w+:|~", path):
        return path
    return (
        os.path.normpath(os.path.join(folder, path)) if locations.local_path(folder) else locations.join(folder, path)
    )
