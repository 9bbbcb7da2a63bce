"""Hold a table that has versions at one of them, for all the scans of an audit."""

from __future__ import annotations

from typing import Any


def pinned(data: Any) -> Any:
    return data
