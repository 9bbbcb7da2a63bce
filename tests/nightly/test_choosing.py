import itertools

import numpy as np
import pytest

from sparkfair.report.suppression.choosing import Sets, choose


def published_rows(families, shown):
    rows = [sets.ids == i for sets, chosen in zip(families, shown, strict=True) for i in np.flatnonzero(chosen)]
    return np.array([np.ones(len(families[0].ids)), *rows], float)


def recoverable(rows, n, below):
    """Whether some combination of the rows involves only cells that hold under `below` people together."""
    rank, small = np.linalg.matrix_rank(rows), np.flatnonzero(n < below)
    sets = (list(cells) for size in range(1, below) for cells in itertools.combinations(small, size))
    return any(n[cells].sum() < below and np.linalg.matrix_rank(np.delete(rows, cells, 1)) < rank for cells in sets)


def crossed(*shape):
    axes = np.indices(shape).reshape(len(shape), -1)
    return [Sets(ids, size) for ids, size in zip(axes, shape, strict=True)], axes


@pytest.mark.parametrize("seed", range(150))
def test_no_combination_of_what_is_shown_gives_a_small_count(seed):
    rng = np.random.default_rng(seed)
    margins, axes = crossed(3, 2, 2)
    n, below = rng.choice([1, 1, 2, 3, 4, 7, 30], 12), int(rng.integers(2, 7))
    rules = [Sets.single(rng.random(12) < 0.5) for _ in range(rng.integers(4))]
    last = Sets(np.arange(12), 12) if seed % 2 else Sets(axes[0] * 2 + axes[1], 6)
    families = [*margins, *rules]
    assert not recoverable(published_rows([*families, last], choose(families, last, n, below)), n, below)


def test_hiding_only_the_small_cell_would_not_do():
    margins, _ = crossed(3, 2)
    n, table = np.array([2, 50, 40, 60, 90, 80]), Sets(np.arange(6), 6)
    assert recoverable(published_rows([*margins, table], [[1, 1, 1], [1, 1], n >= 5]), n, 5)
    *totals, cells = choose(margins, table, n, 5)
    assert all(shown.all() for shown in totals)
    assert cells.tolist() == [False, False, False, False, True, True]


def test_nothing_is_hidden_when_nothing_is_small():
    margins, _ = crossed(4, 3, 2)
    assert all(shown.all() for shown in choose(margins, Sets(np.arange(24), 24), np.full(24, 10), 10))


def test_small_groups_cover_for_each_other_only_if_they_add_up():
    table = Sets(np.arange(4), 4)
    assert choose([table], None, np.array([90, 50, 6, 4]), 10)[0].tolist() == [True, True, False, False]
    assert choose([table], None, np.array([90, 50, 6, 3]), 10)[0].tolist() == [True, False, False, False]
