"""`sf.audit` and `sf.compare`: count once, run every analysis that applies, and give a Report."""

from __future__ import annotations

import time
from typing import Any

from sparkfair.auditing.amounts import of_amount
from sparkfair.auditing.decisions import of_decision
from sparkfair.auditing.measuring import compared
from sparkfair.auditing.segments import by_segment
from sparkfair.auditing.top import of_top
from sparkfair.counts.counting import AnyCounts, count_two_samples
from sparkfair.errors import OptionError, listing
from sparkfair.io.snapshots import pinned
from sparkfair.io.source import describe
from sparkfair.options.audit import AuditOptions, CompareOptions
from sparkfair.options.counting import CountOptions, TwoSampleOptions
from sparkfair.options.declared import takes
from sparkfair.report.assembly import origin
from sparkfair.report.report import Report
from sparkfair.subgroups.search.branching import compile_in_background


@takes(AuditOptions)
def audit(data: Any, asked: AuditOptions) -> Report:
    """Audit a decision: impact ratios, the subgroup search, the ℓ∞ test, and whatever else the options ask for.

    `data` is anything that `sf.count` takes, or counts. With `amount` it audits a number, such as pay or a price.
    With `controls` it also compares like with like, as `sf.adjusted` does.

    >>> from sparkfair.demo import lending
    >>> report = audit(lending(), protected=["race", "sex", "age"], outcome="approved", favorable=1)
    >>> report.findings[0]["who"]
    'race = Black AND sex = Female AND age 50–69'
    """
    start, counted = time.perf_counter(), isinstance(data, AnyCounts)
    if counted and (
        refused := asked.given(CountOptions, "sample", "features", "select_top", "amount", "controls", "expected")
    ):
        raise OptionError(f"Counts are already defined and hold no rows: drop {listing(refused)}, or audit the data.")
    if asked.select_top is not None:
        return of_top(data, asked, start, audit)
    if asked.segments:
        return by_segment(data, asked, start)
    if counted and data.spec.two_sample:
        return compared(data, CompareOptions(**asked.given()), {"source": "two counted samples"}, start)
    return of_amount(data, asked, start) if asked.amount else of_decision(data, asked, start)


@takes(CompareOptions)
def compare(a: Any, b: Any, asked: CompareOptions) -> Report:
    """Find the subgroups in which two tables differ most, such as training data and this month's applicants."""
    start = time.perf_counter()
    compile_in_background()
    a, b = pinned(a), pinned(b)
    asked.say("Counting")
    counts = count_two_samples(a, b, **asked.given(TwoSampleOptions))
    source = origin(a) | origin(b) | {"source": f"A is {describe(a)} and B is {describe(b)}"}
    return compared(counts, asked, source, start)
