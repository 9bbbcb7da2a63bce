"""How pyarrow on an executor reaches the very files that the session would read."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pyspark.sql import SparkSession

from sparkfair.engines.kernel.tasks import Declined
from sparkfair.io.s3 import client_arguments
from sparkfair.spark.internals import Hadoop

_URI = re.compile(r"(\w+:(?://([^/]*))?)(/.*)", re.DOTALL)
_MOUNTS = ("org.apache.hadoop.fs.LocalFileSystem", "org.apache.hadoop.hive.ql.io.ProxyLocalFileSystem")
_S3A = "org.apache.hadoop.fs.s3a.S3AFileSystem"
_WITH_TOKEN = "org.apache.hadoop.fs.s3a.TemporaryAWSCredentialsProvider"
_WITH_KEYS = "org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider"
# With any of these, S3A connects, signs or decrypts in a way that pyarrow would not.
_SPECIAL = re.compile(
    r"proxy\.|accesspoint\.arn|delegation\.token\.binding|encryption.*algorithm|signing-algorithm|signer|"
    r"security\.credential\.provider\.path|client\.factory|endpoint\.fips|requester\.pays|access\.grants|custom\.headers"
)


def reaching(spark: SparkSession, uris: Sequence[str]) -> tuple[list[str], dict[str, Any] | None]:
    """pyarrow's paths, and the arguments of its S3 client if they need one. Raises `Declined` for any other store."""
    parts = [found for uri in uris if (found := _URI.fullmatch(uri))]
    if len(parts) < len(uris) or len({found[1] for found in parts}) != 1:
        raise Declined("the files are not in one store")
    store, bucket = Hadoop(spark, f"{parts[0][1]}/").fs, parts[0][2] or ""
    kind = store.getClass().getName()
    if kind in _MOUNTS:
        return [found[3] for found in parts], None
    if kind != _S3A:
        raise Declined(f"only Spark knows how to read from {kind}")
    # The file system's own copy of the settings has those of its bucket in place of the general ones.
    settings = store.getConf()
    if settings.get("hadoop.security.credential.provider.path"):
        raise Declined("a key store may hold other keys")
    return [bucket + found[3] for found in parts], s3_arguments(dict(settings.getPropsWithPrefix("fs.s3a.")))


def s3_arguments(settings: Mapping[str, str]) -> dict[str, Any]:
    """From S3A's settings, less their prefix. Nothing is left for pyarrow to look up, as it might find others."""
    given = {
        name: value.strip() for name, value in settings.items() if value.strip() and not name.startswith("bucket.")
    }
    if special := next(filter(_SPECIAL.search, given), None):
        raise Declined(f"fs.s3a.{special} is set")
    arguments = client_arguments(given.get)
    token, region, endpoint = map(arguments.get, ("session_token", "region", "endpoint_override"))
    providers = re.findall(r"[^\s,]+", given.get("aws.credentials.provider", ""))
    first = next((name for name in providers if token or name != _WITH_TOKEN), None)
    if first not in (_WITH_TOKEN, _WITH_KEYS) or not arguments["access_key"]:
        raise Declined("the session's keys are not in its settings")
    if not region:
        raise Declined("fs.s3a.endpoint.region is not set")
    if not endpoint and not re.fullmatch(r"(af|ap|ca|eu|il|me|mx|sa|us)-[a-z]+-\d", region):
        raise Declined("fs.s3a.endpoint is not set")
    return arguments | {
        "session_token": token if first == _WITH_TOKEN else None,
        "endpoint_override": endpoint or f"s3.{region}.amazonaws.com",
    }
