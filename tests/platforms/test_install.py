"""Install the committed project into new environments, as the README and docs/platforms.md say to."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
GIT_URL = "git+" + ROOT.as_uri().replace("file://", "file://localhost")  # older pips insist on a host
ADULT = ["--protected", "race", "sex", "marital-status", "native-country", "--outcome", "income", "--favorable", ">50K"]
# pandas 1.5.3 has no wheel for 16.4's Python 3.12, so its libraries are tried on 3.11.
RUNTIMES = {"15.4": "3.11", "16.4": "3.11", "17.3": "3.12"}
ON_THE_RUNTIME = """
import sparkfair as sf
from sparkfair.demo import lending

table = lending(20_000)
options = {"protected": ["race", "sex"], "outcome": "approved", "favorable": 1}
report = sf.audit(sf.read(table), **options)
assert "<figure>" in report.to_html()
assert sf.msd(sf.count(table, **options), method="milp").value == report.msd.value > 0
"""

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not (ROOT / ".git").exists(), reason="not a git checkout")]


def run(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, GIT_URL)
    return next(folder.glob("sparkfair-*.whl"))


@pytest.fixture
def environment(tmp_path):
    """Makes a virtual environment and gives its bin folder. It takes a gigabyte, so it goes afterwards."""

    def make(python=sys.executable):
        run(python, "-m", "venv", tmp_path / "venv")
        return tmp_path / "venv" / "bin"

    yield make
    shutil.rmtree(tmp_path / "venv", ignore_errors=True)


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_audits_adult(origin, wheel, environment, shared, tmp_path):
    tools = environment()
    url = wheel.as_uri() if origin == "wheel" else GIT_URL
    run(tools / "pip", "install", "--no-compile", f"sparkfair[spark] @ {url}")
    for engine in ("auto", "spark"):
        text = run(tools / "sparkfair", "audit", shared / "adult.csv", *ADULT, "--engine", engine, cwd=tmp_path)
        assert "0.358" in text
        assert "0.518, proved" in text


@pytest.mark.parametrize("runtime", RUNTIMES)
def test_the_databricks_line_leaves_the_runtime_alone(runtime, wheel, environment, tmp_path):
    found = subprocess.run([ROOT / ".ci" / "find-python", RUNTIMES[runtime]], capture_output=True, text=True)
    if found.returncode:
        pytest.skip(found.stderr.strip())
    tools = environment(found.stdout.strip())
    run(tools / "pip", "install", "--no-compile", "-r", ROOT / ".ci" / f"databricks-{runtime}.txt")
    before = set(run(tools / "pip", "freeze").splitlines())

    manual = (ROOT / "docs" / "platforms.md").read_text("utf-8")
    [line] = re.findall(rf"^\| {re.escape(runtime)} LTS .*`%pip (install [^`]*)`", manual, re.MULTILINE)
    run(tools / "pip", *(wheel if word == "WHEEL" else word for word in shlex.split(line)))

    assert before <= set(run(tools / "pip", "freeze").splitlines())
    run(tools / "pip", "check")
    run(tools / "python", "-c", ON_THE_RUNTIME, cwd=tmp_path)
