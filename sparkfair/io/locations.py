"""What a path or a URL names: where it is, whether Spark hides it, and whether it overlaps another.

A path with no scheme is on this machine, whatever Spark's default filesystem is. A Unity Catalog volume has the
same path on every machine.
"""

from __future__ import annotations

import fnmatch
import os
import posixpath
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import urlsplit

from sparkfair.errors import OptionError
from sparkfair.spark.platforms import databricks_client, in_cluster_mode, on_databricks

Location = str | os.PathLike[str]

_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+:/")


def local_path(location: Location) -> Path | None:
    """The path on this machine, or None if only Spark can reach `location`."""
    text = os.fspath(location)
    if text.startswith("file:"):
        return Path(re.sub(r"^file:(//(localhost)?)?", "", text))
    if on_databricks() and text.startswith("dbfs:/Volumes/"):  # mounted there, and closed to Hadoop's FileSystem
        return Path(text.removeprefix("dbfs:"))
    return None if is_url(text) else Path(text).expanduser()


def is_url(path: str) -> bool:
    """Whether the path says itself which filesystem it is on."""
    return bool(_SCHEME.match(path)) or (path.startswith("/Volumes/") and databricks_client())


def for_spark(location: Location) -> str:
    """A path with its scheme, so that Spark cannot look for it on its default filesystem."""
    text = os.fspath(location)
    if _SCHEME.match(text):
        return text
    if is_url(text):
        return f"dbfs:{text}"
    text = os.path.abspath(os.path.expanduser(text)).replace(os.sep, "/")
    if on_databricks() and text.startswith(("/Volumes/", "/dbfs/")):
        return f"dbfs:{text.removeprefix('/dbfs')}"
    return f"file:///{text.lstrip('/')}"


def join(location: Location, *names: str) -> str:
    return "/".join([os.fspath(location).rstrip("/"), *filter(None, names)])


def is_hidden(name: str) -> bool:
    """Spark's rule for markers, checksums and unfinished output, and Excel's lock files."""
    return name.startswith((".", "~$")) or (name.startswith("_") and "=" not in name) or name.endswith("._COPYING_")


def refuse_overwrite(outputs: Iterable[Location | None], inputs: Iterable[Location | None]) -> None:
    """Refuse an output that is an input, lies inside one, holds one, or is another output, or would be lost."""
    taken = [(os.fspath(given), "input") for given in inputs if given]
    for output in (os.fspath(given) for given in outputs if given):
        _refuse_discarded(output)
        for other, role in taken:
            if _overlap(output, other) and (role == "input" or _parts(output) == _parts(other)):
                raise OptionError(
                    f"The output {output!r} would overwrite, or mix with, the {role} {other!r}. Write it elsewhere."
                )
        taken.append((output, "output"))


def _refuse_discarded(output: str) -> None:
    if not is_url(output) and not on_databricks() and in_cluster_mode():
        raise OptionError(
            f"{output!r} has no scheme, so it is on the driver's disk, which cluster mode discards with the job. "
            "Give a URL such as hdfs:///… or s3a://…, or file:///… for a mount that lasts."
        )


def _overlap(output: str, other: str) -> bool:
    mine, theirs = local_path(output), local_path(other)
    if mine and theirs and mine.exists() and theirs.exists() and mine.samefile(theirs):
        return True
    # The input may be a glob. fnmatch lacks Hadoop's {a,b}, so that is taken to match anything.
    patterns = [re.sub(r"\{.*\}", "*", part) for part in _parts(other)]
    pairs = zip(_parts(output), _parts(other), patterns, strict=False)
    return all(part == name or fnmatch.fnmatchcase(part, pattern) for part, name, pattern in pairs)


def _parts(location: str) -> tuple[str, ...]:
    if path := local_path(location):
        parts = path.resolve().parts[1:]
        return parts if parts[:1] in (("dbfs",), ("Volumes",)) else ("", *parts)
    url = urlsplit(location)
    parts = tuple(filter(None, posixpath.normpath(url.path or "/").split("/")))
    if url.scheme == "dbfs":  # Databricks shows these files under two names
        return parts if parts[:1] == ("Volumes",) else ("dbfs", *parts)
    return re.sub(r"^(s3)[an]$|^(abfs|wasb)s$", r"\1\2", url.scheme), url.netloc, *parts
