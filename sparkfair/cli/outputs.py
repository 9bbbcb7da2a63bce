"""Where a report goes: checked before any work, and written whole or not at all."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import sparkfair as sf
from sparkfair.cli.console import inform
from sparkfair.errors import OptionError
from sparkfair.io import storage
from sparkfair.io.catalogs import quoted, require_lasting
from sparkfair.io.files import in_catalog
from sparkfair.io.locations import Location, local_path, refuse_overwrite
from sparkfair.text import redacted

if TYPE_CHECKING:
    from sparkfair.report.report import Report

STDOUT = "-"


def stored_outputs(outputs: Mapping[str, str]) -> dict[str, str]:
    """The outputs that are files or folders."""
    kept = {name: location for name, location in outputs.items() if location != STDOUT}
    return {name: location for name, location in kept.items() if name != "tables" or not in_catalog(location)}


def check_outputs(outputs: Mapping[str, str], inputs: Iterable[Location | None]) -> None:
    """Refuse an output that would replace an input, or that plainly cannot be written."""
    if outputs.get("tables") == STDOUT or list(outputs.values()).count(STDOUT) > 1:
        raise OptionError(f"Only one of --json, --html, --markdown and --csv can be {STDOUT!r}, standard output.")
    files = stored_outputs(outputs)
    if "tables" in outputs and "tables" not in files:
        require_lasting(outputs["tables"])
    refuse_overwrite(files.values(), inputs)
    for name, location in files.items():
        if name == "tables" or (path := local_path(location)) is None:
            continue
        if os.path.exists(path) and not os.path.isfile(path):
            raise OptionError(f"--{name} takes the name of a file, and {location!r} is a folder or a device.")
        folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))
        if not (folder.is_dir() and os.access(folder, os.W_OK)):
            raise OptionError(f"Cannot write {location!r}: {str(folder)!r} is not a folder that you can write to.")


def deliver(report: Report, outputs: Mapping[str, str]) -> None:
    """Write the outputs and print the report. Only then raise for a gate."""
    write(report, outputs)
    report.raise_for_gates()


def write(report: Any, outputs: Mapping[str, str]) -> None:
    """`report` has `show`, and `to_html` and so on for the forms among the outputs."""
    rendered = {name: getattr(report, f"to_{name}")() for name in outputs if name != "tables"}
    stored = {name: location for name, location in outputs.items() if location != STDOUT}
    for name, location in stored.items():
        if name == "tables":
            sf.write_tables(report, quoted(location) if in_catalog(location) else location)
        elif name == "csv":  # spreadsheets read UTF-8 only if it starts with a byte order mark
            storage.write_bytes(location, rendered.pop(name).encode("utf-8-sig"))
        else:
            storage.write_text(location, rendered.pop(name))
    try:
        if rendered:
            print(*rendered.values(), end="")
        else:
            report.show()
        sys.stdout.flush()
    except BrokenPipeError:  # a reader such as `head` has seen enough, and the gates still decide the exit code
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    if stored:
        inform(f"Wrote {redacted(', '.join(stored.values()))}")
    for name, location in stored.items():
        if name != "tables" and storage.is_folder_of_versions(location):
            inform(
                f"Spark Connect cannot name a file, so {redacted(location)} is a folder, and its one part file is the "
                "report. For a plain file, write to this machine, to a volume, or to S3 with keys that this client has."
            )
