import json

import pytest

from sparkfair.cli import main
from sparkfair.mitigation import alternatives

FLAGS = ["--protected", "sex", "--label", "good", "--outcome", "hired", "--favorable", "1"]


@pytest.fixture
def data(people, tmp_path):
    rows = people(8000).assign(hired=lambda d: (d.skill - 0.2 * d.zip > 0).astype(int))
    rows.to_parquet(tmp_path / "rows.parquet")
    return rows, str(tmp_path / "rows.parquet")


def test_the_command_gives_what_the_library_gives(data, tmp_path, capsys):
    (rows, path), out = data, tmp_path / "found.json"
    search = ["--scores", "score", "skill", "--costs", "false_positive=2", "false_negative=1", "--max-loss", "0.02"]
    assert main(["alternatives", path, *FLAGS, *search, "--engine", "local", "--json", str(out)]) == 0
    options = {"protected": "sex", "label": "good", "outcome": "hired", "favorable": 1, "max_loss": 0.02}
    expected = alternatives(
        rows, scores=["score", "skill"], costs={"false_positive": 2, "false_negative": 1}, **options
    )
    assert json.loads(out.read_text()) == expected.to_dict()
    assert capsys.readouterr().out == f"{expected}\n"


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ([], "needs --scores"),
        (["--scores", "scor"], "Did you mean 'score'"),
        (["--scores", "race"], "'race' must be a finite number"),
        (["--scores", "score", "--costs", "false_positive=high"], "takes numbers"),
        (["--scores", "score", "--json", "DATA"], "would overwrite"),
    ],
)
def test_bad_input_exits_with_2(data, capsys, extra, message):
    _, path = data
    assert main(["alternatives", path, *FLAGS, "--engine", "local", *(x.replace("DATA", path) for x in extra)]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.usefixtures("spark_ml")
def test_a_refit_without_the_proxy_is_found(data, tmp_path):
    out = tmp_path / "found.json"
    assert main(["alternatives", data[1], *FLAGS, "--refit", "skill", "zip", "--json", str(out)]) == 0
    found = json.loads(out.read_text())
    assert found["refits_without"] == {"refit_0": [], "refit_1": ["zip"]}
    assert 3800 < found["rows"]["total"] < 4200
    assert {a["score"]: a["confirmed"] for a in found["alternatives"]}["refit_1"]
