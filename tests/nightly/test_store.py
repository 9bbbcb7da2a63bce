import datetime
import os
import threading

import pandas as pd
import pyarrow as pa
import pytest

import sparkfair as sf
from sparkfair.dates import Calendar
from sparkfair.engines.local.dataset import LocalDataset
from sparkfair.nightly import folders, splitting
from sparkfair.nightly.partitions import Reading
from sparkfair.options.spec import Spec


def store(lake, data=None, **options):
    data = sf.Source(lake.path, engine="local") if data is None else data
    return sf.DailyCounts(data, **{"state": lake.state, "day": "day", **lake.options, **options})


def recount(lake, numbers=None, **options):
    return sf.count(lake.everything(numbers), **lake.options | options)


def test_only_new_late_and_rewritten_days_are_counted(lake, cells):
    def counted():
        days = store(lake)
        assert cells(days.between()) == cells(recount(lake))
        days.prune()
        return days.counted

    for number in range(40):
        lake.add(number)
    assert len(counted()) == 40
    assert counted() == []
    lake.add(40)
    lake.add(3, lake.rows(5))
    lake.drop(20)
    lake.add(20)
    assert counted() == [lake.day(3), lake.day(20), lake.day(40)]
    lake.drop(7)
    lake.add(None)
    assert counted() == [None]
    assert len(list(lake.state.glob("*/counts/*_1d_*"))) == 41


def test_a_rewrite_that_keeps_size_and_time_is_noticed(tmp_path):
    file = tmp_path / "lake" / "day=2024-01-01" / "a.csv"
    file.parent.mkdir(parents=True)
    options = {"state": tmp_path / "state", "day": "day", "protected": "sex", "outcome": "ok", "favorable": 1}
    for last, selected in ((0, 1), (1, 2)):
        file.write_text(f"sex,ok\nF,1\nM,0\nM,{last}\n")
        os.utime(file, (1e9, 1e9))
        counts = sf.DailyCounts(sf.Source(tmp_path / "lake", engine="local"), **options).between()
        assert counts.to_pandas().selected.sum() == selected


@pytest.mark.parametrize("protected", [["sex", "race", "age"], ["sex", "income"]])
def test_any_window_equals_a_count_of_its_rows(lake, cells, protected):
    for number in [*range(20), *range(25, 90)]:
        lake.add(number, lake.rows(60))
    for first, last in [(0, 89), (5, 5), (3, 9), (18, 27), (1, 70), (30, 200)]:
        found = store(lake, protected=protected).between(lake.day(first), str(lake.day(last)))
        assert cells(found) == cells(recount(lake, range(first, last + 1), protected=protected))
    with pytest.raises(sf.DataError, match="no rows from 2024-01-22 to 2024-01-23"):
        store(lake, protected=protected).between(lake.day(21), lake.day(22))


@pytest.mark.parametrize(
    "written",
    [
        lambda days: days,
        lambda days: days.astype(str),
        lambda days: pd.to_datetime(days) + pd.Timedelta(hours=23),
        lambda days: pd.to_datetime(days).dt.tz_localize("UTC").dt.tz_convert("America/New_York"),
        lambda days: pd.to_datetime(days).dt.strftime("%Y%m%d").astype(int),
        lambda days: days.astype(str) + "T10:00:00Z",
    ],
)
@pytest.mark.parametrize("convert", [lambda table: table, pa.Table.from_pandas])
def test_the_day_may_be_a_column(lake, cells, written, convert):
    def days():
        rows = lake.everything().sample(frac=1, random_state=len(lake.files))
        return store(lake, convert(rows.assign(day=written(rows.day))))

    for number in range(3):
        lake.add(number)
    days().between()
    lake.files[1][0].loc[0, "ok"] ^= 1
    lake.add(3)
    second = days()
    assert cells(second.between(lake.day(1))) == cells(recount(lake, [1, 2, 3]))
    assert second.counted == [lake.day(1), lake.day(3)]


def test_strata_with_many_codes_stay_exact(lake, cells):
    lake.add(0, lake.rows(6000).assign(branch=lambda rows: 1_000_000 + rows.index % 3000))
    assert cells(store(lake, strata="branch").between()) == cells(recount(lake, strata="branch"))


def test_a_stratified_sample_is_not_counted_as_a_population(lake):
    lake.add(0, lake.rows().assign(weight=2.0, weight_sample_design="a stratum"))
    with pytest.raises(sf.DataError, match="stratified sample"):
        store(lake).between()


def test_ambiguous_dates_are_refused(lake):
    with pytest.raises(sf.DataError, match="Set `day_format`"):
        store(lake, lake.rows().assign(day="01/02/2024"))


def test_another_definition_is_refused_and_named(lake, cells):
    lake.add(0)
    with pytest.raises(sf.DataError, match="Unknown column"):
        store(lake, outcome="typo").between()
    store(lake).between()
    with pytest.raises(sf.OptionError, match=r"favorable was \[1\] and is now \[0\]"):
        store(lake, favorable=0)
    with pytest.raises(sf.OptionError, match="where was not set"):
        store(lake, sf.Source(lake.path, where="age > 30"))
    assert store(lake, favorable=0, recount=True).between().spec.favorable == (0,)
    assert cells(store(lake).between()) == cells(recount(lake))


def test_damaged_files_are_made_again(lake, cells):
    for number in range(20):
        lake.add(number)
    store(lake).between()
    for file in lake.state.glob("*/counts/*"):
        file.write_bytes(file.read_bytes()[:100])
    assert cells(store(lake).between()) == cells(recount(lake))


def test_a_day_that_changes_while_it_is_read_is_not_trusted_later(lake, cells, monkeypatch):
    lake.add(0)
    pieces = folders.Folders.pieces
    with monkeypatch.context() as patch:
        patch.setattr(folders.Folders, "pieces", lambda self, days: (lake.add(0), pieces(self, days))[1])
        assert store(lake).between().rows.total == 400
    (lake.path / "day=2024-01-01" / "part-1.parquet").unlink()  # back to the files that were listed
    assert store(lake).between().rows.total == 200


def test_runs_at_once_agree(lake, cells):
    for number in range(20):
        lake.add(number)
    store(lake).between()
    for number in (2, 9, 20):
        lake.add(number)
    results = []

    def run():
        days = store(lake)
        results.append(cells(days.between()))
        days.prune()

    threads = [threading.Thread(target=run) for _ in range(4)]
    [thread.start() for thread in threads]
    [thread.join() for thread in threads]
    assert results == [cells(recount(lake))] * 4


def test_limits_and_guards(lake):
    for number in range(3):
        lake.add(number, lake.rows(40).assign(id=range(40 * number, 40 * number + 40)))
    with pytest.raises(sf.OptionError, match="would overwrite"):
        store(lake, state=lake.path / "state")
    with pytest.raises(sf.LimitError, match="over 50 cells"):
        store(lake, max_cells=50).between()
    with pytest.raises(sf.DataError, match="looks like an ID"):
        store(lake, protected="id", recount=True).between()


@pytest.mark.parametrize("log", ["_delta_log", "_spark_metadata"])
def test_a_table_with_a_log_is_not_judged_by_its_folders(lake, log):
    lake.add(0)
    reading = Reading(sf.Source(lake.path), Spec.of(**lake.options), ["day"], Calendar())
    assert folders.Folders.of(reading)
    (lake.path / log).mkdir()
    (lake.path / log / "0.json").write_text("{}")
    assert folders.Folders.of(reading) is None


@pytest.mark.parametrize("protected", [["sex", "race", "age"], ["sex", "income"]])
def test_spark_counts_days_together(spark, lake, cells, monkeypatch, protected):
    for number in [*range(30), None]:
        lake.add(number, lake.rows(100))
    passes, count_with = [], splitting.count_with

    def watched(table, *args, **options):
        passes.extend([table] * (not isinstance(table, LocalDataset)))
        return count_with(table, *args, **options)

    monkeypatch.setattr(splitting, "count_with", watched)
    days = store(lake, sf.Source(lake.path, where="age >= 0"), protected=protected)
    assert cells(days.between()) == cells(recount(lake, protected=protected))
    assert cells(days.between(lake.day(10), lake.day(12))) == cells(recount(lake, [10, 11, 12], protected=protected))
    assert len(passes) == 2


def test_spark_with_year_month_and_day_folders_and_a_low_cap(spark, lake, cells):
    for number in range(29, 33):
        lake.add(number)
    rows = lake.everything()
    dates = pd.to_datetime(rows.pop("day")).dt
    rows.assign(y=dates.year, m=dates.strftime("%m"), d=dates.day).to_parquet(
        lake.path.with_name("ymd"), partition_cols=["sex", "y", "m", "d"]
    )
    options = {"protected": ["sex", "race"]}
    days = store(
        lake, sf.Source(lake.path.with_name("ymd"), engine="spark"), day=["y", "m", "d"], max_cells=45, **options
    )
    assert cells(days.between("2024-01-31", "2024-02-02")) == cells(recount(lake, [30, 31, 32], **options))


@pytest.mark.parametrize("kind", ["path", "view", "join"])
def test_spark_with_a_column_of_times(spark, lake, cells, kind):
    folder = lake.path.with_name("flat")
    folder.mkdir()

    def write(name, number, rows):
        lake.files[number] = [*lake.files.get(number, []), rows]
        at = datetime.datetime.combine(lake.day(number), datetime.time(23, 30), datetime.timezone.utc)
        rows.assign(at=at).to_parquet(folder / f"{name}.parquet", coerce_timestamps="us")

    def counted():
        frame = spark.read.parquet(str(folder))
        frame.createOrReplaceTempView("decisions")
        data = {"path": folder, "view": "decisions", "join": frame.crossJoin(spark.range(1))}[kind]
        days = store(lake, data, day="at")
        assert cells(days.between()) == cells(recount(lake))
        return days.counted

    for number in range(3):
        write(number, number, lake.rows())
    assert len(counted()) == 3
    with pytest.raises(sf.OptionError, match="would overwrite"):
        store(lake, spark.read.parquet(str(folder)), day="at", state=folder)
    write("late", 0, lake.rows(3))
    write(2, 2, lake.files.pop(2)[0].assign(ok=1))
    assert counted() == [lake.day(0), lake.day(2)]
    spark.catalog.dropTempView("decisions")
