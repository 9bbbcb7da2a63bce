"""Load a package's public names on first use, so that importing it costs nothing."""

from __future__ import annotations

import ast
import importlib
import sys
from collections.abc import Callable
from typing import Any


def lazy_names(package: str) -> tuple[list[str], Callable[[str], Any]]:
    """The package's `__all__` and `__getattr__`, from the imports that it shows to type checkers."""
    loader: Any = sys.modules[package].__loader__
    (block,) = (node for node in ast.parse(loader.get_source(package)).body if isinstance(node, ast.If))
    imports = [node for node in block.body if isinstance(node, ast.ImportFrom)]
    homes = {alias.name: str(node.module) for node in imports for alias in node.names}

    def load(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(importlib.import_module(homes[name]), name)

    return sorted(homes), load
