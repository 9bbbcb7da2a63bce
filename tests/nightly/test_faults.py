"""What real lakes do to a nightly run: files move, columns come and go, labels are late and state is damaged."""

import json
import os
import shutil
import tracemalloc
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

import sparkfair as sf
from sparkfair.nightly import hashing


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def hires(women=30, men=50, day="2025-01-01"):
    hired = [1] * women + [0] * (100 - women) + [1] * men + [0] * (100 - men)
    return pd.DataFrame({"sex": ["F"] * 100 + ["M"] * 100, "hired": hired, "day": day})


def options(**others):
    return {"state": "state", "day": "day", "protected": "sex", "outcome": "hired", "favorable": 1, **others}


def night(data, **others):
    return sf.audit_nightly(data, **options(**others))


def selected(data, **others):
    return sf.DailyCounts(data, **options(**others)).between().to_pandas()["selected"].tolist()


def write(rows, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    rows.to_parquet(path)


def stored():
    return {path: path.read_bytes() for path in Path("state").rglob("*") if path.is_file()}


def test_a_moved_file_and_a_renamed_folder_are_counted_again(spark):
    for place, sex in (("no/a", "F"), ("no/b", "M"), ("yes/c", "M"), ("yes/d", "F")):
        write(pd.DataFrame({"day": ["2025-01-01"] * 100, "sex": sex}), f"t/hired={place}.parquet")
    source, sides = sf.Source(os.path.abspath("t"), engine="spark"), {"favorable": "yes", "unfavorable": ["no", "out"]}
    assert selected(source, **sides) == [100, 100]
    os.rename("t/hired=yes/d.parquet", "t/hired=no/d.parquet")
    assert selected(source, **sides) == [0, 100]
    os.rename("t/hired=yes", "t/hired=out")
    os.rename("t/hired=no", "t/hired=yes")
    assert selected(source, **sides) == [200, 100]


def test_spark_notices_a_rewrite_that_keeps_size_and_time(spark):
    for women in (30, 10):
        hires(women).to_json("a b.json", orient="records", lines=True)
        os.utime("a b.json", (1e9, 1e9))
        assert selected(sf.Source(os.path.abspath("a b.json"), engine="spark")) == [women, 50]


@pytest.mark.slow
def test_a_catalog_table_is_listed_again_and_its_partitions_can_be_renamed(spark, tmp_path):
    spark.sql(
        "CREATE TABLE hires (day STRING, hired BIGINT, sex STRING) USING parquet PARTITIONED BY (sex) "
        f"LOCATION '{tmp_path.as_uri()}/t'"
    )
    try:
        for sex, rows in hires().groupby("sex"):
            write(rows.drop(columns="sex"), f"t/{sex}/a.parquet")
            spark.sql(f"ALTER TABLE hires ADD PARTITION (sex = '{sex}') LOCATION '{tmp_path.as_uri()}/t/{sex}'")
        assert selected("hires") == [30, 50]
        shutil.copy("t/F/a.parquet", "t/F/b.parquet")
        assert selected("hires") == [60, 50]
        spark.sql("ALTER TABLE hires PARTITION (sex = 'F') RENAME TO PARTITION (sex = 'W')")
        assert selected("hires") == [50, 60]
    finally:
        spark.sql("DROP TABLE hires")


@pytest.mark.parametrize("mistake", [{"data": "typo.parquet"}, {"outcome": "typo"}, {"until": "2020-01-01"}])
def test_a_mistyped_recount_loses_nothing(mistake):
    night(hires())
    before = stored()
    with pytest.raises(sf.SparkfairError):
        night(**{"data": hires(), **mistake}, recount=True)
    assert stored() == before


def test_superseded_counts_are_removed():
    def days():
        return [path.name[:10] for path in sorted(Path("state").glob("*/counts/*"))]

    for women in (30, 40):
        selected(pd.concat([hires(women), hires(day="2025-03-01")]))
        assert days() == ["2025-01-01", "2025-03-01"]
    rows = pd.concat([hires(40), hires(day="2025-03-01")])
    night(rows, window=1, recount=True)
    assert days() == ["2025-03-01"]
    night(rows, until="2025-01-01", favorable=0, recount=True)
    assert days() == ["2025-01-01"]


def test_a_second_source_cannot_take_over_a_state():
    hires(20).to_csv("us.csv", index=False)
    hires(50).to_csv("eu.csv", index=False)
    night("us.csv")
    before = stored()
    with pytest.raises(sf.OptionError, match=r"that of 'us\.csv', and 'eu\.csv' would replace"):
        night("eu.csv")
    assert stored() == before
    for name in ("us", "eu"):
        sf.write_tables(night(f"{name}.csv", state=f"{name}-state"), "results/")
    assert sorted(pd.read_parquet("results/runs").source) == ["eu.csv", "us.csv"]


def test_a_source_may_move_and_a_name_tells_frames_apart():
    hires().to_csv("monday.csv", index=False)
    pd.concat([hires(), hires(day="2025-01-02")]).to_csv("tuesday.csv", index=False)
    hires(day="2025-01-03").to_csv("wednesday.csv", index=False)
    night(sf.Source("monday.csv", engine="local"))
    assert night(sf.Source("tuesday.csv", engine="local"), name="us").to_dict()["history"]["previous"] == "2025-01-01"
    assert night("wednesday.csv", name="us").to_dict()["history"]["previous"] == "2025-01-02"
    with pytest.raises(sf.OptionError, match="that of 'us', and 'eu'"):
        night(hires(), name="eu")


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=[pytest.mark.spark, pytest.mark.slow])])
@pytest.mark.parametrize(("folders", "lost"), [(True, "hired"), (True, "sex"), (False, "hired")])
def test_a_day_that_lacks_a_column_is_refused_on_every_night(request, engine, folders, lost):
    if engine == "spark":
        request.getfixturevalue("spark")
    for number in (1, 2, 3):
        rows = hires(day=f"2025-01-0{number}").rename(columns={lost: "other"} if number == 2 else {})
        write(rows.drop(columns=["day"] * folders), f"t/{f'day=2025-01-0{number}/' * folders}{number}.parquet")
    for _ in range(2):
        with pytest.raises(sf.DataError, match=f"2025-01-02.*column '{lost}'"):
            night(sf.Source(os.path.abspath("t"), engine=engine))


def test_a_day_whose_outcomes_are_all_missing_is_named():
    report = night(pd.concat([hires(), hires(day="2025-01-02").assign(hired=None), hires(day="2025-01-03")]))
    assert report.to_dict()["history"]["without_outcomes"] == ["2025-01-02"]
    assert "so that all are left out: 2025-01-02." in " ".join(str(report).split())


@pytest.mark.parametrize("labels", [[None], [None, 0], ["unknown"]])
def test_a_window_with_no_labels_yet_is_audited_and_does_not_pass(labels):
    rows = hires(50).assign(repaid=labels * (200 // len(labels)))
    found = night(rows, label="repaid", label_favorable=1, fail_on=["verdict", "impact_ratio<0.8"]).to_dict()
    assert found["impact"][0]["impact_ratio"] == 1
    assert found["unmeasured"] == ["Error rates are undefined, as nobody in the window is labeled qualified yet."]
    assert [gate["status"] for gate in found["gates"]] == ["undecided", "passed"]


def test_a_mistyped_label_is_still_refused():
    write(hires().drop(columns="day").assign(repaid=["y", "n", None, None] * 50), "t/day=2025-01-01/a.parquet")
    with pytest.raises(sf.DataError, match="nobody is qualified"):
        night("t", label="repaid", label_favorable="yes")
    with pytest.raises(sf.DataError, match="Unknown column 'repayed'"):
        night("t", label="repayed", state="other")


@pytest.mark.parametrize("engine", ["local", pytest.param("spark", marks=[pytest.mark.spark, pytest.mark.slow])])
def test_new_days_may_lack_the_column_of_labels(request, cells, engine):
    if engine == "spark":
        request.getfixturevalue("spark")
    write(hires().drop(columns="day").assign(repaid=[0, 1] * 100), "t/day=2025-01-01/a.parquet")
    source = sf.Source(os.path.abspath("t"), engine=engine)
    for days in ([], [2], [3, 4]):
        for number in days:
            write(hires().drop(columns="day"), f"t/day=2025-01-0{number}/a.parquet")
        found = sf.DailyCounts(source, **options(label="repaid")).between()
        assert cells(found) == cells(sf.count(source, protected="sex", outcome="hired", favorable=1, label="repaid"))


def damaged(content):
    """Broken forms of a JSON file: unreadable, of another shape, and with each part gone or of another type."""
    yield from (b"", b"\xff\xfe\x00", content[:20], b"[]", b"{}", b"null")

    def variants(value):
        keys = list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
        for key in keys:
            for other in (7, None, *variants(value[key])):
                copy = value.copy()
                copy[key] = other
                yield copy
            yield {name: part for name, part in value.items() if name != key} if isinstance(value, dict) else []

    yield from (json.dumps(variant).encode() for variant in variants(json.loads(content)))


def test_damaged_state_is_named_or_does_no_harm():
    rows = pd.concat([hires(), hires(day="2025-01-02")])
    night(rows, until="2025-01-01", drift=False)
    for path in sorted(Path("state").rglob("*.json")):
        content = path.read_bytes()
        for broken in list(damaged(content))[: 6 if path.name == "definition.json" else None]:
            path.write_bytes(broken)
            try:
                assert night(rows, drift=False).to_dict()["rows"]["total"] == 400
            except sf.DataError as error:
                assert f"{path.name}' is damaged" in str(error) or "later release" in str(error)
        path.write_bytes(content)


def test_a_damaged_definition_and_stray_files():
    night(hires())
    [definition], [counts] = Path("state").glob("*/definition.json"), Path("state").glob("*/counts/*")
    definition.write_text("{")
    with pytest.raises(sf.DataError, match=r"definition\.json' is damaged"):
        night(hires(), favorable=0)
    shutil.copy(counts, counts.with_name("2025-13-45_1d_0.parquet"))
    sf.count(hires(), protected="day", outcome="hired", favorable=1).save(counts)
    assert selected(hires()) == [30, 50]


@pytest.mark.parametrize("in_folders", [False, True])
def test_categoricals_mean_what_they_do_in_a_plain_audit(lake, in_folders):
    grades = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    for number in range(3):
        rows = lake.rows(3000).assign(grade=lambda rows: pd.Categorical.from_codes(rows.age % 3, dtype=grades))
        lake.add(number, rows.assign(branch=pd.Categorical(rows.age * 10, categories=range(180, 700, 10))))
    data = lake.path if in_folders else lake.everything()
    asked = {"protected": ["grade", "branch"], "outcome": "ok", "favorable": 1, "max_conditions": 1}
    whole = sf.audit(data, **asked).to_dict()
    assert in_folders or whole["spec"]["ordered"] == {"grade": ["low", "mid", "high"]}
    for _ in range(2):
        found = sf.audit_nightly(data, state="state", day="day", **asked).to_dict()
        assert [found[part] for part in ("spec", "impact", "msd")] == [whole[p] for p in ("spec", "impact", "msd")]
    assert found["history"]["days"]["reused"] == 3


def test_numbers_that_become_codes_are_counted_again(lake, cells):
    rows = lake.rows(15_000).assign(day="2025-01-01", code=lambda rows: 1_000_001 + rows.index % 5000)
    asked = {"protected": "code", "outcome": "ok", "favorable": 1}
    for data in (rows, rows.astype({"code": "category"})):
        found = sf.DailyCounts(data, state="state", day="day", **asked).between()
        assert cells(found) == cells(sf.count(data, **asked))


def test_a_field_of_a_struct_keeps_its_sql():
    rows = pa.Table.from_pandas(hires().assign(user=lambda rows: [{"sex": sex} for sex in rows.sex]))
    plain = sf.audit(rows, protected="user.sex", outcome="hired", favorable=1)
    assert night(rows, protected="user.sex").msd.rule.sql == plain.msd.rule.sql


def test_large_files_are_streamed_and_have_the_fingerprints_of_a_table(lake, cells, monkeypatch):
    monkeypatch.setattr(hashing, "ROWS_AT_ONCE", 100_000)
    rows = pd.concat([lake.rows(100_000).assign(day=str(lake.day(number))) for number in range(4)]).sample(frac=1)
    rows.to_parquet("flat.parquet", row_group_size=50_000, index=False)
    asked = {"protected": ["sex", "income"], "outcome": "ok", "favorable": 1}
    days = sf.DailyCounts(sf.Source("flat.parquet", engine="local"), state="state", day="day", **asked)
    assert isinstance(days._partitions, hashing.Streamed)
    assert cells(days.between("2024-01-02")) == cells(sf.count(rows[rows.day > "2024-01-01"], **asked))
    again = sf.DailyCounts(rows, state="state", day="day", **asked)
    assert cells(again.between()) == cells(sf.count(rows, **asked))
    assert again.counted == [lake.day(0)]


def test_a_first_run_holds_one_day_at_a_time(lake):
    def peak(days):
        for number in range(len(lake.files), days):
            lake.add(number, rows)
        tracemalloc.start()
        sf.DailyCounts(sf.Source(lake.path, engine="local"), state=f"{days}", day="day", **asked).between()
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    rows, asked = lake.rows(50_000)[["sex", "ok"]], {"protected": "sex", "outcome": "ok", "favorable": 1}
    few = peak(4)
    assert peak(40) < 2 * few
