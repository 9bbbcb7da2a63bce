"""Progress and errors, which go to stderr so that stdout holds only the result."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from sparkfair.spark.failures import cause_of
from sparkfair.spark.platforms import in_job
from sparkfair.text import printable


def inform(message: str) -> None:
    print("sparkfair:", "\n".join(map(printable, message.splitlines())), file=sys.stderr)


def report_error(error: Exception, message: str) -> None:
    """One message. In a job's log its cause comes first, so that the message is still the last line."""
    if in_job():
        for line in cause_of(error).splitlines():
            print(printable(line.expandtabs(4)), file=sys.stderr)
    inform(message)


@contextlib.contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give a function that announces a step: beside a spinner on a terminal, as a timed line in a log."""
    if sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        with Console(stderr=True).status("Starting") as status:
            yield lambda step: status.update(Text(printable(step)))
    else:
        start = time.perf_counter()
        yield lambda step: print(f"[{time.perf_counter() - start:5.1f}s] {printable(step)}", file=sys.stderr)
