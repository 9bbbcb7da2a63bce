"""A choice of sections, and the notice that keeps it from misleading the reader."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from sparkfair.display.blocks import Section, Table
from sparkfair.text import joined
from sparkfair.verdicts import CAUTION, INVESTIGATE, MONITOR


def chosen(sections: Mapping[str, Section], names: Sequence[str] | None) -> tuple[list[Section], str | None]:
    """The sections to show, and what to tell the reader of the others. With no `names`, all are shown."""
    present = {name: section for name, section in sections.items() if section.blocks}
    if names is None:
        return list(present.values()), None
    sentences = []
    if left_out := [_with_verdicts(section) for name, section in present.items() if name not in names]:
        sentences.append(
            f"This is an extract. It leaves out: {'; '.join(left_out)}. The findings, the verdict and any gates "
            "are those of the whole report."
        )
    if absent := [section.title for name, section in sections.items() if name in names and name not in present]:
        sentences.append(f"Asked for, but not in this report: {'; '.join(absent)}.")
    return [section for name, section in present.items() if name in names], " ".join(sentences) or None


def _with_verdicts(section: Section) -> str:
    """A verdict that is no finding, such as a CAUTION, would otherwise vanish with its table."""
    tables = (block for block in section.blocks if isinstance(block, Table))
    held = {row.get(c.keys[0]) for table in tables for c in table.columns if c.kind == "verdict" for row in table.rows}
    adverse = [verdict for verdict in (INVESTIGATE, MONITOR, CAUTION) if verdict in held]
    return f"{section.title} (with {joined(adverse)})" if adverse else section.title
