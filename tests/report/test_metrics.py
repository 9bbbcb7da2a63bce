"""The flat dictionary of figures, and MLflow's taking it."""

import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.demo import lending

NAMES = ["<25", ">25", "a/b", "a?b", "../..", "..", "%", "#", "白" * 200, "白" * 200 + "人", "x\ny", "🙂", "O'Neil: 1"]


def report_of(names):
    rows = pd.DataFrame({"who/../is": names, "n": 1000, "ok": [300 + NAMES.index(name) for name in names]})
    return sf.audit(rows, protected="who/../is", frequency="n", selected="ok", known=["%", "#", ".."])


def rates(report):
    return {name: value for name, value in report.metrics().items() if name.startswith("impact/rate/")}


def test_every_group_has_a_name_that_never_passes_to_another():
    everyone = rates(report_of(NAMES))
    assert len(everyone) == len(NAMES) and everyone["impact/rate/who_is-lt_25"] == 0.3
    fewer = rates(report_of(NAMES[1::2]))
    assert all(everyone.get(name, value) == value for name, value in fewer.items())


@pytest.fixture
def mlflow(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("DO_NOT_TRACK", "true")
    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    return pytest.importorskip("mlflow")


def test_mlflow_takes_a_report_whatever_its_groups_are_called(mlflow):
    loans = lending(4000).assign(model=lambda rows: rows.index % 2)
    options = {"outcome": "approved", "favorable": 1, "label": "repaid", "score": "score", "segments": "model"}
    for report in (sf.audit(loans, protected=["race", "age"], **options, fail_on="verdict"), report_of(NAMES)):
        with mlflow.start_run() as run:
            mlflow.log_metrics(report.metrics())
            mlflow.log_dict(report.to_dict(), "fairness/report.json")
        assert mlflow.get_run(run.info.run_id).data.metrics == report.metrics()
        stored = mlflow.artifacts.download_artifacts(f"{run.info.artifact_uri}/fairness/report.json")
        assert sf.Report.load(stored).findings == report.findings
