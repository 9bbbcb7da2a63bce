"""Values as real files hold them: none is misread in silence, and no message quotes a person."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import sparkfair as sf
from sparkfair.counts.counting import count_with
from sparkfair.mitigation import Reweighing
from sparkfair.options.spec import Spec
from sparkfair.spark.transfer import to_spark

DECISION = {"outcome": "y", "favorable": 1}
TALLIED = {"protected": "g", "frequency": "n", **DECISION}


def table(**groups):
    return tallied(groups)


def tallied(groups):
    """From each group's (people, selected)."""
    rows = [(g, y, people) for g, (n, hits) in groups.items() for y, people in ((1, hits), (0, n - hits))]
    return pd.DataFrame(rows, columns=["g", "y", "n"])


def lowest_ratio(data, **options):
    return pytest.approx(sf.audit(data, **TALLIED | options).impact[0].impact_ratio)


@pytest.mark.parametrize(
    "word",
    ["Unknown", "NULL", "\\N", "N/A", "?", "Declined to self-identify", "Prefer not to say", "Race Not Available"],
)
def test_a_word_for_unknown_is_no_group_unless_it_is_known(word):
    data = tallied({"F": (100, 36), "M": (100, 40), word: (40, 32)})
    assert (lowest_ratio(data), lowest_ratio(data, known=[word])) == (0.9, 0.45)
    assert f"(missing) includes {word!r}" in sf.audit(data, **TALLIED).to_dict()["notes"][0]
    assert sf.local_law_144(data.assign(s="F"), sex="s", race="g", frequency="n", **DECISION).unknown == 40


def test_declined_is_a_real_outcome_and_null_is_not():
    data = pd.DataFrame({"g": "a", "y": ["approved", "Declined", "NULL"]})
    rows = sf.count(data, protected="g", outcome="y", favorable="approved").rows
    assert (rows.analyzed, rows.missing_outcome) == (2, 1)


def test_bare_na_is_asked_about_but_stored_counts_still_open():
    data = table(F=(100, 36), M=(100, 40), NA=(40, 32))
    with pytest.raises(sf.DataError, match="`missing` or in `known`"):
        sf.count(data, **TALLIED)
    assert (lowest_ratio(data, missing="NA"), lowest_ratio(data, known={"g": ["NA"]})) == (0.9, 0.45)
    assert sf.audit(count_with(data, Spec.of(**TALLIED))).impact[0].impact_ratio == 0.45


@pytest.mark.parametrize("code", [8888, 999, -1, -9])
def test_a_code_among_ages_is_asked_about(code):
    data = tallied({**dict.fromkeys(range(20, 76), (10, 6)), code: (100, 0)})
    with pytest.raises(sf.DataError, match=f"'{code}', which may be real"):
        sf.count(data, **TALLIED)
    assert lowest_ratio(data, missing=code, bins={"g": [62]}) == 1


def test_an_old_age_or_a_negative_amount_is_no_code():
    for numbers in (range(18, 100), range(-40, 40)):
        assert sf.count(tallied(dict.fromkeys(numbers, (2, 1))), **TALLIED).rows.analyzed == 2 * len(numbers)


def test_declared_codes_stay_apart(spark):
    data = tallied({"1.1": (200, 160), "1.10": (200, 80), "2": (100, 60), "2.0": (100, 60)})
    counts = sf.count(data, **TALLIED, categorical="g")
    assert counts.to_pandas().n.tolist() == [200, 200, 200]
    gap = sf.discrepancy(counts, {"g": "1.10"})
    assert gap.rate == 0.4 and sf.read(data).where(gap.rule.sql).count() == 2
    model = Reweighing(**TALLIED, categorical="g").fit(data)
    assert [row.weight for row in model.transform(sf.read(data)).collect()] == model.transform(data).weight.tolist()


def test_a_categorical_declares_an_order_or_codes():
    bands = pd.CategoricalDtype(["young", "middle", "old"], ordered=True)
    ordered = table(old=(9, 5), young=(9, 5), middle=(9, 5)).astype({"g": bands})
    for data in (ordered, pa.Table.from_pandas(ordered)):
        attribute = sf.count(data, **TALLIED).attribute("g")
        assert attribute.ordered and attribute.bin_names == ("young", "middle", "old")
    codes = tallied(dict.fromkeys(range(40), (100, 50))).astype({"g": "category"})
    assert len(sf.count(codes, **TALLIED).attribute("g").bin_names) == 40


def test_law_144_keeps_each_race_code():
    data, columns = tallied(dict.fromkeys(range(1, 41), (200, 120))).assign(s="F"), {"sex": "s", "race": "g"}
    counts = sf.count(data, **TALLIED | {"protected": ["g", "s"]})
    for law in (sf.local_law_144(data, **columns, frequency="n", **DECISION), sf.audit(counts, ll144=columns).ll144):
        assert len(law.tables[1].groups) == 40


@pytest.mark.parametrize("name", ["Total", "All races", "Grand total"])
def test_a_total_among_counted_rows_is_refused(name):
    with pytest.raises(sf.DataError, match="counted twice"):
        sf.count(tallied({"F": (100, 30), "M": (100, 50), name: (200, 80)}), **TALLIED)


@pytest.mark.parametrize("on_spark", [False, True])
def test_bytes_are_text(request, on_spark):
    data = pa.table({"g": [b"F", "é".encode(), None], "y": [1, 0, 1]})
    sources = [to_spark(data, request.getfixturevalue("spark"))] if on_spark else [data, data.to_pandas()]
    for source in sources:
        assert sf.count(source, protected="g", **DECISION).attribute("g").bin_names == ("F", "é", "(missing)")


@pytest.mark.parametrize("on_spark", [False, True])
def test_an_offset_in_a_score_changes_no_figure(request, on_spark):
    random = np.random.default_rng(0)
    data = pd.DataFrame({"g": np.tile(["a", "b"], 15_000), "s": random.normal(np.tile([0, 0.3], 15_000))})
    data = data.assign(y=(data.s > 0).astype(int), w=random.integers(1, 4, len(data)))
    expected = [np.sqrt(np.cov(part.s, aweights=part.w)) for _, part in data.groupby("g")]
    shifted = data.assign(s=data.s + 1e9)
    source = request.getfixturevalue("spark").createDataFrame(shifted) if on_spark else shifted
    counts = sf.count(source, protected="g", score="s", weight="w", **DECISION)
    assert sf.score_analysis(counts).groups.sd.tolist() == pytest.approx(expected, rel=1e-5)
    halves = [
        sf.count(part, protected="g", score="s", weight="w", **DECISION) for part in (shifted[:3000], shifted[3000:])
    ]
    assert sf.score_analysis(sum(halves)).groups.sd.tolist() == pytest.approx(expected, rel=1e-5)


def test_a_model_reads_a_float32_score_as_counting_does():
    scores = [0.5] * 20 + [0.7] * 60 + [0.8] * 20 + [0.5] * 70 + [0.7] * 10 + [0.8] * 20
    data = pd.DataFrame({"g": np.repeat(["a", "b"], 100), "s": np.float32(scores)})
    weighed = Reweighing(protected="g", score="s", cutoff=0.7, favorable="high").fit(data).transform(data)
    rates = [np.average(part.s > 0.65, weights=part.weight) for _, part in weighed.groupby("g")]
    assert rates == pytest.approx([0.55, 0.55])


def test_a_model_that_knows_nobody_says_so(spark):
    model = Reweighing(**TALLIED).fit(table(F=(100, 30), M=(100, 50)))
    recoded = pd.DataFrame({"g": [1, 2] * 20, "y": 1})
    for data in (recoded, spark.range(40).selectExpr("id % 2 AS g", "1 AS y")):
        with pytest.raises(sf.DataError, match="No row is in a group"):
            model.transform(data)
    assert model.transform(recoded[:1]).weight.tolist() == [1]


@pytest.mark.parametrize("on_spark", [False, True])
def test_a_summary_table(request, on_spark):
    data = pd.DataFrame({"race": list("ABC"), "applicants": [80, 40, 50], "hired": [48, 12, 25]})
    opened = (lambda rows: sf.read(rows)) if on_spark and request.getfixturevalue("spark") else (lambda rows: rows)
    options = {"protected": "race", "frequency": "applicants", "selected": "hired"}
    report = sf.audit(opened(data), **options)
    assert report.counts.to_pandas()[["n", "selected"]].to_numpy().tolist() == [[80, 48], [40, 12], [50, 25]]
    assert "Favorable outcome: counted in hired" in str(report)
    with pytest.raises(sf.DataError, match="at least the count in 'hired'"):
        sf.count(opened(data.assign(hired=45)), **options)


@pytest.mark.parametrize("on_spark", [False, True])
def test_a_row_with_no_probabilities_is_missing(request, on_spark):
    data = pd.DataFrame({"w": [0.9, 0.2, 0.7, None], "b": [0.1, 0.8, 0.3, None], "y": [1, 0, 0, 1]})
    source = sf.read(data) if on_spark and request.getfixturevalue("spark") else data
    counts = sf.count(source, probabilities={"race": {"W": "w", "B": "b"}}, **DECISION)
    assert sf.disparate_impact(counts).groups.n.tolist() == pytest.approx([1.8, 1.2, 1])


def test_a_funnel_in_three_spellings():
    steps = ["applied", "screened", "interviewed", "hired"]
    last = np.random.default_rng(0).integers(0, 4, 600)
    data = pd.DataFrame({"g": ["F", "M"] * 300, "last": np.array(steps)[last], "y": (last == 3) * 1})
    data = data.assign(s=(last >= 1) * 1, i=(last >= 2) * 1)
    worded = data.assign(s=data.s.map({1: "pass", 0: "fail"}), i=data.i.map({1: "Y", 0: "N"}))
    funnels = [
        sf.funnel(sf.count(rows, protected="g", **options))
        for rows, options in (
            (data, {**DECISION, "stages": ["s", "i"]}),
            (worded, {**DECISION, "stages": ["s", "i"], "passing": {"s": "pass", "i": "Y"}}),
            (data, {"outcome": "last", "reached": steps}),
        )
    ]
    expected = [[int((last >= k).sum()), int((last > k).sum()), 0] for k in range(3)]
    for funnel in funnels:
        assert [[stage.entered, stage.passed, stage.undecided] for stage in funnel.stages] == expected
    assert [stage.name for stage in funnels[2].stages] == steps[1:]


def test_yes_or_blank():
    data, options = (
        pd.DataFrame({"g": ["F", "M"] * 20, "y": ["Y", "Y", None, "Y"] * 10}),
        {"frequency": None, "favorable": "Y"},
    )
    with pytest.raises(sf.DataError, match="set `unfavorable` to ''"):
        lowest_ratio(data, **options)
    assert lowest_ratio(data, **options, unfavorable="") == 0.5


def test_groups_in_the_index_are_read_and_a_series_is_explained():
    data = table(F=(100, 36), M=(100, 40))
    assert lowest_ratio(data.set_index("g")) == 0.9
    for option in ("protected", "outcome"):
        with pytest.raises(sf.OptionError, match=r"not a Series. Put the values in the table"):
            sf.count(data, **TALLIED | {option: data.g})


@pytest.mark.parametrize("digits", [400, 5000])
def test_a_long_run_of_digits_is_a_name(digits):
    assert lowest_ratio(tallied({"1" * digits: (100, 36), "b": (100, 40)})) == 0.9


def test_text_that_cannot_be_written_is_refused():
    data = pd.DataFrame({"g": pd.Series(["a\udc80", "b"], dtype=object), "y": [0, 1]})
    with pytest.raises(sf.DataError, match="'g' holds text that is not UTF-8"):
        sf.count(data, protected="g", **DECISION)


@pytest.mark.parametrize("role", ["outcome", "label", "score"])
@pytest.mark.parametrize("secrets", [["000-00-6001", "000-00-6002", "x"], [f"Person {i}" for i in range(60)]])
def test_no_error_lists_values_that_identify_people(role, secrets):
    data = pd.DataFrame({"g": "a", "y": [1, 0, 0] * 20, "id": np.resize(secrets, 60)})
    with pytest.raises(sf.DataError) as error:
        sf.count(data, protected="g", **DECISION | {role: "id"})
    assert secrets[0] not in str(error.value)
