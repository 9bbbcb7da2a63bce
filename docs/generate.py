"""Rewrite the generated parts of the manual from the code's declarations: make docs

A page marks such a part with <!--generated:NAME--> and <!--end-->, where NAME is a function in `PARTS`.
"""

import inspect
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from typing import Any, get_args, get_type_hints, is_typeddict

import sparkfair as sf
from sparkfair import mitigation
from sparkfair.impact.bootstrap.metrics import METRICS
from sparkfair.nightly.tidy import SCHEMAS
from sparkfair.options.audit import AuditOptions
from sparkfair.options.commands import NightlyOptions, Outputs
from sparkfair.options.declared import Options, Read
from sparkfair.schema import ReportData

DOCS = Path(__file__).parent
PART = re.compile(r"(<!--generated:(\w+)-->\n).*?(<!--end-->)", re.DOTALL)

Option = Read[Any, Any]


def names(items: Iterable[str]) -> str:
    return ", ".join(f"`{item}`" for item in items)


def entry(option: Option) -> str:
    allowed = form.split("|") if "|" in (form := option.kind.form or "") else []
    choices = f" One of {names(allowed)}." if any(each not in option.description for each in allowed) else ""
    note = " (required)" if option.required else " (on by default)" if option.default is True else ""
    return f"- `{option.name}`{note}: {option.description}.{choices}"


def topics() -> dict[str, list[Option]]:
    """The options of the commands that give a report, under their headings in `--help`."""
    found: dict[str, dict[Option, None]] = {}
    for declared in (sf.Source, AuditOptions, NightlyOptions, Outputs):
        for option in declared.declarations().values():
            topic = option.owner.topic.partition(" (")[0]
            found.setdefault("the run" if topic == Options.topic else topic, {})[option] = None
    return {topic: list(options) for topic, options in found.items()}


def shared_options() -> Iterator[str]:
    for topic, options in topics().items():
        yield f"### {topic[0].upper() if topic.isascii() else topic[0]}{topic[1:]}\n"
        yield from map(entry, options)
        yield ""


def options_of(call: Any) -> list[Option]:
    if inspect.isclass(call) and issubclass(call, Options):
        return list(call.declarations().values())
    function = call.__init__ if inspect.isclass(call) else call
    if not hasattr(function, "__wrapped__"):
        return []
    return list(inspect.getclosurevars(function).nonlocals["self"]._declared.declarations().values())


def arguments(call: Any) -> str:
    if inspect.isclass(call):
        return ""
    parameters = inspect.signature(call).parameters.values()
    return f"({', '.join(each.name for each in parameters if each.kind != each.KEYWORD_ONLY)})"


def own_options(module: Any, chosen: Iterable[str]) -> Iterator[str]:
    """Each call's summary, and the options that neither an audit nor an earlier call has."""
    seen = {option for options in topics().values() for option in options}
    for name in chosen:
        call = getattr(module, name)
        summary = re.split(r"(?<=[a-z`)]\.)\s", " ".join(inspect.getdoc(call).split("\n\n")[0].split()))[0]
        options = options_of(call)
        yield f"- **`{name}{arguments(call)}`**: {summary}"
        yield from (f"  {entry(option)}" for option in options if option not in seen)
        seen.update(options)


def calls() -> Iterator[str]:
    def area(name: str) -> list[str]:
        return getattr(sf, name).__module__.split(".")[1:]

    functions = [name for name in sf.__all__ if inspect.isfunction(getattr(sf, name))]
    order = ["auditing", "counts", "impact", "judging", "controls", "subgroups", "histograms", "sampling"]
    functions.sort(key=lambda name: ([*order, area(name)[0]].index(area(name)[0]), area(name)))
    yield from own_options(sf, [name for name in functions if area(name)[0] != "mitigation"])


def mitigations() -> Iterator[str]:
    stages = [name for name in mitigation.__all__ if f"{name}Model" in mitigation.__all__]
    yield from own_options(mitigation, ["alternatives", "before_and_after", *stages])


def bootstrap_metrics() -> Iterator[str]:
    yield f"The metrics of `bootstrap` are {names(METRICS)}."


def json_keys() -> Iterator[str]:
    def keys(hint: Any) -> list[str]:
        if is_typeddict(hint):
            return list(get_type_hints(hint))
        return [key for inner in get_args(hint) for key in keys(inner)]

    typed = {name: keys(hint) for name, hint in get_type_hints(ReportData).items()}
    yield f"The keys are {names(name for name in typed if not typed[name])}, and these, whose own keys follow:\n"
    for own, sharing in groupby((name for name in typed if typed[name]), typed.get):
        yield f"- {names(sharing)}: {names(own)}."


def result_tables() -> Iterator[str]:
    for name, schema in SCHEMAS.items():
        yield f"- `{name}`: {names(column for column in schema.names if column not in ('run_id', 'day'))}."


PARTS = {
    part.__name__: part for part in (shared_options, calls, mitigations, bootstrap_metrics, json_keys, result_tables)
}


def regenerated(text: str) -> str:
    return PART.sub(lambda part: part[1] + "\n".join(PARTS[part[2]]()).strip() + "\n" + part[3], text)


if __name__ == "__main__":
    for page in DOCS.glob("*.md"):
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
