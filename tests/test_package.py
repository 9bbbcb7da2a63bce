"""The package's shape: one-way imports, light start-up, and docstrings that run."""

import ast
import doctest
import graphlib
import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest

import sparkfair as sf

ROOT = Path(__file__).resolve().parents[1]
FILES = sorted((ROOT / "sparkfair").rglob("*.py"))


def module_of(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports():
    """The modules that each one imports, wherever in the file, but for the lazy lists of public names."""
    modules = {module_of(path): path for path in FILES}
    found = {}
    for name, path in modules.items():
        nodes = [node for node in ast.walk(ast.parse(path.read_text("utf-8"))) if isinstance(node, ast.ImportFrom)]
        named = [(f"{node.module}.{alias.name}", node.module) for node in nodes for alias in node.names]
        used = {inner if inner in modules else outer for inner, outer in named}
        found[name] = (used & modules.keys()) - {"sparkfair", "sparkfair.mitigation"}
    return found


def test_there_is_no_import_cycle():
    order = list(graphlib.TopologicalSorter(imports()).static_order())  # raises on a cycle, and names it
    assert order.index("sparkfair.errors") < order.index("sparkfair.auditing")


def test_imports_follow_the_documented_layers():
    table = (ROOT / "docs" / "architecture.md").read_text("utf-8").split("## Folders")[1].split("## ")[0]
    rows = [line.split("|")[1] for line in table.splitlines() if line.startswith("|")]
    order = [name for row in rows for name in re.findall(r"`(\w+)", row)]
    for module, used in imports().items():
        if module not in ("sparkfair", "sparkfair.__main__"):
            own = order.index(module.split(".")[1])
            assert not [name for name in used if order.index(name.split(".")[1]) > own], module


def test_private_parts_of_spark_are_used_in_one_file():
    private = re.compile(r"\._(jdf|jvm|jspark|gateway|plan\b|explain_string|collect_as|ensure_init)")
    assert [path.name for path in FILES if private.search(path.read_text("utf-8"))] == ["internals.py"]


def test_every_public_name_loads_and_is_documented():
    manual = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    for name in sf.__all__:
        assert getattr(sf, name).__doc__, name
        assert re.search(rf"(`|sf\.){name}[`(]", manual), name


def test_a_pandas_audit_imports_no_spark():
    program = (
        "import sys, sparkfair as sf; assert 'numpy' not in sys.modules; from sparkfair.demo import lending;"
        "sf.audit(lending(500), protected=['race', 'sex'], outcome='approved', favorable=1);"
        "assert 'pyspark' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True, cwd=ROOT)


@pytest.mark.parametrize("path", [p for p in FILES if ">>> " in p.read_text("utf-8")], ids=lambda path: path.stem)
def test_docstring_examples(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    module = importlib.import_module(module_of(path))
    outcome = doctest.testmod(module, optionflags=doctest.NORMALIZE_WHITESPACE)
    assert outcome.attempted
    assert not outcome.failed
