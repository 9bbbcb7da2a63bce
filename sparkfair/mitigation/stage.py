"""What every estimator and fitted model shares: options, counting, unseen groups and display."""

from __future__ import annotations

import copy
import dataclasses
import inspect
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, ClassVar

import pandas as pd
from pyspark.ml import Estimator, Model, PipelineModel
from pyspark.ml.param import Param

from sparkfair.counts import Counts, WideCounts
from sparkfair.errors import OptionError
from sparkfair.impact.rereading import rereadable
from sparkfair.mitigation import options
from sparkfair.mitigation.membership import Lookup, Membership
from sparkfair.mitigation.saving import Saved
from sparkfair.mitigation.scores import columns_of, counted
from sparkfair.mitigation.table import Table, table_of
from sparkfair.sources import read
from sparkfair.spec import Spec, column_names
from sparkfair.text import printable

DECISION_TIME_WARNING = (
    "This model uses a protected attribute at decision time. That is unlawful in some settings, US employment "
    "among them (42 U.S.C. § 2000e-2(l)). Try a single cut-off first, with `sparkfair.alternatives`."
)


class Stage(Estimator, Saved):
    """An estimator. Beside its own options it takes those of `sf.count`, which define the groups."""

    _given: dict[str, Any]
    _refused: ClassVar[tuple[str, ...]] = ()
    """The options of `sf.count` that the method cannot honour."""

    def __new__(cls, **given: Any) -> Any:
        stage = super().__new__(cls)
        stage._given = given
        return stage

    def __init__(self, counting: dict[str, Any], unseen: str = "neutral") -> None:
        super().__init__()
        for name in ("strata", "stages", "probabilities", *self._refused):
            if counting.get(name):
                raise OptionError(f"{type(self).__name__} does not take `{name}`.")
        self.unseen = options.choice("unseen", unseen, "neutral", "error")
        self.counting = {name: value for name, value in counting.items() if value is not None}
        # With no outcome, the stage can still be fitted on Counts, which bring their own.
        self.spec = self._spec_of(self.counting) if self.counting.keys() - {"protected"} else None

    def param(self, option: str) -> Param:
        """An option as a key for `ParamGridBuilder` or `fit(data, params)`."""
        return Param(self, option, f"the option `{option}`")

    def copy(self, extra: dict[Param, Any] | None = None) -> Any:
        changed = {param.name: value for param, value in (extra or {}).items() if param.parent == self.uid}
        given = self._given | changed
        if given.get("classifier"):
            given["classifier"] = given["classifier"].copy(extra)
        stage = type(self)(**given)
        stage.uid = self.uid
        return stage

    def _spec_of(self, counting: dict[str, Any]) -> Spec:
        return Spec.of(**counting)

    def _state(self) -> dict[str, Any]:
        # JSON would turn the keys of `recode` into text, and the spec holds them as pairs.
        return self._given | ({"recode": self.spec.recode} if self.spec and self.spec.recode else {})

    def _full_spec(self) -> Spec:
        return self.spec or self._spec_of(self.counting)

    def _counts(self, data: Any) -> tuple[Counts, tuple[str, ...]]:
        """The counts, and the attributes whose intersections are the groups."""
        if isinstance(data, Counts | WideCounts):
            for name in self.counting.keys() - {"protected"}:
                if (mine := getattr(self.spec, name)) != (theirs := getattr(data.spec, name)):
                    raise OptionError(f"`{name}` is {mine!r} here and {theirs!r} in the counts. Leave it out here.")
        else:
            data = counted(data, self._full_spec())
        for name in self._refused:
            if column := getattr(data.spec, name):  # a stratified sample brings its own weights
                raise OptionError(f"{type(self).__name__} cannot be fitted on data with a {name} ({column!r}).")
        by = column_names("protected", self.counting.get("protected", data.spec.protected))
        return data.marginal(by), by

    def _rows(self, data: Any, *columns: str | None, spark: bool = False) -> AbstractContextManager[Any]:
        """The counted columns and some others, for a method that Counts cannot serve. A costly plan runs once."""
        if isinstance(data, Counts | WideCounts):
            raise OptionError(f"{type(self).__name__} is fitted on rows, not on Counts.")
        return rereadable(read(data) if spark else data, columns_of([self._full_spec()], *columns))


class ScoreStage(Stage):
    """An estimator that adjusts a `score` by group, and learns from the true `label`."""

    def _spec_of(self, counting: dict[str, Any]) -> Spec:
        if "score" not in counting or not counting.keys() & {"label", "outcome"}:
            raise OptionError(f"{type(self).__name__} needs `protected`, `score`, `label` and `favorable`.")
        if not counting.keys() & {"outcome", "cutoff"}:
            counting = counting | {"outcome": counting["label"]}
        return Spec.of(**counting)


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
        readers: dict[str, Any] = {"membership": Membership.from_dict, "outcome": lambda saved: Lookup(**saved)}
        return cls(**{name: readers[name](value) if name in readers else value for name, value in state.items()})


@dataclass(eq=False, repr=False)
class GroupModel(Fitted):
    """A model that treats each group in its own way."""

    membership: Membership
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
        table = table_of(data)
        return table.tallied(self.membership.assign(table) == len(self.membership), self.membership.columns)

    def _group(self, table: Table) -> Any:
        group = self.membership.assign(table)
        if self.on_unseen == "neutral":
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


def in_fitted_pipeline() -> bool:
    """Whether a PipelineModel is scoring rows. Spark calls `transform` alike for that and for training."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not PipelineModel._transform.__code__:
        frame = frame.f_back
    return frame is not None
