"""`sf.stratified_sample`, and the sample that an audit draws for itself."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sparkfair.design.labels import Label
from sparkfair.engines.dataset import Dataset
from sparkfair.engines.opening import dataset_of, open_dataset
from sparkfair.errors import DataError, OptionError
from sparkfair.io.opening import columns_in, read
from sparkfair.meaning.lookup import Lookup
from sparkfair.options.audit import AuditOptions
from sparkfair.options.commands import SampleOptions
from sparkfair.options.declared import takes
from sparkfair.options.spec import DESIGN_SUFFIX, Spec
from sparkfair.sampling.allocation import allocate
from sparkfair.spark.failures import spark_errors

if TYPE_CHECKING:
    from pyspark.sql import DataFrame


_SIDE = "(side of the cut-off)"


@takes(SampleOptions)
def stratified_sample(data: Any, plan: SampleOptions) -> DataFrame:
    """Draw an exact number of rows from each stratum, at random and without replacement.

    The result has every column of `data`, then `weight` (the inverse of the row's chance of being
    drawn) and `weight_sample_design`, from which `sf.count` and `sf.audit` know the design.
    Give one of `size`, `total`, `fraction` and `error`.
    """
    return draw(dataset_of(read(data, plan.strata + plan.key)), plan)


def draw_for_audit(data: Any, spec: Spec, asked: AuditOptions) -> Any:
    """A sample of the columns that `spec` reads: by default, `sample` rows of each outcome."""
    if spec.frequency or spec.weight:
        raise OptionError(
            "A sample is drawn from rows that are one person each, so it cannot go with `frequency` or "
            "`weight`. Audit all the rows."
        )
    plan = SampleOptions(
        strata=asked.sample_strata or spec.decision,
        size=asked.sample,
        key=asked.sample_key,
        seed=asked.seed,
        weight_column="sample_weight",
    )
    _refuse_sample(columns_in(data))
    names = list(dict.fromkeys([*spec.columns, *plan.strata, *plan.key, *asked.model_columns]))
    # A key promises the same rows on every engine, so Spark draws those.
    table = open_dataset(read(data, names) if plan.key else data, names)
    if spec.cutoff is None or spec.decision not in plan.strata:
        return draw(table.only(names), plan)
    side = table.code(Lookup.of_sides(spec, spec.decision))
    by = [_SIDE if name == spec.decision else name for name in plan.strata]
    return draw(table.selected({**{name: table.raw(name) for name in names}, _SIDE: side}), plan, by)


def draw(table: Dataset, plan: SampleOptions, by: Sequence[str] = ()) -> Any:
    """`by` names other columns that stand for the plan's strata."""
    _refuse_sample(table.columns)
    if table.has(plan.weight_column):
        raise DataError(
            f"The data already has a column {plan.weight_column!r}, which the sample's weights would replace. "
            "Rename it, or give `weight_column` another name."
        )
    with spark_errors():
        strata = table.strata(by or plan.strata, plan.key, plan.seed)
        sizes = allocate(plan, strata.rows, strata.null)
        shares = zip(strata.ids, sizes.tolist(), strata.rows.tolist(), strict=True)
        labels = [str(Label(f"{stratum % 2**64:x}", drawn, rows, plan.strata)) for stratum, drawn, rows in shares]
        weights = (strata.rows / sizes).tolist()
        return strata.take(sizes, {plan.weight_column: weights, plan.weight_column + DESIGN_SUFFIX: labels})


def _refuse_sample(names: Sequence[str]) -> None:
    for name in names:
        if name.endswith(DESIGN_SUFFIX):
            raise DataError(f"The data is a sample already, as {name!r} shows. Use it as it is, or sample its source.")
