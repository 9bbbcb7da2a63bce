"""What every estimator and fitted model shares: options, counting, unseen groups and display."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
from pyspark.ml import Estimator, Model
from pyspark.ml.param import Param

from sparkfair.counts.counting import AnyCounts
from sparkfair.counts.counts import Counts
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of, rereadable
from sparkfair.errors import DataError, OptionError
from sparkfair.io.opening import read
from sparkfair.meaning.lookup import Lookup
from sparkfair.mitigation.membership import FittedGroups
from sparkfair.mitigation.scores import counted
from sparkfair.mitigation.stages.saving import Saved
from sparkfair.options.analyses import Seed
from sparkfair.options.commands import FavorableScores
from sparkfair.options.counting import DecisionByGroup, Definition
from sparkfair.options.declared import Option, Options, described
from sparkfair.options.kinds import COLUMN, checked, choice
from sparkfair.options.spec import Spec
from sparkfair.text import printable

DECISION_TIME_WARNING = (
    "This model uses a protected attribute at decision time. That is unlawful in some settings, US employment "
    "among them (42 U.S.C. § 2000e-2(l)). Try a single cut-off first, with `sparkfair.alternatives`."
)


_ENOUGH_TO_TELL = 20
"""Fewer rows, as in one request to a service, may all be of new groups by chance."""
ESTIMATOR = checked("a Spark ML classifier", lambda value: isinstance(value, Estimator), "Estimator")


class Unseen(Options):
    unseen: Option[str] = Option(
        choice("neutral", "error"), "for a group not seen at fit time: treat it as everyone, or raise", "neutral"
    )


class Lots(Seed):
    id: Option[str | None] = Option(
        COLUMN, "a column that identifies a row. Draws then depend on it and the seed alone"
    )


class Stage(Estimator, Saved, DecisionByGroup):
    """An estimator. Its keywords are its options, and those of `sf.count`, which define the groups."""

    _cannot_honour: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\n{described(cls)}"

    def __post_init__(self) -> None:
        Estimator.__init__(self)
        super().__post_init__()
        for name in self.given().keys() & self._cannot_honour:
            raise OptionError(f"{type(self).__name__} does not take `{name}`.")
        if self.given(Definition).keys() - {"protected"}:  # without them, it can still be fitted on Counts
            self._spec()

    def param(self, option: str) -> Param:
        """An option as a key for `ParamGridBuilder` or `fit(data, params)`."""
        return Param(self, option, f"the option `{option}`")

    def copy(self, extra: dict[Param, Any] | None = None) -> Any:
        changed = {param.name: value for param, value in (extra or {}).items() if param.parent == self.uid}
        given = self.given() | changed
        if isinstance(given.get("classifier"), Estimator):
            given["classifier"] = given["classifier"].copy(extra)
        stage = type(self)(**given)
        stage.uid = self.uid
        return stage

    def _spec(self) -> Spec:
        return Spec.given_in(self)

    def _state(self) -> dict[str, Any]:
        return self.given()

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Any:
        return cls(**{name: value for name, value in state.items() if value or name not in cls.refused})

    def _counts(self, data: Any) -> tuple[Counts, tuple[str, ...]]:
        """The counts, and the attributes whose intersections are the groups."""
        if isinstance(data, AnyCounts):
            for name in self.given(Definition).keys() - {"protected"}:
                if (mine := getattr(self._spec(), name)) != (theirs := getattr(data.spec, name)):
                    raise OptionError(f"`{name}` is {mine!r} here and {theirs!r} in the counts. Leave it out here.")
        else:
            data = counted(data, self._spec())
        for name in self._cannot_honour:
            if column := getattr(data.spec, name):  # a stratified sample brings its own weights
                raise OptionError(f"{type(self).__name__} cannot be fitted on data with a {name} ({column!r}).")
        by = self.protected or data.spec.protected
        return data.marginal(by), by

    def _rows(self, data: Any, *columns: str | None, spark: bool = False) -> AbstractContextManager[Dataset]:
        """The counted columns and some others, for a method that Counts cannot serve. A costly plan runs once."""
        if isinstance(data, AnyCounts):
            raise OptionError(f"{type(self).__name__} is fitted on rows, not on Counts.")
        return rereadable(read(data) if spark else data, [*self._spec().columns, *columns])


class ScoreStage(Stage, FavorableScores, Unseen):
    """An estimator that adjusts a `score` by group, and learns from the true `label`."""

    def _spec(self) -> Spec:
        if not (self.score and (self.label or self.outcome)):
            raise OptionError(f"{type(self).__name__} needs `protected`, `score`, `label` and `favorable`.")
        return Spec.given_in(self) if self.given("outcome", "cutoff") else Spec.given_in(self, outcome=self.label)

    def _high(self) -> bool:
        return self.favorable_scores == "high"


@dataclass(eq=False, repr=False)
class Fitted(Model, Saved):
    """A fitted model. Its fields are its whole state."""

    def __post_init__(self) -> None:
        Model.__init__(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}: {self._describe()}"

    def copy(self, extra: Any = None) -> Any:
        return copy.copy(self)

    def _describe(self) -> str:
        raise NotImplementedError

    def _state(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    @classmethod
    def _restored(cls, state: dict[str, Any]) -> Any:
        readers: dict[str, Any] = {"membership": FittedGroups.from_dict, "outcome": Lookup.from_dict}
        return cls(**{name: readers[name](value) if name in readers else value for name, value in state.items()})


@dataclass(eq=False, repr=False)
class GroupModel(Fitted):
    """A model that treats each group in its own way."""

    membership: FittedGroups
    on_unseen: str
    figures: dict[str, list[Any]]
    """What was found for each group."""

    warning: ClassVar[str | None] = None
    _neutral: ClassVar[str]
    """What happens to a row of an unseen group."""

    @property
    def groups(self) -> pd.DataFrame:
        """One row for each group seen at fit time."""
        return pd.concat([self.membership.to_pandas(), pd.DataFrame(self.figures)], axis=1)

    def unseen(self, data: Any) -> pd.DataFrame:
        """The protected values in `data` that are in no group seen at fit time, with their `rows`."""
        table = dataset_of(data)
        return table.tallied(self.membership.assign(table) == len(self.membership), self.membership.columns)

    def _group(self, table: Dataset) -> Any:
        group = self.membership.assign(table)
        if self.on_unseen == "neutral":
            if table.never(group < len(self.membership), _ENOUGH_TO_TELL):
                raise DataError(
                    f"No row is in a group that {type(self).__name__} saw at fit time, so it would treat everyone "
                    "alike. Check that the attributes are coded as they were then. `model.unseen(data)` lists their "
                    "values."
                )
            return group
        message = (
            f"A row is in a group that {type(self).__name__} did not see at fit time. `model.unseen(data)` lists "
            "such groups. Refit with them, or set unseen='neutral'."
        )
        return table.let(table.required(group < len(self.membership), group, message))

    def _describe(self) -> str:
        groups = self.groups.astype(object).apply(lambda column: column.map(_printable))
        unseen = self._neutral if self.on_unseen == "neutral" else "raises an error"
        table = groups.to_string(index=False, max_rows=40)
        others = f"A row of any other group {unseen}; `unseen(data)` lists them."
        return "\n".join(filter(None, [f"{len(groups):,} groups", table, others, self.warning]))


@dataclass(eq=False, repr=False)
class ScoreModel(GroupModel):
    """A model that reads a person's group to decide on their score."""

    score: str
    missing_scores: list[float]
    output: str

    warning = DECISION_TIME_WARNING


def _printable(value: Any) -> str:
    return "" if pd.isna(value) else f"{value:.4g}" if isinstance(value, float) else printable(str(value))
