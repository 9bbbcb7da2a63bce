import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import sparkfair as sf
from sparkfair.cli import main

ASKED = {
    **{"id": "id", "protected": "race", "group": "b", "reference": "a", "outcome": "hired", "favorable": 1},
    **{"controls": ["score", "debt", "job"], "cases": 12, "matches": 3, "caliper": 0.01},
}


@pytest.mark.parametrize("strata", [[], ["sex"], ["sex", "job"]])
def test_pairs_are_those_of_brute_force(people, strata):
    table = people()
    table["chance"] = smf.logit("hired ~ race + score + debt + job", table).fit(disp=0).predict(table.assign(race="a"))
    ranked, expected = table.sort_values("chance", ascending=False), []
    for case in ranked.query("race == 'b' and hired == 0").head(12).itertuples():
        near = ranked["chance"].between(case.chance - 0.01, case.chance)
        near &= (ranked[strata] == table.loc[case.Index, strata]).all(axis=1)
        expected += [case.id, *ranked[near].query("race == 'a' and hired == 1")["id"][:3]]
    found = sf.matched_pairs(table.drop(columns="chance"), strata=strata, **ASKED)
    assert found["id"].tolist() == expected
    assert list(found) == ["case", "role", "chance", "id", "race", "score", "debt", "job", *strata[:1]]
    np.testing.assert_allclose(found["chance"], table["chance"][expected], atol=1e-7)


@pytest.mark.slow
def test_spark_lists_the_same_files(people, on_spark, sampled, reader):
    table = people(3000).assign(id=lambda t: "file " + t["id"].astype(str), debt=lambda t: t["debt"].round(1))
    found, expected = (sf.matched_pairs(each, strata="sex", **ASKED) for each in (on_spark(table), table))
    pd.testing.assert_frame_equal(found, expected, atol=1e-5, check_dtype=False)


def test_a_group_with_no_refusals_has_no_pairs(people):
    table = people().assign(hired=lambda t: t["hired"] | (t["race"] == "b"))
    assert sf.matched_pairs(table, **ASKED).empty


def test_the_reference_is_not_matched_with_itself(people):
    with pytest.raises(sf.OptionError, match="is the reference"):
        sf.matched_pairs(people(), **ASKED | {"group": "a"})


def test_the_command_writes_a_private_file_in_which_ids_stay_text(people, tmp_path, capsys):
    people().assign(id=lambda t: "=" + t["id"].astype(str)).to_csv(data := tmp_path / "in.csv")
    flags = "--id id --protected race --group race=b --outcome hired --favorable 1 --controls score job --cases 4"
    assert main(["pairs", str(data), *flags.split(), "--output", str(output := tmp_path / "out.csv")]) == 0
    assert "Wrote 4 refused files" in capsys.readouterr().out
    assert pd.read_csv(output)["id"].str.startswith("'=").all() and not output.stat().st_mode & 0o007


def test_a_file_without_an_id_is_refused(people):
    with pytest.raises(sf.DataError, match="Give every row an ID"):
        sf.matched_pairs(people().assign(id=lambda t: t["id"].where(t["race"] != "b")), **ASKED)
