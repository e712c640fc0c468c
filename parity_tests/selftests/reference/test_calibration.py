"""Two programs can agree and both be wrong. These simulations ask whether the formulas keep their promises.

Expected shares come from the exact t and F distributions.
"""

import numpy as np
import pytest
from scipy import stats

from parity_tests.book import experiments

N, P, DF = 30, 3, 27  # of the worked example


def is_plausible_share(share, probability):
    """Whether a simulated share lies in the central 99.9% of its binomial distribution."""
    low, high = stats.binom.interval(0.999, experiments.SAMPLE_COUNT, probability)
    return low <= round(share * experiments.SAMPLE_COUNT) <= high


def test_the_interval_for_the_average_prediction_covers_95_percent():
    assert is_plausible_share(experiments.simulate_average_coverage()["right"], 0.95)


@pytest.mark.parametrize(
    ("mutant_id", "ratio"),  # to the right standard error, s/√n
    [
        ("average-se-trace", np.sqrt(N * P)),
        ("average-se-mean", np.sqrt(P)),
        ("average-se-independent", np.sqrt(P / N)),
    ],
)
def test_a_mutant_interval_covers_what_theory_says_and_not_95_percent(mutant_id, ratio):
    share = experiments.simulate_average_coverage()[mutant_id]

    assert is_plausible_share(share, 1 - 2 * stats.t.sf(ratio * stats.t.isf(0.025, DF), DF))
    assert not is_plausible_share(share, 0.95)


def test_the_f_test_has_its_nominal_size():
    assert is_plausible_share(experiments.simulate_wald_sizes()["F"], 0.05)


def test_the_chi_squared_test_rejects_too_often():
    share = experiments.simulate_wald_sizes()["χ²"]

    assert is_plausible_share(share, stats.f.sf(stats.chi2.isf(0.05, 2) / 2, 2, DF))
    assert not is_plausible_share(share, 0.05)


def test_under_unequal_variances_each_robust_interval_covers_more_than_the_last():
    shares = experiments.simulate_slope_coverage()

    assert shares["classical"] < shares["HC0"] < shares["HC1"] < shares["HC2"] < shares["HC3"]
    assert 0.95 - shares["HC3"] < (0.95 - shares["classical"]) / 2
