"""Save stages and models as versioned JSON, in a folder that Spark's Pipeline reader understands."""

from __future__ import annotations

import dataclasses
import json
import os
import uuid
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from pyspark.ml import Pipeline
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter

from sparkfair.errors import DataError, OptionError
from sparkfair.io import locations, storage
from sparkfair.spark.internals import Hadoop, is_connect
from sparkfair.spark.sessions import active_session
from sparkfair.values import plain

FORMAT_VERSION = 1
_FILE = "sparkfair.json"
_PART = "spark_stage"

S = TypeVar("S", bound="Saved")


class Saved(MLReadable, MLWritable):
    """`save`, `write().overwrite().save` and `load`, as Spark's own stages have them."""

    uid: str

    def _state(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def _restored(cls: type[S], state: dict[str, Any]) -> S:
        return cls(**state)

    def _loaded_from(self, folder: str) -> None:
        """For a stage that behaves otherwise inside a saved pipeline."""

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)


class _Writer(MLWriter):
    def __init__(self, instance: Saved) -> None:
        super().__init__()
        self.instance = instance

    def save(self, path: locations.Location) -> None:
        folder = _located(path)
        if found := [file.below for file in storage.list_files(folder)]:
            if not self.shouldOverwrite:
                raise OptionError(f"{folder!r} exists. Choose a new path, or use `.write().overwrite().save(path)`.")
            if _FILE not in found:
                raise OptionError(f"{folder!r} holds something other than a sparkfair model. Choose a new path.")
        parts: list[Any] = []

        def encoded(value: Any) -> Any:
            if isinstance(value, MLWritable):
                parts.append(value)
                return {_PART: len(parts) - 1}
            if hasattr(value, "get_params"):  # it could only be pickled, and loading a pickle runs code
                raise OptionError("A scikit-learn classifier has no form in JSON. Save this with joblib or pickle.")
            if isinstance(value, np.ndarray | np.generic):
                return value.tolist()
            if dataclasses.is_dataclass(value):
                return vars(value)
            return list(value) if isinstance(value, Iterable) else plain(value)

        head = {"class": _name(type(self.instance)), "uid": self.instance.uid, "format_version": FORMAT_VERSION}
        state = json.loads(json.dumps(self.instance._state(), default=encoded))
        # Spark's own stages go in a new folder, so the old model stays whole until its JSON is replaced.
        stages = f"spark-{uuid.uuid4().hex[:12]}" if parts else None
        if stages:
            Pipeline(stages=parts).save(locations.join(folder, stages))
        storage.write_text(locations.join(folder, _FILE), json.dumps(head | {"spark_stages": stages, "state": state}))
        _write_metadata(locations.join(folder, "metadata"), json.dumps(head))


class _Reader(MLReader):
    def __init__(self, kind: type[Saved]) -> None:
        super().__init__()
        self.kind = kind

    def load(self, path: locations.Location) -> Saved:
        folder = _located(path)
        text = storage.read_bytes(locations.join(folder, _FILE))
        try:
            head = json.loads(text)
            self._check(head, folder)
            parts = Pipeline.load(locations.join(folder, name)).getStages() if (name := head["spark_stages"]) else []
            state = json.loads(text, object_hook=lambda d: parts[d[_PART]] if d.keys() == {_PART} else d)["state"]
            instance = self.kind._restored(state)
            instance.uid = head["uid"]
            instance._loaded_from(folder)
        except DataError:
            raise
        except (ValueError, LookupError, TypeError) as error:
            raise DataError(f"The model in {folder!r} is damaged ({error!r}). Fit and save it again.") from error
        return instance

    def _check(self, head: dict[str, Any], folder: str) -> None:
        if head["format_version"] > FORMAT_VERSION:
            raise DataError(
                f"{folder!r} has format version {head['format_version']}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade sparkfair."
            )
        if head["class"] != _name(self.kind):
            raise DataError(f"{folder!r} holds a {head['class']!r}, not a {self.kind.__name__}. Load it as that.")


def _name(kind: type) -> str:
    return f"sparkfair.mitigation.{kind.__name__}"


def _located(path: locations.Location) -> str:
    """A path as Spark ML reads it, so that a Pipeline and its stages land on the same filesystem."""
    text = os.fspath(path)
    session: Any = active_session()
    return text if session is None or is_connect(session) else Hadoop(session, text).qualified


def _write_metadata(folder: str, line: str) -> None:
    """Spark's Pipeline reader finds a stage's class in a text file directly under `metadata`."""
    session: Any = active_session()
    if locations.local_path(folder) is None and is_connect(session):
        session.createDataFrame([(line,)], "value string").coalesce(1).write.mode("overwrite").text(folder)
    else:
        storage.write_text(locations.join(folder, "part-00000"), line + "\n")
