"""The branch and bound itself, compiled by numba. It allocates nothing, and runs without the GIL.

A node is a rule so far, with its cells summed over the axes already decided. Its entries lie from `first` to `stop` in
the workspace, sorted by key, and its children are written from `top` on. A node is dropped when its positive cells
together cannot gain what a better rule needs.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np

from sparkfair.subgroups.search.problem import TIE, score_totals
from sparkfair.subgroups.search.tree import FREE, LEVEL, RANGE, SET, Target, Tree, Workspace

_Function = TypeVar("_Function", bound=Callable[..., Any])
# Reordered sums run in vector lanes. They are exact unless the counts are weighted.
_FAST = {"reassoc", "nsz", "nnan"}
_SETTINGS = {"nogil": True, "_nrt": False, "error_model": "numpy", "fastmath": _FAST, "no_cfunc_wrapper": True}


def _inner(function: _Function) -> _Function:
    return numba.njit(no_cpython_wrapper=True, **_SETTINGS)(function)  # type: ignore


def _entry(function: _Function) -> _Function:
    try:
        return numba.njit(cache=True, **_SETTINGS)(function)  # type: ignore
    except RuntimeError:  # neither the package's folder nor the user's cache can be written to
        return numba.njit(**_SETTINGS)(function)  # type: ignore


_score = _inner(score_totals)


@_inner
def _bar(work: Workspace) -> float:
    """A tie with another task's rule is still recorded, so that the winner does not depend on which ran first."""
    return max(work.bar[0], work.shared_score[0] * (1 - TIE))


@_inner
def _needed(target: Target, bar: float) -> float:
    return target.needed + target.growth * (bar - target.bar)


@_inner
def _offer(target: Target, work: Workspace, depth: int) -> float:
    """Score the rule that the first `depth` axes give by `work.totals`, and record it if it is the best so far."""
    score = _score(work.totals, target.power, target.least_mass, target.steepest, target.either_sign, target.floors)
    if score > _bar(work):
        work.score[0], work.bar[0] = score, score * (1 + TIE)
        work.shared_score[0] = max(work.shared_score[0], score)
        for i in range(len(work.low)):
            work.best_low[i], work.best_high[i] = work.low[i] if i < depth else FREE, work.high[i]
        for i in range(len(work.member)):
            work.best_member[i] = work.member[i]
    return score  # type: ignore[return-value]


@_inner
def _sums(values: np.ndarray) -> tuple[float, float]:
    """The sum of all the values, and of the positive ones."""
    total = positive = 0.0
    for i in range(len(values)):
        total += values[i]
        positive += max(values[i], 0.0)
    return total, positive


@_inner
def _reach(gains: np.ndarray, in_line: bool, either_sign: bool) -> float:
    """The most that a rule can gain in a node. If only a range is left to choose, that is Kadane's scan."""
    if not in_line:
        total, positive = _sums(gains)
        return positive - min(total, 0.0) if either_sign else positive
    best = running = lowest = 0.0
    for i in range(len(gains)):
        running += gains[i]
        lowest = min(lowest, running)
        best = max(best, running - lowest)
    return best


@_inner
def _subtract(minuend: np.ndarray, subtrahend: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = minuend[i] - subtrahend[i]


@_inner
def _add(values: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] += values[i]


@_inner
def _fill(out: np.ndarray, value: float) -> None:
    for i in range(len(out)):
        out[i] = value


@_inner
def _code(key: np.uint64, bits: np.uint64) -> int:
    return np.int64(key - (key >> bits << bits))  # type: ignore[return-value]


@_inner
def _look_up(tree: Tree, depth: int, keys: np.ndarray) -> None:
    """Finish the keys of entries that have just left `depth`."""
    table = tree.keys[tree.key_start[depth] : tree.key_start[depth + 1]]
    if len(table):
        for i in range(len(keys)):
            keys[i] = table[keys[i]]


@_inner
def _merge(bits: np.uint64, work: Workspace, first: int, stop: int, top: int) -> int:
    """Leave an axis free, which joins neighbouring entries. Gives how many are left."""
    keys, into, last = work.key[first:stop], work.key[top:], np.uint64(0)
    for channel in range(len(work.values)):
        values, sums = work.values[channel, first:stop], work.values[channel, top:]
        last, previous, running, before = np.uint64(0), keys[0] >> bits, 0.0, 0.0
        for i in range(len(keys)):
            key = keys[i] >> bits
            last += np.uint64(key != previous)
            running += values[i]  # a running total has no branch to mispredict
            into[last], sums[last], previous = key, running, key
        for i in range(np.int64(last) + 1):
            sums[i], before = sums[i] - before, sums[i]
    return np.int64(last) + 1  # type: ignore[return-value]


@_inner
def _commonest(bits: np.uint64, work: Workspace, first: int, stop: int, top: int) -> int:
    """Copy the entries of code 0, and give their number."""
    keys, into, at = work.key[first:stop], work.key[top:], np.uint64(0)
    for channel in range(len(work.values)):
        values, kept, at = work.values[channel, first:stop], work.values[channel, top:], np.uint64(0)
        for i in range(len(keys)):
            key = keys[i]
            into[at], kept[at] = key >> bits, values[i]
            at += np.uint64(_code(key, bits) == 0)
    return np.int64(at)  # type: ignore[return-value]


@_inner
def _tally(bits: np.uint64, keys: np.ndarray, gains: np.ndarray, by_code: np.ndarray) -> None:
    """For each code: its entries, their positive gains and their negative ones."""
    for k in range(len(by_code)):
        by_code[k, 0] = by_code[k, 1] = by_code[k, 2] = 0.0
    for i in range(len(keys)):
        code = np.uint64(_code(keys[i], bits))
        by_code[code, 0] += 1.0
        by_code[code, 1] += max(gains[i], 0.0)
        by_code[code, 2] += max(-gains[i], 0.0)


@_inner
def _sort(bits: np.uint64, work: Workspace, first: int, stop: int, top: int, codes: slice) -> None:
    """Copy a node's entries to `top`, by code. Each code's then run from its `place` to its `end`."""
    by_code, place, end, keys = work.by_code[codes], work.place[codes], work.end[codes], work.key[first:stop]
    for k in range(len(place)):
        place[k] = top
        top += np.int64(by_code[k, 0])  # type: ignore[assignment]
    for channel in range(len(work.values)):
        for k in range(len(place)):
            end[k] = place[k]
        values, sorted_values = work.values[channel, first:stop], work.values[channel]
        for i in range(len(keys)):
            key = keys[i]
            code = np.uint64(_code(key, bits))
            at = np.uint64(end[code])
            work.key[at], sorted_values[at] = key >> bits, values[i]
            end[code] += 1


@_inner
def _occupied(by_code: np.ndarray, regular: int, width: int, codes: np.ndarray, row_at: np.ndarray) -> tuple[int, int]:
    """List the `codes` that have entries, and where their rows begin. Counts them, and the regular ones."""
    count = on_line = 0
    for k in range(len(by_code)):
        if by_code[k, 0]:
            codes[count] = k
            count += 1
            on_line += k < regular
            row_at[k] = count * width
    return count, on_line


@_inner
def _spread(bits: np.uint64, keys: np.ndarray, values: np.ndarray, row_at: np.ndarray, rows: np.ndarray) -> None:
    """Lay entries out with a row for each occupied code, and a column for each cell that they merge into."""
    _fill(rows, 0.0)
    column, previous = 0, keys[0] >> bits
    for i in range(len(keys)):
        column += keys[i] >> bits != previous
        previous = keys[i] >> bits
        rows[row_at[_code(keys[i], bits)] + column] = values[i]


@_inner
def _last_range(tree: Tree, target: Target, work: Workspace, depth: int, first: int, stop: int, top: int) -> None:
    """Score every range of the last axis that gains enough."""
    codes, running = work.key[first:stop], work.values
    for channel in range(len(running)):
        running[channel, top] = 0.0
        for i in range(stop - first):
            running[channel, top + i + 1] = running[channel, top + i] + running[channel, first + i]
    gained, lowest = running[target.gain][top:], 0.0
    for end in range(len(codes)):
        lowest = min(lowest, gained[end])
        enough = gained[end + 1] - _needed(target, _bar(work))
        if lowest >= enough:
            continue
        earliest = 0 if np.int64(codes[end]) < tree.regular[depth] else end  # `(missing)` stands alone
        for start in range(end, earliest - 1, -1):
            if gained[start] < enough:
                for channel in range(len(running)):
                    work.totals[channel] = running[channel, top + end + 1] - running[channel, top + start]
                work.low[depth], work.high[depth] = codes[start], codes[end]
                _offer(target, work, depth + 1)


@_inner
def _last_set(tree: Tree, target: Target, work: Workspace, depth: int, first: int, stop: int) -> None:
    """Choose a set of the last axis under floors. That is a knapsack, bounded by taking the best levels first."""
    values, count, codes = work.values, stop - first, tree.code_start[depth]
    order, tried = work.place[codes:], work.end[codes:]
    gains, people = work.by_code[codes:, 0], work.by_code[codes:, 1]
    floor = target.floors[target.people] if target.people >= 0 else 0.0
    # A better rate gains something at the rate so far. Each one found starts the choice again (Dinkelbach).
    is_rate, rate, level = target.power == 1 and target.bar <= target.steepest, target.bar, count
    work.low[depth] = work.high[depth] = 0
    while level >= 0 and not work.stopped[0]:
        if level == count:
            count = 0
            for i in range(stop - first):
                weight = values[target.gain, first + i]
                gains[i] = values[0, first + i] - rate * values[1, first + i] if is_rate else weight
                people[i] = values[target.people, first + i] if floor else 1.0
                if people[i]:  # a range or a set above leaves empty entries
                    j, count = count, count + 1
                    while j and gains[order[j - 1]] * people[i] < gains[i] * people[order[j - 1]]:
                        order[j] = order[j - 1]
                        j -= 1
                    order[j] = i
            level = tried[0] = 0
        tried[level] += 1  # 1 takes the level, and 2 leaves it
        if tried[level] > 2:
            level -= 1
            continue
        needed = 0.0 if is_rate else _needed(target, _bar(work))
        hope = ceiling = size = 0.0
        for j in range(count):
            i = order[j]
            if tried[j] == 1 if j <= level else gains[i] > 0:
                hope, ceiling, size = hope + gains[i], ceiling + gains[i], size + people[i]
            elif j > level and size < floor and ceiling + gains[i] > needed:  # part of a level that it could afford
                part = min(floor - size, people[i])
                hope, size = hope + gains[i] * part / people[i], size + part
        feasible = size >= floor
        for channel in range(len(values)):
            taken = open_to_it = 0.0
            for j in range(count):
                taken += values[channel, first + order[j]] * (j <= level and tried[j] == 1)
                open_to_it += max(values[channel, first + order[j]], 0.0) * (j > level)
            work.totals[channel] = taken
            feasible &= channel >= len(target.floors) or taken + open_to_it >= target.floors[channel]
        if not feasible or hope <= needed:
            continue
        for k in range(codes, tree.code_start[depth + 1]):
            work.member[k] = False
        for j in range(level + 1):
            work.member[codes + np.int64(work.key[first + order[j]])] = tried[j] == 1
        score = _offer(target, work, depth + 1)
        if is_rate and score > rate:
            rate, level = score * (1 + TIE), count
        elif level + 1 < count:
            level += 1
            tried[level] = 0


class _Rows(NamedTuple):
    """Ranges and sets overlap, so a node's branches share dense rows: zeros, then one for each occupied code."""

    sums: np.ndarray
    """The rows of each channel in turn."""
    notes: np.ndarray
    occupied: np.ndarray
    on_line: int
    """How many of the occupied codes are regular."""
    width: int
    child: int
    """Where a branch's entries are written."""


@_inner
def _next_range(
    rows: _Rows, target: Target, work: Workspace, in_line: bool, low: int, high: int, shares: int
) -> tuple[int, int]:
    """Write the next range after `low` to `high` that may gain enough, and give its ends, or a `low` below 0.

    `rows` are running sums, and their notes bound each range's gain. No range gains more than two parts of it
    do together, which spares most of them a look.
    """
    count, width, notes = len(rows.occupied), rows.width, rows.notes
    block = (count + 1) * width
    running, gains = rows.sums[target.gain * block :], work.values[target.gain, rows.child : rows.child + width]
    needed = _needed(target, _bar(work))
    while not work.stopped[0]:
        high += 1
        if high >= rows.on_line and high != low:  # `(missing)` stands alone
            low = high = low - shares
        if low < 0:
            break
        bound = np.inf
        if low < high:
            for cut in (low, (low + high) // 2, high - 1):
                bound = min(bound, notes[low * count + cut] + notes[(cut + 1) * count + high])
        if bound > needed:
            _subtract(running[(high + 1) * width :], running[low * width :], gains)
            bound = _reach(gains, in_line, target.either_sign)
        notes[low * count + high] = bound
        if bound > needed:
            for channel in range(len(work.values)):
                sums, child = rows.sums[channel * block :], work.values[channel, rows.child : rows.child + width]
                _subtract(sums[(high + 1) * width :], sums[low * width :], child)
            return low, high
    return -1, -1


@_inner
def _next_set(
    rows: _Rows, target: Target, work: Workspace, in_line: bool, member: np.ndarray, tried: np.ndarray, level: int
) -> bool:
    """Write the next set that may gain enough, going on from the decision on `level`. Says whether there is one.

    Row r of the notes is the most that each cell can gain once r levels are decided.
    """
    count, width, notes = len(rows.occupied), rows.width, rows.notes
    block = (count + 1) * width
    while 0 <= level < count and not work.stopped[0]:
        if tried[level] == 2:
            tried[level] = 0
            level -= 1
            continue
        at = (level + 1) * width
        gains, hopes = rows.sums[target.gain * block + at :][:width], notes[at : at + width]
        taken = (_sums(gains)[0] > 0) == (tried[level] == 0)
        member[rows.occupied[level]] = taken
        tried[level] += 1
        for j in range(width):
            hopes[j] = notes[at - width + j] + (min(gains[j], 0.0) if taken else -max(gains[j], 0.0))
        level += _reach(hopes, in_line, target.either_sign) > _needed(target, _bar(work))
    if level < count:
        return False
    for channel in range(len(work.values)):
        child = work.values[channel, rows.child : rows.child + width]
        _fill(child, 0.0)
        for row in range(count):
            if member[rows.occupied[row]]:
                _add(rows.sums[channel * block + (row + 1) * width :], child)
    return True


@_inner
def _prepare(rows: _Rows, is_range: bool, gain: int, member: np.ndarray, tried: np.ndarray) -> None:
    """Make a node's rows and notes ready for the first call of `_next_range` or `_next_set`."""
    width, block = rows.width, (len(rows.occupied) + 1) * rows.width
    if is_range:
        _fill(rows.notes, np.inf)
        for at in range(width, len(rows.sums), width):
            if at % block:
                _add(rows.sums[at - width :], rows.sums[at : at + width])
        return
    for k in range(len(member)):
        member[k], tried[k] = False, 0
    _fill(rows.notes[:width], 0.0)
    for at in range(block):
        rows.notes[at % width] += max(rows.sums[gain * block + at], 0.0)


@_inner
def _worth_opening(tree: Tree, target: Target, work: Workspace, depth: int, first: int, stop: int, used: int) -> float:
    """Offer a node's own rule. Gives what the rules below it can gain, or 0 if none of them can be better."""
    if depth and work.low[depth - 1] != FREE:
        for channel in range(len(work.values)):
            work.totals[channel] = _sums(work.values[channel, first:stop])[0]
        _offer(target, work, depth)
        if target.people >= 0 and work.totals[target.people] < target.floors[target.people]:
            return 0.0
    if depth == len(tree.kind) or used == target.max_conditions:
        return 0.0
    reach = _reach(work.values[target.gain, first:stop], depth == tree.line_depth, target.either_sign)
    return reach if reach > _needed(target, _bar(work)) else 0.0


@_entry
def visit(
    tree: Tree,
    target: Target,
    work: Workspace,
    depth: int,
    first: int,
    stop: int,
    top: int,
    spare: int,
    used: int,
    sets: bool | None,
) -> None:
    """Search a node whose rule has `used` conditions. `work.dense` is free from `spare` on.

    If `sets` is None, no axis is a set, and numba leaves their code out, which is a quarter of its work.
    """
    reach = _worth_opening(tree, target, work, depth, first, stop, used)
    if work.stopped[0] or not reach:
        work.unexplored[0] = max(work.unexplored[0], reach)
        return
    if depth == tree.line_depth:
        _last_range(tree, target, work, depth, first, stop, top)
        return
    if sets is not None and depth + 1 == len(tree.kind) and tree.kind[depth] == SET and len(target.floors):
        _last_set(tree, target, work, depth, first, stop)
        work.unexplored[0] = max(work.unexplored[0], reach * work.stopped[0])
        return

    bits, keys, children = tree.bits[depth], work.key[first:stop], work.key[top:]
    channels, below = len(work.values), top + stop - first + 1
    width = _merge(bits, work, first, stop, top)
    _look_up(tree, depth, children[:width])
    # A task takes a share of its first node's conditions, and leaves the rest and the free branch to others.
    share, shares = work.task[1], work.task[2]
    if depth != work.task[0]:
        share, shares, work.low[depth] = 0, 1, FREE
        visit(tree, target, work, depth + 1, top, top + width, below, spare, used, sets)
    if tree.kind[depth] == LEVEL and share == 0:
        # The commonest level is often the only one that can gain enough, and then the rest need no sorting.
        size = _commonest(bits, work, first, stop, top)
        _look_up(tree, depth, children[:size])
        gains = work.values[target.gain]
        (total, positive), (own_total, own_positive) = _sums(gains[first:stop]), _sums(gains[top : top + size])
        if 0 < size < len(keys):
            work.low[depth] = work.high[depth] = 0
            visit(tree, target, work, depth + 1, top, top + size, below, spare, used + 1, sets)
        share = shares
        if positive - own_positive - min(total - own_total, 0.0) * target.either_sign <= _needed(target, _bar(work)):
            return
    codes = slice(tree.code_start[depth], tree.code_start[depth + 1])
    by_code, place, end = work.by_code[codes], work.place[codes], work.end[codes]
    _tally(bits, keys, work.values[target.gain, first:stop], by_code)

    if tree.kind[depth] == LEVEL:
        is_sorted = False
        for k in range(share, tree.regular[depth], shares):
            hope = max(by_code[k, 1], by_code[k, 2] * target.either_sign)
            # A level that all the entries share makes the same subgroup as leaving the axis free.
            if 0 < by_code[k, 0] < len(keys) and hope > _needed(target, _bar(work)):
                if not is_sorted:
                    _sort(bits, work, first, stop, top, codes)
                    _look_up(tree, depth, children[: len(keys)])
                is_sorted, work.low[depth], work.high[depth] = True, k, k
                visit(tree, target, work, depth + 1, place[k], end[k], below, spare, used + 1, sets)
        return

    count, on_line = _occupied(by_code, tree.regular[depth], width, end, place)
    is_range, block = tree.kind[depth] == RANGE, (count + 1) * width
    notes = spare + channels * block
    further = notes + (count * count if is_range else block)
    if further <= len(work.dense):
        rows = _Rows(work.dense[spare:notes], work.dense[notes:further], end[:count], on_line, width, top)
        for channel in range(channels):
            sums = rows.sums[channel * block : (channel + 1) * block]
            _spread(bits, keys, work.values[channel, first:stop], place, sums)
        member, in_line = work.member[codes], depth + 1 == tree.line_depth
        _prepare(rows, is_range, target.gain, member, place)
        low, high, level = count - 1 - share, count - 2 - share, share  # sets are never shared, so that is 0
        while True:
            if is_range:
                low, high = _next_range(rows, target, work, in_line, low, high, shares)
            elif sets is not None and not _next_set(rows, target, work, in_line, member, place, level):
                break
            if low < 0:
                break
            level, work.low[depth], work.high[depth] = count - 1, end[low], end[high]
            visit(tree, target, work, depth + 1, top, top + width, below, further, used + 1, sets)
    if work.stopped[0] or further > len(work.dense):
        work.unexplored[0] = max(work.unexplored[0], reach)
