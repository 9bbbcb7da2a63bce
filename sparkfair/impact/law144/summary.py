"""`sf.local_law_144_summary`: the page that 6 RCNY 5-303 has an employer publish."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sparkfair import __version__
from sparkfair.counts.counting import AnyCounts
from sparkfair.dates import today
from sparkfair.display.render.exports import sections_markdown
from sparkfair.display.sections.law144 import summary_page
from sparkfair.errors import DataError, OptionError, listing, values_seen
from sparkfair.impact.law144.categories import RACES, SEXES, compared_with
from sparkfair.impact.law144.tables import Law144, local_law_144
from sparkfair.io.snapshots import pinned
from sparkfair.options.declared import takes
from sparkfair.options.law144 import Categories, Statements, SummaryOptions
from sparkfair.options.presentation import Heading
from sparkfair.schema import Row, split_rows
from sparkfair.text import counted, joined
from sparkfair.values import name_of

FORMAT_VERSION = 1

_FEW = 5
_CODE = re.compile(r"[-+]?[\d.]+|true|false", re.IGNORECASE)


@takes(SummaryOptions)
def local_law_144_summary(data: Any, asked: SummaryOptions) -> Summary:
    """The summary of a bias audit that New York City's rule has an employer publish (6 RCNY 5-303).

    A decision gives selection rates, a `score` gives scoring rates, and both give both. What the rows cannot tell,
    such as the date of the audit, must be given. The page names no file and no column.

    >>> from sparkfair.demo import lending
    >>> summary = local_law_144_summary(
    ...     lending(2000), sex="sex", race="race", outcome="approved", favorable=1, score="score",
    ...     tool="Screener 2", audit_date="2026-03-02", distribution_date="2024-09-01", data_kind="historical",
    ...     data_source="Our applicant tracking system.", data_explanation="Everyone whom it screened in 2025.",
    ... )
    >>> summary.selection.assessed, summary.scoring.method
    (2000, 'scoring')
    """
    if isinstance(data, AnyCounts):
        raise OptionError("The summary is made from the rows, or from a table of totals with `frequency`, not counts.")
    data, options = pinned(data), asked.given(Categories)
    selection, scoring, classes = None, None, {}
    if asked.classes:
        classes = dict(_classified(data, asked))
    elif asked.selects:
        asked.say("Counting who was selected")
        selection = local_law_144(data, **_without(options, "score") if asked.outcome else options)
    if asked.score:
        asked.say("Finding the median score")
        end = asked.favorable_scores if asked.outcome else next(iter(asked.favorable), None)
        scored = _without(options, "outcome", "favorable", "unfavorable", "cutoff")
        scoring = local_law_144(data, **scored, favorable=end or "high")
    summary = Summary(asked.given(Statements, Heading), selection, scoring, classes)
    summary.require_names(asked.sex, asked.race)
    return summary


def _classified(data: Any, asked: SummaryOptions) -> Iterator[tuple[str, Law144]]:
    """5-301(b)(4) asks for the calculations for each group into which a tool classifies people."""
    options = _without(asked.given(Categories), "score")
    for value in asked.classes:
        asked.say(f"Counting {name_of(value)}")
        others = [other for other in asked.classes if other is not value]
        found = local_law_144(data, **options, favorable=value, unfavorable=others)
        if found.other_outcome:
            raise DataError(
                f"{asked.outcome!r} has another value than {values_seen(list(asked.classes))} in "
                f"{counted(found.other_outcome, 'row')}. Add it to `classes` or, if it is no result, to `missing`."
            )
        yield name_of(value), found


def _without(options: Row, role: str, *others: str) -> Row:
    """Less the column in one `role`, what `missing` and `known` say of it, and some `others`."""
    kept = {name: value for name, value in options.items() if name not in (role, *others)}
    unread = options.get(role) if options.get("score") != options.get("outcome") else None
    for name in ("missing", "known"):
        if isinstance(kept.get(name), dict):
            kept[name] = {column: values for column, values in kept[name].items() if column != unread}
    return kept


@dataclass(frozen=True, eq=False, repr=False)
class Summary:
    """The page, as HTML, Markdown or JSON. `reminders` are for whoever publishes it, and are not on it."""

    statements: Row
    selection: Law144 | None
    scoring: Law144 | None
    classes: dict[str, Law144]

    def __repr__(self) -> str:
        from sparkfair.display.render.terminal import sections_text

        return sections_text(*summary_page(self.to_dict()))

    def show(self) -> None:
        print(self)

    def to_dict(self) -> Row:
        (other_sexes, sexes), (other_races, races) = self._against_standard()
        return {
            "format_version": FORMAT_VERSION,
            "kind": "ll144_summary",
            "sparkfair": __version__,
            "statements": {name: str(value) for name, value in self.statements.items()},
            "selection": self.selection and _stored(self.selection),
            "classes": [{"class": name, **_stored(part)} for name, part in self.classes.items()],
            "scoring": self.scoring and _stored(self.scoring),
            # Under a name that is not recognised, a standard category may be there after all.
            "empty_categories": [*([] if other_sexes else sexes), *([] if other_races else races)],
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=1, allow_nan=False) + "\n"

    def to_html(self) -> str:
        """One self-contained page."""
        from sparkfair.display.render.page import sections_page

        return sections_page(*summary_page(self.to_dict()))

    def to_markdown(self) -> str:
        return sections_markdown(*summary_page(self.to_dict()))

    def _repr_html_(self) -> str:
        from sparkfair.display.render.page import fragment_of

        heading, sections = summary_page(self.to_dict())
        return fragment_of(None, sections, heading)

    @property
    def reminders(self) -> list[str]:
        """What to see to before the page is published."""
        found = [
            "The law asks for an independent auditor, which no software can supply. Post the summary on the "
            "employment section of your website before the tool is used, and keep it there for six months after its "
            "last use (6 RCNY 5-303). The notice to candidates (5-304) is a separate duty."
        ]
        audited, now = self.statements["audit_date"], today()
        if (audited.year + 1, audited.month, audited.day) < (now.year, now.month, now.day):
            found.append("The audit is over a year old, so the tool may not be used on the strength of it (5-301(a)).")
        if others := [name for names, _ in self._against_standard() for name in names]:
            found.append(
                f"The rule's categories are those of the EEO-1 report, and these were not recognised as such: "
                f"{listing(others)}. Name categories with `recode`, and list words for 'not known' in `missing`."
            )
        sizes = [row["n"] for part in self._parts for i in range(len(part.tables)) for _, row in _rows(part, i)]
        if min(sizes, default=_FEW) < _FEW:
            found.append(f"Some categories have under {_FEW} people, whose own results a reader may be able to tell.")
        if self.selection and self.scoring and self.selection.assessed != self.scoring.assessed:
            sizes = [f"{part.assessed:,}" for part in (self.selection, self.scoring)]
            found.append(f"Selections and scores are of {joined(sizes)} people. Say why in `data_explanation`.")
        return found

    def require_names(self, sex: str, race: str) -> None:
        """A reader must be able to tell the categories."""
        for position, column in enumerate((sex, race)):
            if not (names := self._recorded(position)):
                raise DataError(f"Nobody's {column!r} is known, so there is no category to publish. Check the column.")
            if codes := [name for name in names if _CODE.fullmatch(name)]:
                raise OptionError(
                    f"{column!r} holds codes, which would tell a reader nothing: {listing(codes)}. Name each with "
                    f"`recode`, such as {{{column!r}: {{{codes[0]}: '{next(iter((SEXES, RACES)[position]))}'}}}}."
                )

    @property
    def _parts(self) -> list[Law144]:
        return [part for part in (self.selection, *self.classes.values(), self.scoring) if part]

    def _recorded(self, position: int) -> list[str]:
        rows = (row for part in self._parts for row in _rows(part, position))
        return list(dict.fromkeys(name for levels, _ in rows for name in levels.values()))

    def _against_standard(self) -> list[tuple[list[str], list[str]]]:
        return [compared_with(standard, self._recorded(i)) for i, standard in enumerate((SEXES, RACES))]


def _stored(part: Law144) -> Row:
    """The notes are for an auditor. The page words its own."""
    return {name: value for name, value in part.to_dict().items() if name != "notes"} | {"counting": part.counting}


def _rows(part: Law144, position: int) -> list[tuple[dict[str, str], Row]]:
    table = part.tables[position].to_dict()
    return split_rows(table["groups"], table["by"])
