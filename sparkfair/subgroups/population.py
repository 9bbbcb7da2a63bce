"""Compare who is in a table with who is in a population."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from sparkfair.counts.attribute import Attribute
from sparkfair.counts.counting import AnyCounts, on_counts
from sparkfair.counts.counts import Counts
from sparkfair.engines.amounts import WEIGHT
from sparkfair.engines.local.counting import tally_table
from sparkfair.engines.tally import Coded, Tally, numbers_of
from sparkfair.errors import DataError, OptionError, listing
from sparkfair.meaning.grid import MAX_DIGITS
from sparkfair.options.analyses import SearchOptions
from sparkfair.options.declared import Option
from sparkfair.options.kinds import COLUMN
from sparkfair.options.spec import Spec
from sparkfair.result import Result
from sparkfair.subgroups.maximum import msd
from sparkfair.subgroups.results import Discrepancy
from sparkfair.values import key_of

# A census has no sampling error, so it enters as a sample this large.
_CENSUS_SIZE = 10**12
_SIZE = "(size)"
_SHOWN = ("value", "signed", "rule", "sql", "optimal", "upper_bound", "interval", "p_value", "log10_p", "significant")


@dataclass(frozen=True, eq=False)
class Margin(Result):
    """The table against the population, on the attributes that one part of the census gives jointly."""

    by: tuple[str, ...]
    groups: pd.DataFrame
    """The `by` columns, `n`, `share`, `population_share` and their `ratio` (NaN if the population has none)."""
    msd: Discrepancy
    """`signed` is the subgroup's share of the table less its share of the population."""

    def to_dict(self) -> dict[str, Any]:
        found = self.msd.to_dict()
        shares = {"share": self.msd.favorable_share, "population_share": self.msd.unfavorable_share}
        groups = []
        for *names, n, share, expected, ratio in self.groups.itertuples(index=False, name=None):
            defined = (
                {"ratio": ratio, "reason": None} if expected else {"ratio": None, "reason": "not in the population"}
            )
            group = dict(zip(self.by, names, strict=True))
            groups.append({"group": group, "n": n, "share": share, "population_share": expected, **defined})
        subgroup = {**{name: found[name] for name in _SHOWN}, "n": self.msd.selected, **shares}
        return {"by": list(self.by), "groups": groups, "msd": subgroup}


@dataclass(frozen=True, repr=False)
class Representation(Result):
    section = "representation"

    margins: tuple[Margin, ...]
    """Largest discrepancy first."""


class CensusOptions(SearchOptions):
    frequency: Option[str | None] = Option(COLUMN, "the population's column of counts or shares")


@on_counts(CensusOptions)
def representation(counts: AnyCounts, population: Any, options: CensusOptions) -> Representation:
    """Find the groups that the counted table holds too few or too many of.

    `population` is a pandas or Arrow table with some of the attributes and a `frequency` column, a list of such
    tables, or margins such as `{"sex": {"F": 51, "M": 49}}`. A level absent on one side counts as zero there.
    A number may be given by the names of its bins.
    """
    parts = _parts(population, options.frequency)
    search = options.given(SearchOptions, alpha=options.alpha / len(parts))
    margins = [_margin(counts, part, search) for part in parts]
    return Representation(tuple(sorted(margins, key=lambda margin: -margin.msd.value)))


def _parts(population: Any, frequency: str | None) -> list[pd.DataFrame]:
    """Each part of the census, with its sizes in the column `_SIZE`."""
    if isinstance(population, Mapping) and population and all(isinstance(m, Mapping) for m in population.values()):
        return [pd.DataFrame({name: list(sizes), _SIZE: list(sizes.values())}) for name, sizes in population.items()]
    tables = population if isinstance(population, list | tuple) else [population]
    if not tables or not all(isinstance(table, pd.DataFrame | pa.Table) for table in tables):
        raise OptionError("`population` takes pandas or Arrow tables, or margins such as {'sex': {'F': 51, 'M': 49}}.")
    frames = [table.to_pandas() if isinstance(table, pa.Table) else table for table in tables]
    for frame in frames:
        if frequency not in frame.columns:
            raise OptionError(f"Set `frequency` to the population's column of counts, one of {listing(frame.columns)}.")
    return [frame.rename(columns={frequency: _SIZE}) for frame in frames]


def _margin(counts: AnyCounts, part: pd.DataFrame, options: dict[str, Any]) -> Margin:
    by = tuple(name for name in counts.spec.attributes if name in part.columns)
    if not by:
        names = listing(name for name in part.columns if name != _SIZE)
        raise DataError(f"The population gives {names}, but the attributes are {listing(counts.spec.attributes)}.")
    own = counts.marginal(by)
    spec = own.spec.of_two_samples(by)
    census = tally_table(part, spec.sized_by(None, _SIZE), "B")
    if not (total := census.sums[WEIGHT].sum()) > 0:
        raise DataError(f"The population by {listing(by)} is empty.")
    people = np.rint(census.sums[WEIGHT] * (_CENSUS_SIZE / total))
    ours = {name: own.tally.columns[name] for name in by}
    theirs = dict(census.columns)
    for name in by:
        if own.attribute(name).numeric and numbers_of(theirs[name], name, spec)[1]:
            ours[name], theirs[name] = _in_bins(own.attribute(name), ours[name], theirs[name], spec)
        # Rules are run on the table, so its spellings and its column types are the ones to keep.
        spelled = {key_of(level.spellings[0]): level.spellings[0] for level in own.attribute(name).levels}
        values = [spelled.get(key_of(value), value) for value in theirs[name].values]
        theirs[name] = replace(theirs[name], values=values, text=ours[name].text)
    both = Counts.of_samples(spec, replace(own.tally, columns=ours), Tally(theirs, people))
    groups, cells = both.groups(by), both.cells
    share, expected = (groups.grouping.sum(cells.mass * side) for side in (cells.favorable, ~cells.favorable))
    figures = pd.DataFrame({"n": groups.selected, "share": share / share.sum()})
    figures["population_share"] = expected / expected.sum()
    figures["ratio"] = figures["share"] / figures["population_share"].where(expected > 0)
    return Margin(by, pd.concat([groups.names(), figures], axis=1), msd(both, **options))


def _in_bins(attribute: Attribute, ours: Coded, theirs: Coded, spec: Spec) -> tuple[Coded, Coded]:
    """Both columns as the lowest number of each bin, for a census that names bins."""
    bins = attribute.bin_of[: attribute.known]
    lows: Sequence[Any] = [*attribute.numbers[np.flatnonzero(np.diff(bins, prepend=-1))].tolist(), None]
    numbers, _ = numbers_of(ours, attribute.name, spec)
    own = np.where(np.isnan(numbers), len(lows) - 1, np.maximum(np.searchsorted(lows[:-1], numbers, "right") - 1, 0))
    named = np.array([attribute.bin_of[attribute.matching(value)][0] for value in theirs.values])
    return Coded(lows, own[ours.codes], ours.text, MAX_DIGITS), Coded(lows, named[theirs.codes], False, MAX_DIGITS)
