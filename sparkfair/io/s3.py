"""Reach a session's S3 store with pyarrow, from the settings of Hadoop's S3A."""

from __future__ import annotations

import os
import re
from collections.abc import Callable
from typing import Any

_ONLY_SPARK_HONOURS = ("encryption.algorithm", "server-side-encryption-algorithm", "assumed.role.arn")


def client_arguments(setting: Callable[[str], str | None]) -> dict[str, Any]:
    """For `S3FileSystem`, from S3A's settings less their prefix. What they leave open is None."""
    has_keys = setting("access.key") and setting("secret.key")
    keys = {name: setting(name.replace("_", ".")) for name in ("access_key", "secret_key", "session_token")}
    scheme, _, endpoint = (setting("endpoint") or "").rpartition("://")
    return {
        **(keys if has_keys else dict.fromkeys(keys)),
        "region": setting("endpoint.region"),
        "scheme": scheme or ("http" if (setting("connection.ssl.enabled") or "").lower() == "false" else "https"),
        "endpoint_override": endpoint.rstrip("/") or None,
    }


def s3_of(spark: Any, location: str) -> Any:
    """For a Spark Connect client, which can name a file where Spark cannot: the store at the session's endpoint.

    It has the session's keys or else this client's, and is None if there are neither.
    """
    if not (url := re.match(r"s3[an]?://([^/@]+)/", location)):
        return None
    bucket = url[1]

    def setting(name: str) -> str | None:
        names = (f"{top}fs.s3a.{scope}{name}" for scope in (f"bucket.{bucket}.", "") for top in ("", "spark.hadoop."))
        return next(filter(None, (spark.conf.get(each, None) for each in names)), None)

    arguments = client_arguments(setting)
    has_keys = arguments["access_key"] or os.environ.keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}
    if not has_keys or any(map(setting, _ONLY_SPARK_HONOURS)):
        return None
    from pyarrow import fs

    own_store = "amazonaws.com" not in (arguments["endpoint_override"] or "amazonaws.com")
    region = arguments["region"] or ("us-east-1" if own_store else fs.resolve_s3_region(bucket))
    return fs.S3FileSystem(**arguments | {"region": region})
