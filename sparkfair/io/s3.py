"""Reach the S3 store of a Spark Connect session from its client, which can name a file where Spark cannot."""

from __future__ import annotations

import os
import re
from typing import Any

_ONLY_SPARK_HONOURS = ("encryption.algorithm", "server-side-encryption-algorithm", "assumed.role.arn")


def s3_of(spark: Any, location: str) -> Any:
    """pyarrow's filesystem at the session's endpoint, with the session's keys or else this client's. Or None."""
    if not (url := re.match(r"s3[an]?://([^/@]+)/", location)):
        return None
    bucket = url[1]

    def setting(name: str) -> str | None:
        names = (f"{top}fs.s3a.{scope}{name}" for scope in (f"bucket.{bucket}.", "") for top in ("", "spark.hadoop."))
        return next(filter(None, (spark.conf.get(each, None) for each in names)), None)

    keys = {"access_key": setting("access.key"), "secret_key": setting("secret.key")}
    if all(keys.values()):
        keys["session_token"] = setting("session.token")
    elif os.environ.keys() & {"AWS_ACCESS_KEY_ID", "AWS_PROFILE"}:
        keys = {}
    else:
        return None
    if any(map(setting, _ONLY_SPARK_HONOURS)):
        return None
    from pyarrow import fs

    endpoint = setting("endpoint")
    own_store = endpoint and "amazonaws.com" not in endpoint
    region = setting("endpoint.region") or ("us-east-1" if own_store else fs.resolve_s3_region(bucket))
    scheme = "http" if setting("connection.ssl.enabled") == "false" else "https"
    return fs.S3FileSystem(**keys, region=region, endpoint_override=endpoint, scheme=scheme)
