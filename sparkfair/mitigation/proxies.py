"""Drop the features that stand in for protected attributes, or refit a model without them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.functions import vector_to_array

from sparkfair.checks import column_name
from sparkfair.errors import OptionError
from sparkfair.impact.causes import root_causes
from sparkfair.mitigation import classifiers, options
from sparkfair.mitigation.membership import NO_OUTCOME, Lookup
from sparkfair.mitigation.spark_table import SparkTable
from sparkfair.mitigation.stage import Fitted, Stage
from sparkfair.mitigation.table import table_of
from sparkfair.sources import read
from sparkfair.spec import column_names
from sparkfair.text import printable

_LABEL = "_sparkfair_label"


class _ProxyStage(Stage):
    def __init__(self, features: str | Sequence[str], counting: dict[str, Any]) -> None:
        self.features = column_names("features", features)
        self.codes = column_names("categorical", counting.get("categorical") or ())
        super().__init__(counting | {"categorical": [name for name in self.codes if name not in self.features]})
        if len(self.features) < 2:
            raise OptionError("Give at least two `features` to choose among.")

    def _ranking(self, rows: Any) -> dict[str, float]:
        """Each feature's proxy strength for the attribute that it reveals best, strongest first."""
        strength = dict.fromkeys(self.features, 0.0)
        counting: dict[str, Any] = self.counting | {"categorical": self.codes}
        for attribute in root_causes(rows, features=self.features, **counting).to_dict()["attributes"]:
            for found in attribute["features"]:
                strength[found["feature"]] = max(strength[found["feature"]], found["proxy"] or 0.0)
        return dict(sorted(strength.items(), key=lambda item: -item[1]))


class ProxyRemover(_ProxyStage):
    """Drop the features that reveal a protected attribute, as `sf.root_causes` ranks them.

    Args:
        features: The columns to choose among.
        threshold: Drop a feature whose proxy strength, from 0 to 1, is at least this.
        most: Drop no more than this many. One feature is always kept.
        output: On Spark, also assemble the kept features into this vector column, for the next stage.
        **counting: `protected`, `outcome`, `favorable` and the other options of `sf.count`.
    """

    def __init__(
        self,
        *,
        features: Sequence[str],
        threshold: float = 0.5,
        most: int | None = None,
        output: str | None = None,
        **counting: Any,
    ) -> None:
        super().__init__(features, counting)
        self.threshold, self.output = options.number("threshold", threshold, 0, 1), output
        self.most = min(len(self.features) - 1, len(self.features) if most is None else options.whole("most", most))

    def _fit(self, dataset: Any) -> ProxyRemoverModel:
        with self._rows(dataset, *self.features, spark=bool(self.output)) as rows:
            ranking = self._ranking(rows)
            dropped = [name for name, strength in ranking.items() if strength >= self.threshold][: self.most]
            kept = [name for name in self.features if name not in dropped]
            if not self.output:
                return ProxyRemoverModel(ranking, dropped, kept, None, {}, None)
            table, fills = SparkTable(rows), classifiers.fill_values(rows, kept, self.codes)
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
        table: Any = table_of(read(dataset) if self.output else dataset)
        dropped, frame = [table.actual(name) for name in self.dropped if table.has(name)], table.frame
        if isinstance(frame, pd.DataFrame):
            return frame.drop(columns=dropped)
        if self.output:
            classifiers.prepare(table, self.fills)
            frame = table.added({self.output: table.predicted(self.encoder, classifiers.VECTOR)})
        return frame.drop(*dropped)

    def _describe(self) -> str:
        dropped = ", ".join(f"{printable(name)} ({self.strengths[name]:.2f})" for name in self.dropped)
        return f"drops {dropped or 'nothing'}, and keeps {len(self.kept)} features"


class ProxyRefits(_ProxyStage):
    """Train a classifier on all the features, then without the strongest proxy, the strongest two, and so on.

    The fitted model adds a score for each fit, `<output>_0` to `<output>_<most>`, and lists them in `scores`.
    Score other rows with it, and give those columns to `sparkfair.alternatives`.

    Args:
        features: Numeric or text columns. Text and `categorical` ones are one-hot encoded. A missing number is
            taken as the mean.
        classifier: Any Spark ML classifier that gives probabilities. By default, logistic regression.
        most: How many proxies the last fit goes without. One feature is always kept.
        **counting: `protected`, `outcome` (what to predict), `favorable` and the other options of `sf.count`.
    """

    _refused = ("weight", "frequency")

    def __init__(
        self,
        *,
        features: Sequence[str],
        classifier: Any = None,
        most: int = 3,
        output: str = "refit",
        seed: int = 0,
        **counting: Any,
    ) -> None:
        super().__init__(features, counting)
        self.classifier = classifiers.seeded(
            classifier or LogisticRegression(), options.whole("seed", seed), "probabilityCol"
        )
        self.most = min(options.whole("most", most, 1), len(self.features) - 1)
        self.output = column_name("output", output)

    def _fit(self, dataset: Any) -> ProxyRefitsModel:
        with self._rows(dataset, *self.features, spark=True) as rows:
            counts, _ = self._counts(rows)
            counts.require_both_outcomes()
            ranked, fills = list(self._ranking(rows)), classifiers.fill_values(rows, self.features, self.codes)
            table = SparkTable(rows)
            columns = dict(zip(fills, classifiers.prepare(table, fills), strict=True))
            table.scratch({_LABEL: table.code(Lookup.of_outcome(counts)).cast("double")})
            training = table.frame.where(f"{_LABEL} != {NO_OUTCOME}")
            classifier = classifiers.rewired(self.classifier, featuresCol=classifiers.VECTOR, labelCol=_LABEL)
            models = [
                classifiers.encoder([columns[f] for f in kept], [fills[f] for f in kept], [classifier]).fit(training)
                for kept in (ranked[without:] for without in range(self.most + 1))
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
        table = SparkTable(read(dataset))
        classifiers.prepare(table, self.fills)
        chances = [
            vector_to_array(table.predicted(model, classifiers.OUTPUTS["probabilityCol"]))[1] for model in self.models
        ]
        return table.added(dict(zip(self.without, chances, strict=True)))

    def _describe(self) -> str:
        lines = (f"{name}: without {', '.join(dropped) or 'nothing'}" for name, dropped in self.without.items())
        return "\n".join(["a score for each fit", *map(printable, lines)])
