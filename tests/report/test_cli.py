import argparse
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import sparkfair as sf
from sparkfair.cli import flags, main
from sparkfair.cli.messages import as_typed
from sparkfair.options.counting import CountOptions

ROOT = Path(__file__).resolve().parents[2]
DECISION = ["--protected", "race", "sex", "--outcome", "approved", "--favorable", "1"]
ADULT = ["--protected", "race", "sex", "marital-status", "native-country", "--outcome", "income", "--favorable", ">50K"]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, loans):
    """Run a command in a folder that holds loans.csv, in this process and without Spark."""
    monkeypatch.chdir(tmp_path)
    table = loans[["id", "race", "sex", "age", "income", "approved"]][:12_000]
    table.assign(id=[f"p{i}" for i in table.id], always=1).to_csv("loans.csv", index=False)

    def run(*arguments):
        code = main([*map(str, arguments), "--engine", "local"])
        return code, *capsys.readouterr()

    return run


def process(*command, **environment):
    environment = os.environ | {"PYSPARK_PYTHON": sys.executable, "PYTHONPATH": str(ROOT)} | environment
    for name in ("SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED"):
        environment.pop(name, None)
    return subprocess.run(command, capture_output=True, encoding="utf-8", env=environment, timeout=300)


def test_adult(run, shared):
    code, out, err = run("audit", shared / "adult.csv", *ADULT)
    assert code == 0 and "Selection rate by sex: impact ratio 0.358" in out and "0.518, proved" in out
    assert "Counting" in err and "Counting" not in out


def test_every_output_is_written(run, loans):
    outputs = ["--json", "out/r.json", "--html", "r.html", "--markdown", "r.md", "--csv", "r.csv", "--tables", "tables"]
    assert run("audit", "loans.csv", *DECISION, *outputs)[0] == 0
    data = json.loads(Path("out/r.json").read_text(), parse_constant=pytest.fail)
    rates = loans[:12_000].groupby("sex").approved.mean()
    assert (data["format_version"], data["rows"]["total"], data["provenance"]["source"]) == (1, 12_000, "loans.csv")
    assert data["impact"][1]["by"] == ["sex"] and data["impact"][1]["impact_ratio"] == pytest.approx(
        min(rates) / max(rates)
    )
    assert {"value", "signed", "rule", "sql", "optimal", "upper_bound"} <= data["msd"].keys() and data["linf"]
    report = sf.Report(data)
    assert (
        Path("r.html").read_text("utf-8") == report.to_html()
        and Path("r.md").read_text("utf-8") == report.to_markdown()
    )
    assert Path("r.csv").read_text("utf-8-sig") == report.to_csv() and list(Path("tables").rglob("*.parquet"))


def test_a_dash_prints_that_form_alone(run):
    assert json.loads(run("audit", "loans.csv", *DECISION, "--json", "-")[1])["kind"] == "audit"
    assert os.listdir() == ["loans.csv"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("loans.csv --protected rase --outcome approved --favorable 1", "Did you mean 'race'?"),
        ("loans.csv --protected race --outcome approved --favorable yes", "'0', '1'"),
        ("loans.csv --protected race --outcome always --favorable 1", "same outcome"),
        ("loans.csv --protected id --outcome approved --favorable 1", "'id'"),
        ("loans.csv --protected race --outcome approved", "Give --favorable"),
        ("loans.csv --protected race --outcome approved --favorable 1 --features incme", "Did you mean 'income'?"),
        ("loans.csv --protected race --outcome approved --favorable 1 --reference White", "KEY=VALUE"),
        ("loans.csv --protected age --outcome approved --favorable 1 --bins age old", "numbers"),
        ("empty.csv --protected race --outcome approved --favorable 1", "no rows"),
        ("absent.csv --protected race --outcome approved --favorable 1", "no file or folder at 'absent.csv'"),
        ("--protected race --outcome approved --favorable 1 loans.csv", "Give the data first"),
    ],
)
def test_bad_input_gets_one_message_and_exit_code_2(run, arguments, said):
    Path("empty.csv").write_text("race,approved\n")
    code, out, err = run("audit", *arguments.split(), "--json", "report.json")
    (message,) = [line for line in err.splitlines() if not line.startswith("[")]
    assert (code, out) == (2, "") and said in message and not Path("report.json").exists()


@pytest.mark.parametrize(
    "outputs",
    [
        "--json loans.csv",
        "--csv ./link.csv",
        "--json a --html a",
        "--html folder",
        "--json link.csv/a",
        "--json - --csv -",
    ],
)
def test_outputs_are_checked_before_the_scan(run, outputs):
    before = Path("loans.csv").read_bytes()
    Path("link.csv").symlink_to("loans.csv")
    Path("folder").mkdir()
    code, _, err = run("audit", "loans.csv", *DECISION, *outputs.split())
    assert code == 2 and "Counting" not in err and Path("loans.csv").read_bytes() == before


def test_a_gate_gives_exit_code_3_after_the_outputs(run):
    code, out, err = run("audit", "loans.csv", *DECISION, "--fail-on", "msd>0.001", "--json", "report.json")
    assert code == 3 and "msd>0.001 tripped" in err and "Impact ratios" in out and Path("report.json").exists()
    assert run("audit", "loans.csv", *DECISION, "--fail-on", "msd>0.5")[0] == 0


def test_flags_override_a_config(run):
    Path("audit.yaml").write_text("data: loans.csv\nprotected: [race]\noutcome: approved\nfavorable: 1\ndelta: 0.2\n")
    data = json.loads(run("audit", "--config", "audit.yaml", "--protected", "sex", "age", "--json", "-")[1])
    assert (data["spec"]["protected"], data["linf"]["delta"]) == (["sex", "age"], 0.2)


def test_further_analyses_from_flags(run):
    Path("census.csv").write_text("sex,people\nFemale,70\nMale,30\n")
    further = "--population census.csv --population-frequency people --features income --ll144 sex=sex race=race"
    data = json.loads(run("audit", "loans.csv", *DECISION, *further.split(), "--by", "sex", "race", "--json", "-")[1])
    assert data["representation"]["margins"][0]["msd"]["value"] == pytest.approx(0.2, abs=0.02)
    assert len(data["ll144"]["tables"]) == 3 and len(data["root_causes"]["attributes"]) == 2
    assert [table["by"] for table in data["impact"]] == [["sex", "race"]]


def test_compare_with_a_census(run, loans):
    Path("census.csv").write_text("sex,people\nFemale,7000\nMale,3000\n")
    arguments = ["loans.csv", "census.csv", "--protected", "sex", "--frequency-b", "people", "--json", "-"]
    data = json.loads(run("compare", *arguments)[1])
    assert data["msd"]["value"] == pytest.approx(0.7 - (loans.sex[:12_000] == "Female").mean())


def test_names_with_dots_spaces_backticks_and_quotes(run):
    Path("odd.csv").write_text("a.b `c`,the outcome\n" + "O'Neil,it's ok\nO'Neil,no\nx,it's ok\n" * 20)
    _, out, _ = run("audit", "odd.csv", "--protected", "a.b `c`", "--outcome", "the outcome", "--favorable", "it's ok")
    assert "by a.b `c`: impact ratio 0.500" in out


def test_count_flags_become_keywords():
    parser = argparse.ArgumentParser()
    flags.add_flags(parser, CountOptions)
    line = (
        "--protected a b --protected c --missing-in a ? NA --ordered d --order b low high --bins d 40 62 "
        "--quantiles e 4 --recode c <=5=few 9=many --probabilities race White=p_w --cutoff 0.5"
    )
    assert flags.options_in(parser.parse_args(line.split()), CountOptions) == {
        "protected": ["a", "b", "c"],
        "missing": {"a": ["?", "NA"]},
        "ordered": {"d": None, "b": ["low", "high"]},
        "bins": {"d": [40, 62], "e": 4},
        "recode": {"c": {"<=5": "few", "9": "many"}},
        "probabilities": {"race": {"White": "p_w"}},
        "cutoff": 0.5,
    }


@pytest.mark.parametrize("command", ["audit", "compare", "demo"])
def test_help_imports_nothing_heavy(command):
    done = process(sys.executable, "-X", "importtime", "-m", "sparkfair", command, "--help", PYTHONIOENCODING="ascii")
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0 and "--html" in done.stdout and "argparse" in imported
    assert not imported & {"numpy", "pandas", "pyarrow", "pyspark", "scipy", "rich", "yaml"}


@pytest.mark.slow
def test_the_demo_runs_on_spark_without_its_logs():
    done = process(sys.executable, "-m", "sparkfair", "demo")
    assert done.returncode == 0 and "INVESTIGATE  race = Black AND sex = Female AND age 50–69" in done.stdout
    assert all(line.startswith("[") for line in done.stderr.splitlines())


@pytest.mark.slow
def test_adult_through_spark_submit(shared, tmp_path):
    import pyspark

    submit = Path(pyspark.__file__).parent / "bin" / "spark-submit"
    arguments = [ROOT / "jobs" / "audit.py", shared / "adult.csv", *ADULT, "--json", tmp_path / "report.json"]
    done = process(submit, "--master", "local[2]", *arguments, SPARK_LOCAL_IP="127.0.0.1")
    assert done.returncode == 0 and "by sex: impact ratio 0.358" in done.stdout and "0.518, proved" in done.stdout
    assert "pyspark" in json.loads((tmp_path / "report.json").read_text())["provenance"]["versions"]


def test_an_error_gives_flags_that_mend_it(run):
    rows = "".join(f"{age},{i % 2}\n" for i, age in enumerate([*range(20, 70), 8888, -1] * 3))
    Path("ages.csv").write_text(f"an age,y\n{rows}")
    asked = ["audit", "ages.csv", "--protected", "an age", "--outcome", "y", "--favorable", "1"]
    code, _, err = run(*asked)
    assert code == 2 and "in --missing or in --known, as in --missing-in 'an age' -1 8888." in err
    assert run(*asked, *shlex.split(err.rpartition("as in ")[2].strip(".\n")))[0] == 0
    Path("audit.yml").write_text("protected: [an age]\n")
    assert "`missing` or in `known`" in run(*asked, "--config", "audit.yml")[2]


@pytest.mark.parametrize(
    ("message", "typed"),
    [
        ("Set `label_favorable`, or favorable='low'.", "Set --label-favorable, or --favorable low."),
        ("Set the option decimal=, or the option sep.", "Set --option decimal=, or --option sep=VALUE."),
        ("A person's 'the `label`' is no `label`.", "A person's 'the `label`' is no --label."),
        ("Use `sf.msd`, `cases` or `missing=(`.", "Use `sf.msd`, `cases` or `missing=(`."),
    ],
)
def test_only_the_commands_own_options_become_flags(message, typed):
    assert as_typed(sf.DataError(message), argparse.Namespace(declared=[CountOptions])) == typed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("ll144 loans.csv --reached a b c", "ll144 does not take --reached, which is for audit and nightly. The rule"),
        ("ll144 loans.csv --weight=w", "use all the rows, and no --weight."),
        ("pairs loans.csv --output o.csv --person id", "pairs does not take --person, which is for audit, nightly"),
        ("audit loans.csv --protcted sex", "Did you mean '--protected'?"),
        ("audit loans.csv sex", "what 'sex' belongs to"),
    ],
)
def test_an_argument_that_a_command_lacks_is_explained(run, arguments, message):
    code, _, err = run(*arguments.split())
    assert code == 2 and message in err
