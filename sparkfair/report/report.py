"""The Report: an audit's results, and every form in which they are given."""

from __future__ import annotations

import copy
import json
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from sparkfair.display.charts import Chart
from sparkfair.display.document import Document
from sparkfair.display.render.exports import csv_of, markdown_of
from sparkfair.errors import DataError, OptionError, unknown
from sparkfair.io import locations, storage
from sparkfair.judging.gates import raise_for
from sparkfair.options.declared import takes
from sparkfair.options.presentation import Presentation
from sparkfair.report.metrics import metrics_of
from sparkfair.report.stored import upgraded
from sparkfair.result import Result, Stored
from sparkfair.schema import FindingData, Row

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1

_ADDED_LATER = ("history", "alternatives", "provenance")


class Report(Stored):
    """What `sf.audit` and `sf.compare` give.

    Every output is made from `to_dict()` alone, so a loaded report shows what the original did. A fresh report
    also has its result objects as attributes: `counts`, `impact`, `analysis`, `msd`, `subgroups`, `linf` and,
    if they were asked for, `amounts`, `adjusted`, `pay_transparency`, `ll144`, `root_causes` and `representation`;
    and `unsuppressed`, the data before `suppress_below` was applied. None of those is ever suppressed.
    """

    def __init__(self, data: Mapping[str, Any], results: Mapping[str, Any] | None = None) -> None:
        self._data = data
        self.results = dict(results or {})

    def __getattr__(self, name: str) -> Any:
        results = vars(self).get("results", {})
        if name not in results:
            held = f"It has {', '.join(results)}." if results else "A loaded report has its figures in `to_dict()`."
            raise AttributeError(f"This Report has no attribute {name!r}. {held}")
        return results[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self.results]

    def __repr__(self) -> str:
        from sparkfair.display.render.terminal import text_of

        return text_of(self._document)

    @classmethod
    def load(cls, location: locations.Location) -> Report:
        """Read the JSON that `save` or `--json` wrote, in this release or an earlier one."""
        try:
            data = json.loads(storage.read_bytes(location))
        except ValueError as error:
            raise DataError(f"{str(location)!r} is not a report, as it is not JSON: {error}.") from None
        if not isinstance(data, dict) or data.get("kind") not in ("audit", "comparison"):
            raise DataError(f"{str(location)!r} is JSON, but not a sparkfair report.")
        if (version := data.get("format_version")) != FORMAT_VERSION:
            raise DataError(
                f"{str(location)!r} has format version {version!r}, and this release reads {FORMAT_VERSION}. "
                "Upgrade sparkfair."
            )
        return cls(data)

    def save(self, location: locations.Location) -> None:
        """Write the JSON, whole or not at all."""
        storage.write_text(location, self.to_json())

    @property
    def findings(self) -> list[FindingData]:
        """What chance does not explain, worst first, each with its `severity`, `who` and `text`."""
        return copy.deepcopy(self._data["findings"])

    def with_sections(self, **sections: Result | Row) -> Report:
        """The same report with a `history` or an `alternatives` section, or another `provenance`."""
        for name in sections.keys() - set(_ADDED_LATER):
            raise OptionError(unknown("section", name, _ADDED_LATER))
        added = {name: part.to_dict() if isinstance(part, Result) else part for name, part in sections.items()}
        if "alternatives" in added and self._data.get("suppression"):
            from sparkfair.report.suppression.tables import without_groups  # it loads scipy

            added["alternatives"] = without_groups(added["alternatives"])
        return Report({**self._data, **added}, self.results)

    @takes(Presentation)
    def presented(self, asked: Presentation) -> Report:
        """The same report under another heading, or with another choice of sections. What is not given stays."""
        return Report({**self._data, "about": self._data.get("about", {}) | asked.about()}, self.results)

    def raise_for_gates(self) -> None:
        """Raise `GateError` unless every `fail_on` gate passed."""
        raise_for(self._data["gates"])

    def show(self) -> None:
        """Print the summary and the main tables, in colour on a terminal."""
        from sparkfair.display.render.terminal import show

        show(self._document)

    def to_dict(self) -> Row:
        return json.loads(json.dumps(self._data))

    def metrics(self) -> dict[str, float]:
        """The main figures under flat names, such as `impact/impact_ratio/sex`, as `mlflow.log_metrics` takes them."""
        return metrics_of(self._data)

    def to_json(self) -> str:
        return json.dumps(self._data, indent=1, allow_nan=False) + "\n"

    def to_html(self) -> str:
        """One self-contained page."""
        from sparkfair.display.render.page import page_of

        return page_of(self._document)

    def to_markdown(self) -> str:
        return markdown_of(self._document)

    def to_csv(self) -> str:
        """Every row of every table, unrounded."""
        return csv_of(self._document)

    def figures(self) -> dict[str, Figure]:
        """Each of the HTML's charts as a matplotlib figure, by name."""
        from sparkfair.display.render.figures import figure_of

        blocks = (block for section in self._document.sections for block in section.blocks)
        return {block.name: figure_of(block) for block in blocks if isinstance(block, Chart)}

    def _repr_html_(self) -> str:
        from sparkfair.display.render.page import fragment_of

        return fragment_of(self._document, self._document.sections)

    @cached_property
    def _document(self) -> Document:
        return Document.of(upgraded(self._data))
