"""Drive a user's classifier: its seed, its columns, and a vector made of plain feature columns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from pyspark.ml import Estimator, Pipeline
from pyspark.ml.feature import OneHotEncoder, StringIndexer, VectorAssembler
from pyspark.sql import functions as F

from sparkfair.engines.spark.dataset import SparkDataset
from sparkfair.errors import OptionError
from sparkfair.spark.transfer import fetch

VECTOR = "_sparkfair_features"
OUTPUTS = {role: f"_sparkfair_{role}" for role in ("predictionCol", "rawPredictionCol", "probabilityCol")}


def seeded(classifier: Any, seed: int, needed: str) -> Any:
    """A copy with a seed, as Spark's default seed differs from one Python process to the next."""
    if not (isinstance(classifier, Estimator) and all(map(classifier.hasParam, ("featuresCol", "labelCol", needed)))):
        raise OptionError(f"`classifier` takes a Spark ML classifier with a `{needed}`, not {classifier!r}.")
    unseeded = classifier.hasParam("seed") and not classifier.isSet("seed")
    return classifier.copy({classifier.getParam("seed"): seed} if unseeded else {})


def scikit_seeded(classifier: Any, seed: int) -> Any:
    """A copy in which every step that was given no `random_state` has this one."""
    from sklearn.base import clone

    unseeded = [
        name for name, value in classifier.get_params().items() if name.endswith("random_state") and value is None
    ]
    return clone(classifier).set_params(**dict.fromkeys(unseeded, seed))


def weight_keyword(classifier: Any) -> str:
    """How the `fit` of a scikit-learn classifier, or of a pipeline that ends in one, takes the rows' weights."""
    from sklearn.utils.validation import has_fit_parameter

    if steps := getattr(classifier, "steps", None):
        name, last = steps[-1]
        return f"{name}__{weight_keyword(last)}"
    if not has_fit_parameter(classifier, "sample_weight"):
        raise OptionError(f"`classifier` must take `sample_weight` in its `fit`, and {classifier!r} does not.")
    return "sample_weight"


def rewired(classifier: Any, **inputs: str) -> Any:
    """A copy that reads `inputs` and writes `OUTPUTS`, which cannot clash with the columns of another model."""
    names = OUTPUTS | inputs
    return classifier.copy({classifier.getParam(role): names[role] for role in filter(classifier.hasParam, names)})


def fill_values(frame: Any, features: Sequence[str], codes: Sequence[str]) -> dict[str, float | None]:
    """The mean of each numeric feature, which stands in where it is missing. None marks one that is not."""
    table, kinds = SparkDataset(frame), dict(frame.dtypes)
    numeric = [name for name in features if kinds[table.actual(name)] not in ("string", "date") and name not in codes]
    means = [F.avg(table.number(name)).cast("float").alias(f"x{i}") for i, name in enumerate(numeric)]
    found = fetch(table.frame.agg(*means)).to_pylist()[0].values() if numeric else ()
    return dict.fromkeys(features) | {name: mean or 0.0 for name, mean in zip(numeric, found, strict=True)}


def prepare(table: SparkDataset, fills: dict[str, float | None]) -> list[str]:
    """Copy the features under plain names, with nothing missing. The names depend on `fills` alone."""
    names = [f"_sparkfair_x{i}" for i in range(len(fills))]
    copies = [
        F.coalesce(
            F.concat(F.lit("="), table.raw(name).cast("string")), F.lit("missing")
        )  # the encoder refuses an empty name
        if fill is None
        else F.coalesce(table.number(name), F.lit(fill))
        for name, fill in fills.items()
    ]
    table.scratch(dict(zip(names, copies, strict=True)))
    return names


def encoder(columns: Sequence[str], fills: Sequence[float | None], then: Sequence[Any] = ()) -> Pipeline:
    """Stages that one-hot encode the text among prepared `columns`, and assemble all of them into `VECTOR`."""
    text = [column for column, fill in zip(columns, fills, strict=True) if fill is None]
    indexes, vectors = ([f"{column}_{step}" for column in text] for step in ("index", "vector"))
    stages: list[Any] = [
        StringIndexer(inputCols=text, outputCols=indexes, handleInvalid="keep", stringOrderType="alphabetAsc"),
        OneHotEncoder(inputCols=indexes, outputCols=vectors),
    ]
    assembler = VectorAssembler(inputCols=[c for c in columns if c not in text] + vectors, outputCol=VECTOR)
    return Pipeline(stages=[*(stages if text else []), assembler, *then])
