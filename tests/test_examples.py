"""Run the example notebook, and the Python in the README and the manual."""

import json
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [
    page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if BLOCK.search(page.read_text("utf-8"))
]


@pytest.fixture
def namespace(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return {"__name__": "example", "spark": spark}


@pytest.mark.parametrize(
    "page",
    [pytest.param(page, marks=() if page.name == "README.md" else pytest.mark.slow, id=page.name) for page in PAGES],
)
def test_the_manual(page, namespace):
    text = page.read_text("utf-8")
    for block in BLOCK.finditer(text):
        # Leading blank lines make a traceback point at the page's own line.
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], page, "exec"), namespace)


@pytest.mark.slow
def test_the_notebook(namespace):
    notebook = json.loads((ROOT / "examples" / "lending.ipynb").read_text("utf-8"))
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = "".join(cell["source"]).splitlines()
            exec("\n".join(statements), namespace)
            shown = eval(last, namespace)
            assert shown is not None and getattr(shown, "_repr_html_", shown.__repr__)()
    assert namespace["report"].findings[0]["who"] == "race = Black AND sex = Female AND age 50–69"
