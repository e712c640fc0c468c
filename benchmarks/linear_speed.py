"""OLS with HC3 standard errors, timed beside statsmodels on fresh inputs. See `make bench`."""

import timeit
import tracemalloc

import numpy as np
import statsmodels.api as sm

from reference_impl import fit_linear


def fit_reference(X, y):
    fit = fit_linear(X, y, cov_type="HC3")
    return fit.coef, fit.se


def fit_statsmodels(X, y):
    fit = sm.OLS(y, X).fit(cov_type="HC3")
    return fit.params, fit.bse


def measure_cost(fit, X, y, repeat_count):
    """Return the best of five times in milliseconds, and the peak memory in megabytes."""
    seconds = min(timeit.repeat(lambda: fit(X, y), number=repeat_count, repeat=5)) / repeat_count
    tracemalloc.start()
    fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return 1000 * seconds, peak / 1e6


def main():
    rng = np.random.default_rng()
    print("| OLS with HC3 | lmparity | statsmodels | Ratio | Peak memory |\n|---|---|---|---|---|")
    for n, p, repeat_count in [(30, 3, 2000), (1000, 10, 200), (1_000_000, 20, 1)]:
        X = np.column_stack([np.ones(n), rng.normal(size=(n, p - 1))])
        y = X @ rng.uniform(1, 2, p) + rng.normal(size=n)
        np.testing.assert_allclose(fit_reference(X, y), fit_statsmodels(X, y), rtol=1e-9)
        reference_ms, reference_mb = measure_cost(fit_reference, X, y, repeat_count)
        statsmodels_ms, statsmodels_mb = measure_cost(fit_statsmodels, X, y, repeat_count)
        print(
            f"| {n:,} × {p} | {reference_ms:.3g} ms | {statsmodels_ms:.4g} ms "
            f"| {statsmodels_ms / reference_ms:.1f}× | {reference_mb:.3g} against {statsmodels_mb:.3g} MB |"
        )


if __name__ == "__main__":
    main()
