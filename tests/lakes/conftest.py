"""Real connectors against servers on loopback. `.ci/lakes` installs them and runs these tests."""

import contextlib
import os
import shutil
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pyspark
import pytest
from moto.server import create_backend_app
from pyarrow import fs
from werkzeug.serving import WSGIRequestHandler, make_server

ROOT = Path(__file__).resolve().parents[2]
HOME = Path(pyspark.__file__).parent
KEY, REGION = "dummy", "us-east-1"

for name in [name for name in os.environ if name.startswith("AWS_")]:
    del os.environ[name]
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "AWS_REGION": REGION, "SPARK_HOME": str(HOME)}
os.environ |= {"PYTHONPATH": str(ROOT)}


class Quiet(WSGIRequestHandler):
    def log(self, *_):
        pass


class S3:
    """An S3 server that keeps its objects while it is stopped. `watch` sees each request first, and may refuse it."""

    def __init__(self, port):
        self.port, self.endpoint = port, f"http://127.0.0.1:{port}"
        self.moto = create_backend_app("s3")
        self.watch, self.server = None, None
        self.files = fs.S3FileSystem(
            access_key=KEY, secret_key=KEY, region=REGION, endpoint_override=self.endpoint, allow_bucket_creation=True
        )

    def __call__(self, request, respond):
        target = f"{request['PATH_INFO']}?{request['QUERY_STRING'].replace('%2F', '/')}"
        if self.watch and (status := self.watch(request["REQUEST_METHOD"], target)):
            respond(status, [("Content-Length", "0")])
            return []
        return self.moto(request, respond)

    def start(self):
        self.server = make_server("127.0.0.1", self.port, self, threaded=True, request_handler=Quiet)
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.socket.close()

    def objects(self, folder):
        """Each object's content, by its key below `folder`."""
        found = self.files.get_file_info(fs.FileSelector(folder, recursive=True, allow_not_found=True))
        return {file.path.removeprefix(f"{folder}/"): self.get(file.path) for file in found if file.is_file}

    def get(self, key):
        with self.files.open_input_stream(key) as stream:
            return stream.read()

    def put(self, key, data):
        with self.files.open_output_stream(key) as stream:
            stream.write(data)


@pytest.fixture(scope="session")
def server(free_port):
    s3 = S3(free_port())
    s3.start()
    s3.files.create_dir("lake")
    yield s3
    s3.stop()


@pytest.fixture
def s3(server):
    yield server
    server.watch = None


@pytest.fixture(scope="session")
def settings(server):
    s3a = {
        "endpoint": server.endpoint,
        "endpoint.region": REGION,
        "path.style.access": "true",
        "aws.credentials.provider": "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider",
        "access.key": KEY,
        "secret.key": KEY,
        "attempts.maximum": "1",
        "retry.limit": "1",
        "directory.marker.retention": "keep",
    }
    extensions = (
        "io.delta.sql.DeltaSparkSessionExtension",
        "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    )
    return {
        **{f"spark.hadoop.fs.s3a.{name}": value for name, value in s3a.items()},
        "spark.master": "local[2]",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -Xms512m "
        "-XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.extensions": ",".join(extensions),
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.sql.catalog.spark_catalog": "org.apache.spark.sql.delta.catalog.DeltaCatalog",
        "spark.sql.catalog.prod-hr": "org.apache.iceberg.spark.SparkCatalog",
        "spark.sql.catalog.prod-hr.type": "hadoop",
        "spark.sql.catalog.prod-hr.warehouse": "s3a://lake/iceberg",
        "spark.sql.catalog.prod-hr.cache-enabled": "false",
    }


@pytest.fixture(scope="session")
def spark(settings, tmp_path_factory):
    from pyspark.sql import SparkSession

    own = {"spark.log.level": "OFF", "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse"))}
    session = SparkSession.builder.config(map=settings | own).getOrCreate()
    yield session
    session.stop()


@pytest.fixture(scope="session")
def submit(settings):
    """The command that submits a program, with the lake's settings and any others."""

    def command(*arguments, **others):
        return [HOME / "bin" / "spark-submit", *(f"--conf={k}={v}" for k, v in (settings | others).items()), *arguments]

    return command


@pytest.fixture(scope="session")
def start():
    """Starts a process in a group of its own, and ends what is left of it after the tests."""
    started = []

    def run(command, folder, **variables):
        folder.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=folder, suffix=".log", delete=False) as log:
            process = subprocess.Popen(
                command, cwd=folder, env=os.environ | variables, stdout=log, stderr=log, start_new_session=True
            )
        process.output = Path(log.name).read_text
        started.append(process)
        return process

    yield run
    for process in started:
        if process.poll() is None:
            os.killpg(process.pid, 9)
            process.wait()


@pytest.fixture(scope="session")
def connect(submit, free_port, serving, tmp_path_factory):
    """Gives the command and the environment that run Python as a client of a Spark Connect server."""
    port = free_port()
    bind = {"spark.connect.grpc.binding.address": "127.0.0.1", "spark.connect.grpc.binding.port": port}
    command = submit("--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal", **bind)
    with serving(command, port, tmp_path_factory.mktemp("connect")):
        yield sys.executable, {"SPARK_REMOTE": f"sc://127.0.0.1:{port}"}


@pytest.fixture(scope="session")
def postgres(free_port):
    """A JDBC URL. PostgreSQL refuses to run as root, so root runs it as nobody."""
    programs = Path(shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))).parent
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as running:
        if user:
            shutil.chown(folder, user)

        def run(program, *arguments):
            command = [programs / program, "--pgdata", f"{folder}/data", *arguments]
            subprocess.run(command, check=True, user=user, cwd=folder, stdout=subprocess.DEVNULL)

        run("initdb", "--username=auditor", "--auth=trust", "--no-sync")
        run("pg_ctl", "start", "--log", f"{folder}/log", "-o", f"-h 127.0.0.1 -p {port} -k '' -F")
        running.callback(run, "pg_ctl", "stop", "--mode=immediate")
        yield f"jdbc:postgresql://127.0.0.1:{port}/postgres"
