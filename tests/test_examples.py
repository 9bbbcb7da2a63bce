"""The manual: its examples run and print what it shows, its links lead somewhere, and its reference is current."""

import json
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sparkfair.cli import main

ROOT = Path(__file__).resolve().parents[1]
MANUAL = sorted(set(ROOT.glob("docs/*.md")) - {ROOT / "docs" / "benchmarks.md"})
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SET_UP = re.compile(r"^make |pip install")  # tests/platforms and CI's own stages run these


def read(page):
    return page.read_text("utf-8")


def run_commands(block):
    """Each command in a shell of its own. A comment gives its exit code, if that is not 0."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for command in block.replace("\\\n", "").splitlines():
        if not SET_UP.search(command):
            done = subprocess.run(command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True)
            code = re.search(r"# exits with (\d)", command)
            assert done.returncode == (int(code[1]) if code else 0), f"{command}\n{done.stderr}"
            print(done.stdout)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=() if page.name == "README.md" else pytest.mark.slow, id=page.name)
        for page in [ROOT / "README.md", *MANUAL]
        if BLOCK.search(read(page))
    ],
)
def test_the_examples(page, tmp_path, monkeypatch, capsys, request):
    for folder in ("conf", "examples", "jobs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    text, namespace = read(page), {"__name__": "example"}
    if "pyspark" in text:
        request.getfixturevalue("spark")
    for block in BLOCK.finditer(text):
        language, content, before = block[1], block[2], text[: block.start(2)]
        printed = " ".join(capsys.readouterr().out.split())
        if language == "sh":
            run_commands(content)
        elif language == "python":
            # Leading blank lines make a traceback point at the page's own line.
            exec(compile("\n" * before.count("\n") + content, page, "exec"), namespace)
        elif language == "yaml":
            Path(re.findall(r"Save this as `(.*?)`", before)[-1]).write_text(content, "utf-8")
        elif language:  # a block with none is a diagram
            assert language == "text", f"a block in {language!r} would not be run"
            assert " ".join(content.split()) in printed


@pytest.mark.slow
def test_the_notebook(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example", "spark": spark}
    for cell in json.loads(read(ROOT / "examples" / "lending.ipynb"))["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = "".join(cell["source"]).splitlines()
            exec("\n".join(statements), namespace)
            shown = eval(last, namespace)
            assert shown is not None and getattr(shown, "_repr_html_", shown.__repr__)()
    assert namespace["report"].findings[0]["who"] == "race = Black AND sex = Female AND age 50–69"


def test_the_reference_is_current():
    regenerated = runpy.run_path(str(ROOT / "docs" / "generate.py"))["regenerated"]
    stale = [page.name for page in MANUAL if regenerated(read(page)) != read(page)]
    assert not stale, "run: make docs"


def test_the_manual_names_only_flags_that_exist(capsys):
    def printed(*arguments):
        main([*arguments, "--help"])
        return capsys.readouterr().out

    commands = re.findall(r"^    (\w[\w-]*)", printed(), re.MULTILINE)
    flag = re.compile(r"(?<![\w!|-])--\w[\w-]*")
    real = {name for command in commands for name in flag.findall(printed(command))}
    text = "\n".join(map(read, [ROOT / "README.md", *MANUAL]))
    assert set(flag.findall(text)) - real == {"--master", "--no-deps"}  # those of spark-submit and pip
    assert not [command for command in commands if f"`{command}`" not in text]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [(page, page.parent, link) for page in PAGES for link in re.findall(r"\]\((?!https?:)(\S+?)\)", read(page))]
    for folder in ("benchmarks", "conf", "examples", "jobs", "sparkfair", "tests"):
        for file in (file for file in (ROOT / folder).rglob("*") if file.suffix in (".py", ".yaml", ".yml", ".ipynb")):
            links += [(file, ROOT, link) for link in re.findall(r"\bdocs/\w+\.md(?:#[\w-]+)?", read(file))]
    broken = []
    for source, start, link in links:
        path, _, anchor = link.partition("#")
        target = start / path if path else source
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{source.relative_to(ROOT)}: {link}")
    assert not broken
