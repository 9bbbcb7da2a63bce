"""Try to recover small counts from a report, knowing everything but the counts themselves."""

import json

import numpy as np
import pandas as pd
import pytest

import sparkfair as sf
from sparkfair.nightly.tidy import tidy

PROTECTED = ["sex", "race", "band"]
OPTIONS = {"protected": PROTECTED, "outcome": "ok", "favorable": 1}


def people(seed, n=400):
    rng = np.random.default_rng(seed)
    levels = {"sex": "FM", "race": "ABCD", "band": "xyz"}
    rows = pd.DataFrame({k: rng.choice(list(v), n, p=rng.dirichlet([2] * len(v))) for k, v in levels.items()})
    return rows.assign(ok=(rng.random(n) < np.where(rows.sex + rows.band == "Fx", 0.2, 0.6)).astype(int))


def published_sets(node, cells):
    """A mask of `cells` for every figure in a report that is about a set of people, wherever it is."""

    def where(levels):
        return np.all([np.ones(len(cells), bool), *(cells[name] == level for name, level in levels)], axis=0)

    def conditions(rule):
        return [] if rule == "everyone" else [condition.split(" = ") for condition in rule.split(" AND ")]

    if isinstance(node, dict):
        if node.get("n") is not None and "role" in node:
            yield where([(name, node[name]) for name in PROTECTED if name in node])
        if node.get("rule"):
            yield where(conditions(node["rule"]))
        if node.get("subgroup") and node.get("distance") is not None:
            subgroup = where(conditions(node["subgroup"]))
            for cell in [node["worst_cell"], *node.get("cells", ())]:
                yield from (subgroup, where(cell["levels"].items()), subgroup & where(cell["levels"].items()))
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from published_sets(child, cells)


def fewest_recoverable(report, rows, below):
    """The fewest people in any set of cells whose total is a combination of what is published, if under `below`."""
    from scipy.linalg import null_space
    from scipy.optimize import Bounds, LinearConstraint, milp

    cells = rows.groupby(PROTECTED).size().rename("n").reset_index()
    sets = np.array([np.ones(len(cells)), *published_sets(report.to_dict(), cells)], float)
    n, unseen = cells.n.to_numpy(), null_space(sets).T.round(12)
    constraints = [LinearConstraint(n, 1, below - 1), *[LinearConstraint(unseen, -1e-7, 1e-7)] * bool(len(unseen))]
    return milp(n, constraints=constraints, integrality=np.ones(len(n)), bounds=Bounds(0, 1)).fun


@pytest.mark.parametrize("seed", range(24))
def test_no_small_count_can_be_recovered(seed):
    rows, below = people(seed), [5, 10, 20][seed % 3]
    by = None if seed % 2 else ["sex", "race", "band", ["sex", "race"], ["race", "band"], ["sex", "band"]]
    report = sf.audit(rows, **OPTIONS, by=by, suppress_below=below, min_size=1, top=3)
    assert fewest_recoverable(report, rows, below) is None
    assert str(report) and report.to_html() and report.to_csv() and report.to_markdown() and tidy(report.to_dict())


def test_the_attack_works_without_suppression():
    rows = people(1)
    assert fewest_recoverable(sf.audit(rows, **OPTIONS), rows, 10) is not None


def test_a_small_group_is_in_no_output_and_still_trips_the_gate():
    rare = pd.DataFrame({"sex": "F", "race": ["Zebulon"] * 11 + ["ZEBULON"], "band": "x", "ok": 0, "q": 1})
    rows = pd.concat([people(0, 4000).assign(ok=lambda t: (t.index % 20 > 0) * 1, q=lambda t: t.index % 2), rare])
    options = {**OPTIONS, "label": "q", "min_size": 5, "fail_on": "verdict"}
    assert "Zebulon" in str(sf.audit(rows, **options))
    report = sf.audit(rows, **options, suppress_below=15)
    outputs = [str(report), report.to_json(), report.to_html(), report.to_csv(), report.to_markdown()]
    outputs += [report._repr_html_(), *(str(table.to_pylist()) for table in tidy(report.to_dict())[1].values())]
    assert not any("zebulon" in output.lower() for output in outputs)
    data = report.to_dict()
    [race] = [table for table in data["impact"] if table["by"] == ["race"]]
    assert (race["verdict"], race["impact_ratio"], race["chi_square"]) == ("INVESTIGATE", None, None)
    assert data["gates"][0]["status"] == "tripped"
    assert data["suppression"]["hidden_findings"] and data["error_rates"][1]["suppressed"]


def test_what_is_shown_is_unchanged():
    rows = people(3, 50_000)
    plain, hidden = (sf.audit(rows, **OPTIONS, **extra).to_dict() for extra in ({}, {"suppress_below": 5}))
    assert [table | {"suppressed": False} for table in plain["impact"]] == hidden["impact"]
    assert hidden["msd"]["value"] == plain["msd"]["value"]


def test_a_hidden_reference_lends_no_figure():
    cells = [("A", 1, 9), ("A", 0, 1), ("B", 1, 20), ("B", 0, 20), ("C", 1, 50), ("C", 0, 50)]
    rows = pd.DataFrame(cells, columns=["race", "ok", "n"])
    report = sf.audit(
        rows, protected="race", outcome="ok", favorable=1, frequency="n", reference="A", suppress_below=11
    )
    [table] = report.to_dict()["impact"]
    [row] = table["groups"]
    assert table["reference"] is None
    assert {k for k, v in row.items() if isinstance(v, float)} == {"rate", "rate_low", "rate_high"}


def test_a_large_sample_does_not_cover_for_a_small_one():
    a = pd.DataFrame({"race": ["A"] * 200 + ["B"] * 3})
    b = pd.DataFrame({"race": ["A"] * 200 + ["B"] * 200})
    data = sf.compare(a, b, protected="race", suppress_below=5).to_dict()
    assert data["msd"] is None and data["linf"]["distance"] is None


def test_an_unknown_section_or_field_is_withheld():
    from sparkfair.report.suppression.redaction import suppressed

    report = sf.audit(people(0), **OPTIONS)
    data = report.to_dict() | {"added_later": {"n": 123456789}}
    for part in (data["msd"], data["linf"], data["impact"][0], data["impact"][0]["groups"][0], data["attributes"][0]):
        part["added_later"] = 123456789
    assert "123456789" not in json.dumps(suppressed(data, report.judgement, report.judgement, 5))
