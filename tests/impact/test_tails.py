import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import special, stats

from sparkfair.stats import tails


@pytest.mark.parametrize("largest", [4, 15, 200, 5_000, 300_000])
def test_fisher_agrees_with_scipy(largest):
    random = np.random.default_rng(largest)
    n, p = random.integers(1, largest, (2, 60)), random.random(60) ** 2
    x = random.binomial(n, np.clip([p, p + random.normal(0, 3 / largest**0.5, 60)], 0, 1))
    tables = np.array([x[0], n[0] - x[0], x[1], n[1] - x[1]])
    expected = [stats.fisher_exact(table.reshape(2, 2))[1] for table in tables.T]
    assert np.exp(tails.fisher_log_p(*tables)) == pytest.approx(expected, rel=1e-8, abs=0)


def test_fisher_counts_the_tie_on_the_other_side_of_a_symmetric_table():
    for half in (5, 10**4, 10**11):
        gap = int(half**0.5)
        both = tails.fisher_log_p(*np.array([[half + gap], [half - gap], [half - gap], [half + gap]]))[0]
        one = tails.hypergeometric_log_tail(half + gap, 2 * half, 2 * half, 4 * half)
        assert both == pytest.approx(one + math.log(2), abs=1e-9)


def test_the_tail_matches_exact_fractions_on_both_sides_of_the_mean():
    for hits in (0, 3, 20, 30, 45, 59, 60):
        ways = sum(math.comb(300, k) * math.comb(400, 60 - k) for k in range(hits, 61))
        expected = math.log(Fraction(ways, math.comb(700, 60)))
        assert tails.hypergeometric_log_tail(hits, 60, 300, 700) == pytest.approx(expected, abs=1e-11)
    assert tails.hypergeometric_log_tail(61, 60, 300, 700) == -math.inf


@pytest.mark.parametrize("deviations", [0.3, 2, 6, 40])
def test_the_tail_matches_a_term_by_term_sum_at_a_hundred_billion(deviations):
    drawn, marked, total = 10**11, 9 * 10**10, 3 * 10**11
    mean, sd = 3 * 10**10, math.sqrt(drawn * 0.3 * 0.7 * 2 / 3)
    k = np.arange(mean - int(9 * sd), mean + int((deviations + 9) * sd), dtype=float)
    log_terms = np.append(0, np.log((marked - k) * (drawn - k) / ((k + 1) * (total - marked - drawn + k + 1))).cumsum())
    hits = mean + int(deviations * sd)
    expected = special.logsumexp(log_terms[hits - int(k[0]) :]) - special.logsumexp(log_terms)
    assert tails.hypergeometric_log_tail(hits, drawn, marked, total) == pytest.approx(expected, abs=1e-7)


def test_chi_square_and_t_tails_go_on_past_the_smallest_double():
    assert tails.chi_square_log_p(7.5, 3)[0] == pytest.approx(stats.chi2.logsf(7.5, 3))
    assert tails.chi_square_log_p(1e6, 1)[0] == pytest.approx(tails.normal_log_p(np.array(1e3)), rel=1e-12)
    poisson = special.logsumexp(stats.poisson.logpmf(np.arange(5000), 9000))
    assert tails.chi_square_log_p(18_000, 10_000)[0] == pytest.approx(poisson, rel=1e-9)
    t, df = np.array([2.0, 38.0, 100.0]), np.array([9.0, 20_000.0, 1e13])
    expected = [*np.log(2 * stats.t.sf(t[:2], df[:2])), math.log(2) + stats.norm.logsf(100)]
    assert tails.student_log_p(t, df) == pytest.approx(expected, abs=2e-3)
