import pandas as pd
import pytest

import sparkfair as sf


@pytest.fixture(scope="session")
def audited():
    """The report on `name=(selected, people)` for each group of one attribute, `g`."""

    def audit(options=None, **groups):
        rows = [(name, y, people) for name, (x, n) in groups.items() for y, people in ((1, x), (0, n - x))]
        table = pd.DataFrame(rows, columns=["g", "y", "n"])
        return sf.audit(table, protected="g", outcome="y", favorable=1, frequency="n", **options or {})

    return audit


@pytest.fixture(scope="session")
def opening():
    return lambda report: " ".join(str(report).split("Impact ratios")[0].split())
