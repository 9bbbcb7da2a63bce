import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import sparkfair as sf
from sparkfair.design.labels import Label
from sparkfair.design.strata import Design
from sparkfair.options.audit import AuditOptions
from sparkfair.options.commands import SampleOptions
from sparkfair.options.spec import Spec
from sparkfair.sampling.allocation import allocate
from sparkfair.sampling.drawing import draw_for_audit

DRAWS = 1000
OPTIONS = {"protected": ["race", "sex"], "outcome": "y", "favorable": 1}


def population(skewed):
    """One row for each cell. The uniform table is fair; the other has tiny groups and rare outcomes."""
    rows = []
    for race, sex, region in itertools.product(range(3), range(2), range(2)):
        people = [900_000, 30_000, 2_000][race] // (1 + 3 * sex) // [1, 40, 1][region * race % 3] if skewed else 500
        rate = [0.05, 0.03, 0.2][race] * (1 + region) / (1 + sex * race) if skewed else 0.5
        rows += [(race, sex, region, 1, round(people * rate)), (race, sex, region, 0, people - round(people * rate))]
    return pd.DataFrame(rows, columns=["race", "sex", "region", "y", "n"])


def samples(cells, strata, **allocation):
    """The counts of seeded stratified samples, drawn cell by cell for speed."""
    stratum = cells.groupby(strata).ngroup().to_numpy()
    rows = np.bincount(stratum, cells.n).astype(int)
    sizes = allocate(SampleOptions(**allocation), rows, rows < 0)
    labels = [str(Label(str(i), int(sizes[i]), int(rows[i]), tuple(strata))) for i in stratum]
    table = cells.assign(weight=(rows / sizes)[stratum], weight_sample_design=labels)
    everyone = sf.count(table.loc[table.index.repeat(table.n)], **OPTIONS)
    of_entry = np.array([labels.index(text) for text in everyone.tally.columns["weight_sample_design"].values])
    of_entry = stratum[of_entry[everyone.tally.columns["weight_sample_design"].codes]]
    random = np.random.default_rng(0)
    for _ in range(DRAWS):
        n = np.zeros_like(everyone.tally.n)
        for i, size in enumerate(sizes):
            n[of_entry == i] = random.multivariate_hypergeometric(everyone.tally.n[of_entry == i], size)
        yield everyone.scaled(n)


def coverage(skewed, strata, allocation):
    cells = population(skewed)
    full = sf.count(cells, **OPTIONS, frequency="n")
    rates, msd = sf.disparate_impact(full, "race").groups.set_index("race").rate, sf.msd(full).value
    ratio, held = rates.min() / rates["0"], {}  # the other races are no higher, or too small to be the reference
    for counts in samples(cells, strata, **allocation):
        groups = sf.disparate_impact(counts, "race", reference=0).groups.set_index("race")
        checks = {"msd": (msd, *sf.msd(counts).interval)}
        checks["headline"] = ratio, *(sf.disparate_impact(counts, "race").interval or (0, 1))
        for race, row in groups.iterrows():
            checks[f"rate {race}"] = rates[race], row.rate_low, row.rate_high
            if race != "0":
                checks[f"ratio {race}"] = rates[race] / rates["0"], row.impact_ratio_low, row.impact_ratio_high
        for name, (truth, low, high) in checks.items():
            held.setdefault(name, []).append(not (truth < low - 1e-9 or truth > high + 1e-9))
    return {name: np.mean(found) for name, found in held.items()}


@pytest.mark.slow
@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize(
    ("strata", "allocation"),
    [
        (["y"], {"size": 1500}),
        (["race"], {"size": 300}),
        (["region"], {"total": 3000}),
        (["sex", "region", "y"], {"size": 60}),
    ],
)
def test_intervals_hold_in_a_thousand_draws(skewed, strata, allocation):
    held = list(coverage(skewed, strata, allocation).values())
    assert min(held) >= stats.binom.ppf(0.001, DRAWS, 0.95) / DRAWS and np.mean(held) >= 0.95


def rows_of(cells):
    return cells.loc[cells.index.repeat(cells.n)].drop(columns="n")


def drawn(table, size, strata=None):
    return draw_for_audit(table, Spec.of(**OPTIONS), AuditOptions(sample=size, sample_strata=strata))


def test_a_small_fraction_gives_the_clopper_pearson_interval():
    table = pd.DataFrame({"race": [0] * 40, "sex": 0, "y": [1] * 4 + [0] * 36, "weight": 1e8})
    table["weight_sample_design"] = "v=1&drawn=40&of=4000000000&stratum=0"  # as format version 1 wrote it
    (row,) = sf.disparate_impact(sf.count(table, **OPTIONS), "race").groups.itertuples()
    exact = stats.binomtest(4, 40).proportion_ci()
    assert row.rate_low == pytest.approx(exact.low, rel=1e-5) and exact.high <= row.rate_high < 1.3 * exact.high


def test_intervals_close_as_the_sample_nears_the_whole():
    table = rows_of(population(False))
    counts = [sf.count(drawn(table, strata="race", size=size), **OPTIONS) for size in (200, 1800, 2000)]
    widths = [(g.rate_high - g.rate_low).max() for g in (sf.disparate_impact(c, "race").groups for c in counts)]
    assert widths == pytest.approx(
        [2 * 1.96 * (0.25 / n * (1 - n / 2000)) ** 0.5 for n in (200, 1800, 2000)], abs=0.006
    )


def test_strata_of_group_and_outcome_give_the_full_audit():
    cells = population(True)
    counts = sf.count(drawn(rows_of(cells), strata=["race", "sex", "y"], size=3), **OPTIONS)
    full = sf.count(cells, **OPTIONS, frequency="n")
    assert sf.disparate_impact(counts).interval == pytest.approx([sf.disparate_impact(full).impact_ratio] * 2, abs=1e-4)
    assert sf.msd(counts).interval == pytest.approx([sf.msd(full).value] * 2)


def test_a_tiny_group_that_is_kept_whole_is_not_made_significant():
    table = pd.DataFrame({"race": [0] * 4000 + [1] * 5, "sex": 0, "y": [0, 1] * 2000 + [1, 0, 0, 0, 0]})
    counts = sf.count(drawn(table, strata=["race", "y"], size=100), **OPTIONS)
    assert not sf.disparate_impact(counts, "race").groups.significant.any() and not sf.msd(counts).significant


def test_a_sample_is_recognised_stored_and_checked(tmp_path):
    sample = drawn(rows_of(population(False)), strata="race", size=100)
    sf.count(sample, **OPTIONS).save(tmp_path / "counts")
    assert "a sample of 300 of 6,000 rows in 3 strata of race" in str(Design.of(sf.Counts.load(tmp_path / "counts")))
    assert "less 10 drawn rows" in str(Design.of(sf.count(sample.iloc[10:], **OPTIONS)))
    assert sf.count_two_samples(sample, sample[["race"]], protected="race").cells.mass.sum() == 6300
    with pytest.raises(sf.DataError, match="300 more rows"):
        Design.of(sf.count(pd.concat([sample, sample]), **OPTIONS))
    with pytest.raises(sf.OptionError, match="stratified sample"):
        sf.count(sample.assign(survey=2.0), **OPTIONS, weight="survey")
    for text, message in (("v=2", "newer"), (None, "unchanged"), ("v=1&drawn=9&of=3&stratum=0", "unchanged")):
        with pytest.raises(sf.DataError, match=message):
            Design.of(sf.count(sample.assign(sample_weight_sample_design=text), **OPTIONS))


def test_an_audit_says_that_it_is_of_a_sample():
    table = rows_of(population(False))
    for report in (sf.audit(table, **OPTIONS, sample=200), sf.audit(drawn(table, size=200), **OPTIONS)):
        assert report.to_dict()["sample"]["rows"] == 400
        assert all(
            "a sample of 400 of 6,000 rows" in " ".join(text.split()) for text in (str(report), report.to_html())
        )


def test_a_sample_with_a_cutoff_is_stratified_by_the_decision():
    table = pd.DataFrame({"race": [0, 1] * 5000, "s": np.linspace(0, 1, 10_000)})
    report = sf.audit(table, protected="race", score="s", cutoff=0.98, favorable="high", sample=100)
    assert report.counts.to_pandas().selected.sum() == 100 and report.to_dict()["sample"]["strata"] == ["s"]
