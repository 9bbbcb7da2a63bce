import datetime
import shutil
import uuid

import numpy as np
import pandas as pd
import pytest


class Lake:
    """Seeded decisions in `day=` folders, with a record of what is there."""

    options = {"protected": ["sex", "race", "age"], "outcome": "ok", "favorable": 1}  # noqa: RUF012

    def __init__(self, folder):
        self.path, self.state = folder / "lake", folder / "state"
        self.rng, self.files = np.random.default_rng(0), {}

    @staticmethod
    def day(number):
        return datetime.date(2024, 1, 1) + datetime.timedelta(number)

    def rows(self, n=200, penalty=0.0, ages=(18, 70), women=0.5, victims="sex == 'F'"):
        rng = self.rng
        rows = pd.DataFrame(
            {
                "sex": np.where(rng.random(n) < women, "F", "M"),
                "race": rng.choice(["A", "B", "b ", "C", None], n),
                "age": rng.integers(*ages, n),
                "income": rng.lognormal(10, 1, n),
            }
        )
        return rows.assign(ok=(rng.random(n) < 0.6 - penalty * rows.eval(victims)).astype(int))

    def add(self, number, rows=None):
        rows = self.rows() if rows is None else rows
        folder = self.path / f"day={'__HIVE_DEFAULT_PARTITION__' if number is None else self.day(number)}"
        folder.mkdir(parents=True, exist_ok=True)
        parts = self.files.setdefault(number, [])
        rows.to_parquet(folder / f"part-{len(parts)}.parquet")
        parts.append(rows)

    def drop(self, number):
        shutil.rmtree(self.path / f"day={self.day(number)}")
        del self.files[number]

    def everything(self, numbers=None):
        chosen = [number for number in self.files if numbers is None or number in numbers]
        parts = [rows.assign(day=None if n is None else self.day(n)) for n in chosen for rows in self.files[n]]
        return pd.concat(parts, ignore_index=True)


@pytest.fixture
def lake(tmp_path):
    return Lake(tmp_path)


@pytest.fixture
def cells():
    """Counts as plain data that does not depend on the order of cells or values."""

    def of(counts):
        tally = counts.tally
        keys = zip(*([column.values[code] for code in column.codes] for column in tally.columns.values()), strict=True)
        return dict(zip(keys, tally.n.tolist(), strict=True)), [column.digits for column in tally.columns.values()]

    return of


@pytest.fixture
def remote(spark, tmp_path):
    """A location that only Spark can reach: a viewfs mount of a local folder."""
    name = f"m{uuid.uuid4().hex}"
    spark.conf.set(f"fs.viewfs.mounttable.{name}.link./data", tmp_path.as_uri())
    yield f"viewfs://{name}/data"
    spark.conf.unset(f"fs.viewfs.mounttable.{name}.link./data")
