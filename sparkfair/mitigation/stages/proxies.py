"""Drop the features that stand in for protected attributes, or refit a model without them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.functions import vector_to_array

from sparkfair.controls.causes import root_causes
from sparkfair.engines.opening import dataset_of
from sparkfair.engines.spark.dataset import SparkDataset
from sparkfair.errors import OptionError
from sparkfair.io.opening import read
from sparkfair.mitigation.membership import NO_OUTCOME, outcome_lookup
from sparkfair.mitigation.stages import classifiers
from sparkfair.mitigation.stages.stage import ESTIMATOR, Fitted, Stage
from sparkfair.options.analyses import Seed
from sparkfair.options.counting import Definition
from sparkfair.options.declared import Option, Read
from sparkfair.options.kinds import COLUMN, COLUMNS, SHARE, Names, whole
from sparkfair.options.spec import Spec
from sparkfair.text import printable

_LABEL = "_sparkfair_label"


class _ProxyStage(Stage):
    features: Names = Read(COLUMNS, "the columns to choose among", required=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.features) < 2:
            raise OptionError("Give at least two `features` to choose among.")

    def _spec(self) -> Spec:
        return Spec.given_in(self, categorical=[name for name in self.categorical if name not in self.features])

    def _ranking(self, rows: Any) -> dict[str, float]:
        """Each feature's proxy strength for the attribute that it reveals best, strongest first."""
        strength = dict.fromkeys(self.features, 0.0)
        for causes in root_causes(rows, features=self.features, **self.given(Definition)).attributes:
            for feature, proxy in zip(causes.features["feature"], causes.features["proxy"].fillna(0), strict=True):
                strength[feature] = max(strength[feature], proxy)
        return dict(sorted(strength.items(), key=lambda item: -item[1]))


class ProxyRemover(_ProxyStage):
    """Drop the features that reveal a protected attribute, as `sf.root_causes` ranks them. One is always kept."""

    threshold: Option[float] = Option(SHARE, "drop a feature whose proxy strength is at least this", 0.5)
    most: Option[int | None] = Option(whole(0), "drop no more than this many")
    output: Option[str | None] = Option(COLUMN, "on Spark, also assemble the kept features into this vector column")

    def _fit(self, dataset: Any) -> ProxyRemoverModel:
        with self._rows(dataset, *self.features, spark=bool(self.output)) as rows:
            ranking = self._ranking(rows)
            dropped = [name for name, strength in ranking.items() if strength >= self.threshold][: self.most][
                : len(ranking) - 1
            ]
            kept = [name for name in self.features if name not in dropped]
            if not self.output:
                return ProxyRemoverModel(ranking, dropped, kept, None, {}, None)
            table, fills = SparkDataset(rows.frame), classifiers.fill_values(rows.frame, kept, self.categorical)
            stages = classifiers.encoder(classifiers.prepare(table, fills), list(fills.values()))
            return ProxyRemoverModel(ranking, dropped, kept, self.output, fills, stages.fit(table.frame))


@dataclass(eq=False, repr=False)
class ProxyRemoverModel(Fitted):
    strengths: dict[str, float]
    dropped: list[str]
    kept: list[str]
    output: str | None
    fills: dict[str, float | None]
    encoder: Any

    def _transform(self, dataset: Any) -> Any:
        if self.output:
            rows = SparkDataset(read(dataset))
            classifiers.prepare(rows, self.fills)
            dataset = rows.added({self.output: rows.predicted(self.encoder, classifiers.VECTOR)})
        table = dataset_of(dataset)
        return table.without([table.actual(name) for name in self.dropped if table.has(name)])

    def _describe(self) -> str:
        dropped = ", ".join(f"{printable(name)} ({self.strengths[name]:.2f})" for name in self.dropped)
        return f"drops {dropped or 'nothing'}, and keeps {len(self.kept)} features"


class ProxyRefits(_ProxyStage, Seed):
    """Train a classifier on all the features, then without the strongest proxy, the strongest two, and so on.

    The fitted model adds a score for each fit, `<output>_0` to `<output>_<most>`, and lists them in `scores`.
    Score other rows with it, and give those columns to `sparkfair.alternatives`.
    Text and `categorical` features are one-hot encoded, and a missing number is taken as the mean.
    """

    _cannot_honour = ("weight", "frequency")

    classifier: Option[Any] = Option(ESTIMATOR, "any that gives probabilities; by default, logistic regression")
    most: Option[int] = Option(whole(1), "how many proxies the last fit goes without; one feature is always kept", 3)
    output: Option[str] = Option(COLUMN, "begins the names of the added columns", "refit")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._classifier()

    def _classifier(self) -> Any:
        return classifiers.seeded(self.classifier or LogisticRegression(), self.seed, "probabilityCol")

    def _fit(self, dataset: Any) -> ProxyRefitsModel:
        with self._rows(dataset, *self.features, spark=True) as rows:
            counts, _ = self._counts(rows)
            counts.require_both_outcomes()
            ranked, fills = (
                list(self._ranking(rows)),
                classifiers.fill_values(rows.frame, self.features, self.categorical),
            )
            table = SparkDataset(rows.frame)
            columns = dict(zip(fills, classifiers.prepare(table, fills), strict=True))
            table.scratch({_LABEL: table.code(outcome_lookup(counts)).cast("double")})
            training = table.frame.where(f"{_LABEL} != {NO_OUTCOME}")
            classifier = classifiers.rewired(self._classifier(), featuresCol=classifiers.VECTOR, labelCol=_LABEL)
            models = [
                classifiers.encoder([columns[f] for f in kept], [fills[f] for f in kept], [classifier]).fit(training)
                for kept in (ranked[without:] for without in range(min(self.most + 1, len(ranked))))
            ]
        return ProxyRefitsModel({f"{self.output}_{i}": ranked[:i] for i in range(len(models))}, fills, models)


@dataclass(eq=False, repr=False)
class ProxyRefitsModel(Fitted):
    without: dict[str, list[str]]
    """Each score column, with the features that its model lacks."""
    fills: dict[str, float | None]
    models: list[Any]

    @property
    def scores(self) -> list[str]:
        return list(self.without)

    def _transform(self, dataset: Any) -> Any:
        table = SparkDataset(read(dataset))
        classifiers.prepare(table, self.fills)
        chances = [
            vector_to_array(table.predicted(model, classifiers.OUTPUTS["probabilityCol"]))[1] for model in self.models
        ]
        return table.added(dict(zip(self.without, chances, strict=True)))

    def _describe(self) -> str:
        lines = (f"{name}: without {', '.join(dropped) or 'nothing'}" for name, dropped in self.without.items())
        return "\n".join(["a score for each fit", *map(printable, lines)])
