import numpy as np
import pytest
from scipy import stats

import sparkfair as sf
from sparkfair.options.commands import SampleOptions
from sparkfair.sampling.allocation import allocate


def allocated(rows, null=(), **options):
    return allocate(SampleOptions(**options), np.array(rows), np.isin(range(len(rows)), null)).tolist()


def test_small_and_null_strata_are_kept_whole():
    assert allocated([5000, 7, 900], null=[2], size=100, whole_nulls=True) == [100, 7, 900]
    assert allocated([5000, 7, 900], null=[2], size=100) == [100, 7, 100]
    assert allocated([90_000, 10_000, 7, 50], null=[3], total=1057, whole_nulls=True) == [900, 100, 7, 50]
    assert allocated([90_000, 9_000, 1_000], fraction=0.01) == [882, 88, 30]
    assert allocated([90_000, 9_000, 1_000], fraction=0.01, min_size=1) == [900, 90, 10]
    assert allocated([5, 6], total=100) == allocated([5, 6], fraction=1) == allocated([5, 6], size=10**18) == [5, 6]


@pytest.mark.parametrize("seed", range(30))
def test_a_total_is_exact_and_in_proportion(seed):
    random = np.random.default_rng(seed)
    rows = (10 ** random.uniform(0, 12, random.integers(1, 40))).astype(np.int64)
    total = int(random.integers(min(rows.sum(), 5 * len(rows)), rows.sum() + 1) ** random.uniform(0.6, 1)) + 5 * len(
        rows
    )
    sizes = np.array(allocated(rows, total=total, min_size=5))
    assert sizes.sum() == min(total, rows.sum()) and (np.minimum(rows, 5) <= sizes).all() and (sizes <= rows).all()
    free = sizes > 6
    assert ((sizes[free] - 1) / rows[free]).max(initial=0) <= ((sizes + 1) / rows).min()


@pytest.mark.parametrize("rows", [50, 1000, 10**6])
@pytest.mark.parametrize("share", [0.5, 0.1, 0.02])
def test_the_size_for_an_error_gives_that_error(rows, share):
    (n,) = allocated([rows], error=0.05, confidence=0.9)
    hits = np.arange(n + 1)
    assert stats.hypergeom.pmf(hits, rows, round(rows * share), n)[abs(hits / n - share) <= 0.05].sum() >= 0.9
    assert n <= 600


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"size": 5, "total": 5},
        {"size": 0},
        {"size": 1.5},
        {"fraction": 2},
        {"error": 0},
        {"size": 5, "min_size": 2},
        {"size": 5, "seed": -1},
        {"sise": 5},
        {"total": 2},
    ],
)
def test_bad_options(options):
    with pytest.raises(sf.OptionError):
        allocated([10, 10, 10], **options)
