"""The kernel on Spark's executors gives the counts of Spark's own reader, or leaves the files to it."""

import ast
import datetime
import http.server
import logging
import sys
import threading
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyspark.sql import functions as F

import sparkfair as sf
from sparkfair.engines.kernel.rows import Recipe, Summing
from sparkfair.engines.kernel.tasks import Counting, Declined, Files, Piece
from sparkfair.engines.spark import counting, executors
from sparkfair.engines.spark.scans import ListedFile
from sparkfair.engines.spark.stores import s3_arguments
from sparkfair.engines.tally import IN_PROCESS, ON_EXECUTORS, SPARK_READER
from sparkfair.meaning import grid
from tests.counts.test_streaming import BASE, OPTIONS, assert_same, people

RACE = {"protected": ["race"], **BASE}
FOLDERS = [
    "day=2024-01-01/shop=a%2Fb c/month=01",
    "day=2024-01-02/shop=__HIVE_DEFAULT_PARTITION__/month=02",
    "day=__HIVE_DEFAULT_PARTITION__/shop=é/month=__HIVE_DEFAULT_PARTITION__",
]


@pytest.fixture(autouse=True)
def small_files(monkeypatch):
    monkeypatch.setattr(executors, "FEWEST_BYTES", 0)
    monkeypatch.setattr(counting, "PILOT_ROWS", 400)
    monkeypatch.setattr(grid, "SCORE_POINTS", 190)
    monkeypatch.setattr(grid, "ATTRIBUTE_POINTS", 150)


@pytest.fixture
def agree(spark):
    """Count both ways, and say which reader the first way used."""

    def compare(call):
        found = call()
        spark.conf.set(executors.SETTING, "false")
        try:
            expected = call()
        finally:
            spark.conf.unset(executors.SETTING)
        assert expected.tally.reader == SPARK_READER
        assert_same(found, expected)
        return found.tally.reader

    return compare


def lake(folder, seed=0):
    """Partitions of uneven files, one of which is older than a column and one empty."""
    rng, table = np.random.default_rng(seed), people(seed)
    ends = [0, *sorted(rng.integers(1000, 6000, 2)), 6000]
    for name, start, stop in zip(FOLDERS, ends, ends[1:], strict=False):
        (folder / name).mkdir(parents=True)
        part = table[start:stop].drop(["sex"] if name == FOLDERS[1] else [])
        layout = {"row_group_size": int(rng.integers(100, 900)), "use_dictionary": bool(rng.integers(2))}
        pq.write_table(part, folder / name / "part.parquet", **layout)
    pq.write_table(table[:0], folder / FOLDERS[0] / "z.parquet")
    return str(folder)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return lake(tmp_path_factory.mktemp("lake"))


@pytest.mark.classic
@pytest.mark.parametrize(
    "options",
    [
        *(options for options in OPTIONS if options.get("weight") != "weight as text"),
        {"protected": ["day", "shop", "month", "income"], "bins": {"income": [12345.6]}, "missing": {"month": [2]}},
    ],
)
@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2, 3))])
def test_the_kernel_gives_the_counts_of_sparks_reader(spark, agree, options, seed, tmp_path):
    frame = spark.read.parquet(lake(tmp_path, seed))
    assert agree(lambda: sf.count(frame, **options, **BASE)) == ON_EXECUTORS


@pytest.fixture
def on_driver(monkeypatch):
    monkeypatch.setattr(executors, "DRIVER_BYTES", 2**26)


@pytest.mark.classic
@pytest.mark.parametrize("options", [OPTIONS[1], OPTIONS[3], {"protected": ["sex", "day", "shop", "month"]}])
def test_the_driver_gives_the_counts_of_sparks_reader(spark, agree, on_driver, path, options):
    frame = spark.read.parquet(path)
    assert agree(lambda: sf.count(frame, **options, **BASE)) == IN_PROCESS


@pytest.mark.classic
def test_the_driver_takes_no_more_rows_files_or_cells_than_it_may(spark, agree, on_driver, path, monkeypatch):
    frame = spark.read.parquet(path)
    assert agree(lambda: sf.count_two_samples(frame, frame, protected=["race"])) == IN_PROCESS
    assert isinstance(sf.count(frame, protected=["race", "age"], max_cells=150, **BASE), sf.WideCounts)
    assert executors.small_table(frame.where("age > 20"), ["race"]) is None
    for limit, value in (("_DRIVER_VALUES", 5000), ("_FILE_BYTES", 2**25)):
        with monkeypatch.context() as patch:
            patch.setattr(executors, limit, value)
            assert executors.small_table(frame, ["race"]) is None


@pytest.mark.classic
def test_a_path_renamed_columns_chosen_partitions_and_two_samples(spark, agree, path):
    frame = spark.read.parquet(path)
    swapped = frame.select(F.col("race").alias("age"), F.col("age").alias("race"), "hired")
    chosen = frame.where("day < '2024-01-02' OR shop = 'é'")
    for data in (path, swapped, chosen):
        assert agree(lambda data=data: sf.count(data, protected=["RACE"], **BASE)) == ON_EXECUTORS
    assert agree(lambda: sf.count_two_samples(frame, chosen, protected=["race", "age"])) == ON_EXECUTORS


@pytest.mark.slow
@pytest.mark.classic
def test_many_tasks_are_merged_on_the_cluster(spark, agree, path, monkeypatch):
    monkeypatch.setattr(executors, "_TASK_BYTES", 100_000)
    monkeypatch.setattr(executors, "MERGED_AT_ONCE", 2)
    fetched, fetch = [], executors.arrow_of
    monkeypatch.setattr(executors, "arrow_of", lambda frame: fetched.append(fetch(frame)) or fetched[-1])
    assert agree(lambda: sf.count(spark.read.parquet(path), **OPTIONS[2], **BASE)) == ON_EXECUTORS
    assert len(fetched[0]) <= 2


@pytest.mark.slow
@pytest.mark.classic
def test_past_the_cap_each_marginal_is_counted_by_the_kernel(spark, path):
    options = {"protected": ["race", "age", "joined"], "label": "flag", "label_favorable": True, **BASE}
    wide, whole = sf.count(spark.read.parquet(path), max_cells=500, **options), sf.count(path, **options)
    assert isinstance(wide, sf.WideCounts)
    assert {block.tally.reader for block in wide.blocks} == {ON_EXECUTORS}
    for ours, expected in ((wide, whole), (wide.given_label(True), whole.given_label(True))):
        assert ours.marginal(["race"]).groups("race").n.tolist() == expected.groups("race").n.tolist()


@pytest.mark.parametrize(
    "plan",
    [
        lambda frame: frame.where("age > 20"),
        lambda frame: frame.withColumn("race", F.substring("race", 1, 4)),
        lambda frame: frame.union(frame),
        lambda frame: frame.sample(0.5, seed=1),
    ],
)
def test_any_other_plan_keeps_sparks_reader(spark, path, plan):
    frame = plan(spark.read.parquet(path))
    counts = sf.count(frame, **RACE)
    assert (counts.tally.reader, counts.rows.total) == (SPARK_READER, frame.count())


@pytest.mark.slow
@pytest.mark.classic
def test_a_cache_a_catalog_table_and_a_read_with_options_keep_sparks_reader(spark, tmp_path):
    path = str(tmp_path / "t.parquet")
    pq.write_table(people(0).select(["race", "hired"]), path)
    assert sf.count(spark.read.parquet(path), **RACE).tally.reader == ON_EXECUTORS
    assert (
        sf.count(spark.read.option("fs.s3a.endpoint", "127.0.0.1").parquet(path), **RACE).tally.reader == SPARK_READER
    )
    table, cached = spark.catalog.createTable("kernel_people", path), spark.read.parquet(path)
    try:
        assert sf.count(table, **RACE).tally.reader == SPARK_READER
        assert sf.count(cached.cache(), **RACE).tally.reader == SPARK_READER
    finally:
        cached.unpersist()
        spark.sql("DROP TABLE kernel_people")


@pytest.mark.slow
@pytest.mark.classic
def test_files_that_a_stream_never_committed_are_not_counted(spark, tmp_path):
    (tmp_path / "in").mkdir()
    pq.write_table(people(0).select(["race", "hired"]), tmp_path / "in" / "a.parquet")
    stream = spark.readStream.schema("race string, hired tinyint").parquet(str(tmp_path / "in")).writeStream
    sink = str(tmp_path / "sink")
    stream.trigger(availableNow=True).start(sink, checkpointLocation=str(tmp_path / "log")).awaitTermination()
    (tmp_path / "in" / "a.parquet").rename(tmp_path / "sink" / "part-orphan.parquet")
    counts = sf.count(spark.read.parquet(sink), **RACE)
    assert (counts.tally.reader, counts.rows.total) == (SPARK_READER, 6000)


@pytest.mark.classic
@pytest.mark.parametrize(
    ("usual", "other", "kind"),
    [
        ({"race": ["a", "b"]}, {"RACE": ["c", "d"]}, "string"),
        ({"race": ["a", "b"]}, {"race": [b"c", b"d"]}, "string"),
        ({"race": [datetime.date(2000, 1, 1)] * 2}, {"race": [datetime.date(1500, 1, 1)] * 2}, "date"),
    ],
)
def test_a_file_that_spark_may_read_otherwise_is_left_to_it(spark, usual, other, kind, tmp_path):
    for name, columns, copies in (("a", usual, 3000), ("b", other, 10)):
        pq.write_table(pa.concat_tables([pa.table(columns | {"hired": [0, 1]})] * copies), tmp_path / f"{name}.parquet")
    frame = spark.read.schema(f"race {kind}, hired long").parquet(str(tmp_path))
    before = spark.conf.get(setting := "spark.sql.parquet.datetimeRebaseModeInRead")
    spark.conf.set(setting, "LEGACY")
    try:
        counts = sf.count(frame, **RACE)
    finally:
        spark.conf.set(setting, before)
    assert (counts.tally.reader, counts.rows.total) == (SPARK_READER, 6020)


@pytest.mark.classic
def test_only_the_files_of_the_frames_own_listing_are_read(spark, tmp_path, caplog):
    table = people(0).select(["race", "hired"])
    pq.write_table(table, tmp_path / "a.parquet")
    frame = spark.read.parquet(str(tmp_path))
    pq.write_table(table, tmp_path / "later.parquet")
    counts = sf.count(frame, **RACE)
    assert (counts.tally.reader, counts.rows.total) == (ON_EXECUTORS, 6000)
    pq.write_table(table[:100], tmp_path / "a.parquet")
    with caplog.at_level(logging.INFO, "sparkfair"):
        assert executors.tally_files(frame, counts.spec, {}, 1000, None) is None
    assert "not of the size that Spark listed" in caplog.text


@pytest.mark.parametrize(("column", "options", "message"), [("w", {"weight": "w"}, "in 2 rows"), ("race", {}, "UTF-8")])
def test_bad_rows_past_the_pilot_get_the_usual_errors(spark, column, options, message, tmp_path):
    good = pa.table({"race": ["a", "b"] * 500, "hired": [0, 1] * 500, "w": [1.0] * 1000})
    bad = {"w": pa.array([-1.0, None]), "race": pa.array([b"\xff", b"a"]).view(pa.string())}[column]
    last = good[:2].set_column(good.column_names.index(column), column, bad)
    pq.write_table(pa.concat_tables([good, last]), tmp_path / "a.parquet", row_group_size=500)
    frame = spark.read.parquet(str(tmp_path))
    for rows in (frame, frame.where("hired >= 0")):  # by each reader
        with pytest.raises(sf.DataError, match=message):
            sf.count(rows, **RACE, **options)


def test_every_byte_is_in_one_share():
    rng = np.random.default_rng(0)
    for _ in range(50):
        files = [ListedFile(str(i), int(size), {}) for i, size in enumerate(rng.integers(0, 10**6, rng.integers(1, 9)))]
        shares = executors._shares(files, [file.uri for file in files], int(rng.integers(1, 20)))
        for file in files:
            pieces = [piece for share in shares for piece in share if piece.path == file.uri]
            for byte in (0, file.size // 2, file.size - 1, *(p.start for p in pieces if p.start > 0)):
                assert sum(piece.start <= byte < piece.stop for piece in pieces) == 1


def test_the_kernel_imports_only_numpy_and_pyarrow():
    """Of sparkfair's other modules, it may take only constants, which are sent as values."""
    sent = {module.__name__ for module in executors.SENT}
    for module in executors.SENT:
        statements = ast.parse(Path(module.__file__).read_text("utf-8")).body
        run = [each for each in statements if not ast.unparse(each).startswith("if TYPE_CHECKING")]
        for node in (node for statement in run for node in ast.walk(statement)):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for alias in node.names:
                    origin = getattr(node, "module", alias.name)
                    outside = origin.partition(".")[0] in {"numpy", "pyarrow", *sys.stdlib_module_names}
                    assert outside or {origin, f"{origin}.{alias.name}"} & sent or alias.name.isupper(), origin


KEYS = {
    "aws.credentials.provider": "\n org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider,\n"
    " org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
    "access.key": "id",
    "secret.key": "secret",
    "endpoint": "127.0.0.1:9",
    "endpoint.region": "eu-west-1",
}


def test_a_task_reads_from_the_sessions_endpoint_with_its_keys(monkeypatch, tmp_path):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "not-the-sessions")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-sessions")
    pq.write_table(pa.table({"race": ["a", "b", "a"]}), tmp_path / "a.parquet")
    data, requests = (tmp_path / "a.parquet").read_bytes(), set()

    class Store(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            key, _, region = self.headers["Authorization"].split("Credential=")[1].split("/")[:3]
            requests.add((self.path, key, region, self.headers["X-Amz-Security-Token"]))
            first, last = map(int, self.headers.get("Range", f"=0-{len(data) - 1}").split("=")[1].split("-"))
            self.send_response(206 if "Range" in self.headers else 200)
            self.send_header("Content-Length", str(last + 1 - first))
            self.send_header("Content-Range", f"bytes {first}-{last}/{len(data)}")
            self.end_headers()
            self.wfile.write(data[first : last + 1] if self.command == "GET" else b"")

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        own = {"endpoint": f"127.0.0.1:{server.server_port}", "connection.ssl.enabled": "false", "session.token": "t"}
        recipe, piece = Recipe(["race"], Summing(None, {}, [], []), {}, None), Piece("lake/a", len(data), 0, 2**20, {})
        files = Files({"race": pa.string()}, {"race": "race"}, s3_arguments(KEYS | own), [[piece]])
        job = Counting(recipe, 10)
        try:
            (cells,) = job.parts(job.read(files, [pa.record_batch([[0]], ["id"])]))
        finally:
            server.shutdown()
    assert (cells.keys["race"].to_pylist(), cells.n.tolist()) == (["a", "b"], [2, 1])
    assert requests == {("/lake/a", "id", "eu-west-1", "t")}


@pytest.mark.parametrize(
    "settings",
    [
        {"secret.key": ""},
        {"endpoint.region": ""},
        {"aws.credentials.provider": "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"},
        {"proxy.host": "127.0.0.1"},
        {"encryption.algorithm": "CSE-KMS"},
    ],
)
def test_a_store_that_pyarrow_might_reach_otherwise_is_left_to_spark(settings):
    with pytest.raises(Declined):
        s3_arguments(KEYS | settings)
