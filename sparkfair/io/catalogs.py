"""Names of catalog tables, and what a catalog says of them."""

from __future__ import annotations

import itertools
import re

from sparkfair.errors import OptionError
from sparkfair.spark.sessions import session, started_here
from sparkfair.spark.sql import identifier

_PART = r"\w[\w-]*|`(?:[^`]|``)+`"
_NAME = re.compile(rf"(?:{_PART})(?:\.(?:{_PART}))*")
_SESSION_CATALOG = "spark_catalog"


def parts_of(name: str) -> list[str]:
    """The catalog, schema and table, or as many as are given. Empty if this is no table's name."""
    parts = re.findall(_PART, name) if _NAME.fullmatch(name) else []
    return [part[1:-1].replace("``", "`") if part.startswith("`") else part for part in parts]


def quoted(name: str) -> str:
    """A table's name for Spark, which takes a hyphen only between backticks."""
    parts = parts_of(name)
    return ".".join(part if re.fullmatch(r"\w+", part, re.ASCII) else identifier(part) for part in parts) or name


def details(name: str) -> dict[str, str]:
    """What the catalog knows of a table, such as its Provider and Location."""
    rows = session().sql(f"DESCRIBE TABLE EXTENDED {quoted(name)}").collect()
    below = itertools.dropwhile(lambda row: row[0] != "# Detailed Table Information", rows)
    return {row[0]: row[1] for row in below}


def require_lasting(name: str) -> None:
    """Refuse to register a table in a catalog that will end with this program."""
    spark, parts = session(), parts_of(name)
    if not started_here(spark) or spark.conf.get("spark.sql.catalogImplementation") != "in-memory":
        return

    def plugin(catalog: str) -> str:
        return str(spark.conf.get(f"spark.sql.catalog.{catalog}", ""))

    catalog = parts[0] if plugin(parts[0]) or parts[0] == _SESSION_CATALOG else spark.catalog.currentCatalog()
    # Delta's and Iceberg's session catalogs hand a plain table on to Spark's own.
    if catalog == _SESSION_CATALOG and re.search(r"^$|\.(DeltaCatalog|SparkSessionCatalog)$", plugin(catalog)):
        raise OptionError(
            f"This Spark has no metastore, so the tables {name}_… would be forgotten when it stops. Give it a "
            f"hive-site.xml or spark.hadoop.hive.metastore.uris, or write a folder: ./{name}"
        )
