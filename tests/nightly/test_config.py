import json
import shutil
import sys
from pathlib import Path

import pytest
import yaml

import sparkfair as sf
from sparkfair.cli import main
from sparkfair.cli.nightly import task

CONF = Path(__file__).parents[2] / "conf"
BASE = "data: rows.csv\nprotected: sex\noutcome: ok\n"


@pytest.fixture
def load(tmp_path):
    def written(text):
        (tmp_path / "audit.yaml").write_text(text)
        return sf.load_config(tmp_path / "audit.yaml")

    return written


def test_the_example_runs_from_any_folder(tmp_path, monkeypatch):
    shutil.copytree(CONF, tmp_path / "conf")
    command = ["audit", "--config", str(tmp_path / "conf" / "example.yaml")]
    assert main(command) == 3
    assert json.loads((tmp_path / "out" / "example.json").read_text())["rows"]["total"] == 100_000
    monkeypatch.setattr(sys, "argv", ["task", *command, "--fail-on", "verdict"])
    with pytest.raises(SystemExit, match="3"):
        task()


def test_the_cluster_examples_are_valid():
    loaded = sf.load_config(CONF / "nightly.yaml")
    assert loaded.data.location == "hdfs:///lake/loan_decisions"
    assert loaded.nightly["window"] == 30
    [job] = yaml.safe_load((CONF / "databricks.yml").read_text())["resources"]["jobs"].values()
    entry_point = job["tasks"][0]["python_wheel_task"]["entry_point"]
    assert f"{entry_point} = {task.__module__}:{task.__name__}" in (CONF.parent / "setup.cfg").read_text()


def test_values_mean_what_they_say(load):
    options = load(
        BASE + "favorable: yes\nmissing: [no, NO, 010, 1:30, 2024-01-01, 1.5, -1, true]\nalpha: 1e-3"
    ).options
    assert options["favorable"] == "yes"
    assert options["missing"] == ["no", "NO", "010", "1:30", "2024-01-01", 1.5, -1, True]
    assert options["alpha"] == 0.001


def test_paths_start_at_the_file_and_table_names_stay(load, tmp_path):
    loaded = load("data: main.loans\nwhere: year > 2020\noutputs: {json: out/a.json, tables: main.results}")
    assert (loaded.data.location, loaded.data.where) == ("main.loans", "year > 2020")
    assert loaded.outputs == {"json": str(tmp_path / "out" / "a.json"), "tables": "main.results"}
    assert load(BASE).data.location == str(tmp_path / "rows.csv")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BASE + "favourable: 1", "Did you mean 'favorable'"),
        (BASE + "outputs: {htlm: a}", "Did you mean 'html'"),
        (BASE + "nightly: {windwo: 3}", "Did you mean 'window'"),
        ("data: {location: a.csv, fromat: csv}", "Did you mean 'format'"),
        (BASE + "fail_on: [mds>0.1]", "Did you mean 'msd'"),
        (BASE + "outcome: other", "given twice"),
        (BASE + "suppress_below:", "has no value"),
        (BASE + "favorable: >50K", "line 4"),
        (BASE + "favorable: 1\nbins: {sex: [3, 2]}", "must increase"),
        (BASE + "alpha: high", "alpha"),
        (BASE + "nightly: {until: soon}", "takes a date"),
        (BASE + "format_version: 2", "Upgrade"),
        ("data: !!python/name:len", "not valid YAML"),
        ("- a list", "key: value"),
        ("", "key: value"),
    ],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(sf.OptionError, match=message):
        load(text)
