"""What `check(results)` costs beside the fit and its summary, in CPU time on one thread and in memory."""

import time
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.base.model import Results
from threadpoolctl import threadpool_limits

from parity_tests import check

type FitFunction = Callable[[], Results]
rng = np.random.default_rng(0)


def prepare_linear_fit(n: int, p: int, cov_type: str = "nonrobust") -> FitFunction:
    X = sm.add_constant(rng.normal(size=(n, p - 1)))
    y, groups = (
        X[:, 1] + rng.normal(size=n),
        {"groups": np.arange(n) % 500} if cov_type == "cluster" else None,
    )
    return lambda: sm.OLS(y, X).fit(cov_type=cov_type, cov_kwds=groups)


def simulate_groups(groups: int) -> pd.DataFrame:
    g, a, b = np.arange(groups).repeat(10), np.tile([0] * 5 + [1] * 5, groups), np.tile([0, 1] * 5, groups)
    u, (x, noise) = rng.normal(size=(groups, 6)), rng.normal(size=(2, len(g)))
    y = u[g, 0] + u[g, 1] * x + u[g, 2 + a] + u[g, 4 + b] + noise
    return pd.DataFrame({"g": g, "a": a, "b": b, "x": x, "y": y})


def prepare_dummy_fit(groups: int) -> FitFunction:
    data = simulate_groups(groups)
    return lambda: smf.ols("y ~ x + C(g)", data).fit(cov_type="cluster", cov_kwds={"groups": data.g})


def prepare_mixed_fit(groups: int, slopes: str = "1", within: str = "") -> FitFunction:
    data, components = simulate_groups(groups), {name: f"0 + C({name})" for name in within} or None
    return lambda: smf.mixedlm("y ~ x", data, groups="g", re_formula=slopes, vc_formula=components).fit()


SHAPES: dict[str, Callable[[], FitFunction]] = {
    "200 rows, 4 columns": partial(prepare_linear_fit, 200, 4),
    "100,000 rows, 4 columns": partial(prepare_linear_fit, 100_000, 4),
    "1,000,000 rows, 10 columns": partial(prepare_linear_fit, 1_000_000, 10),
    "100,000 rows, 20 columns, HC3": partial(prepare_linear_fit, 100_000, 20, "HC3"),
    "100,000 rows, 20 columns, clustered": partial(prepare_linear_fit, 100_000, 20, "cluster"),
    "3,000 rows, 300 columns": partial(prepare_linear_fit, 3_000, 300),
    "400 clustered dummies": partial(prepare_dummy_fit, 400),
    "990 clustered dummies": partial(prepare_dummy_fit, 990),
    "`(1 \\| g)`, 20 groups": partial(prepare_mixed_fit, 20),
    "`(1 \\| g)`, 2,000 groups": partial(prepare_mixed_fit, 2_000),
    "`(x \\| g)`, 20 groups": partial(prepare_mixed_fit, 20, "x"),
    "`(x \\| g)`, 2,000 groups": partial(prepare_mixed_fit, 2_000, "x"),
    "two factors crossed within 50 groups": partial(prepare_mixed_fit, 50, "0 + x", "ab"),
    "two factors crossed within 500 groups": partial(prepare_mixed_fit, 500, "0 + x", "ab"),
}


def measure_cpu_seconds(function: Callable[[], object]) -> float:
    """Return the minimum CPU time over as many calls as fit in a second."""
    times: list[float] = []
    while sum(times) < 1:
        start = time.process_time()
        function()
        times.append(time.process_time() - start)
    return min(times)


def measure_peak_memory(function: Callable[[], object]) -> int:
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def measure_row(name: str, fit_model: FitFunction) -> str:
    latest = []

    def fit() -> None:
        latest[:] = [fit_model()]
        latest[0].summary()

    fit_seconds, check_seconds = measure_cpu_seconds(fit), measure_cpu_seconds(lambda: check(latest[0]))
    is_mixed = hasattr(latest[0], "cov_re")  # tracing slows its many small steps too much
    memory = (
        "" if is_mixed else f"{measure_peak_memory(lambda: check(latest[0])) / measure_peak_memory(fit):.1f}×"
    )
    ratio = check_seconds / fit_seconds
    return f"| {name} | {fit_seconds * 1000:,.1f} | {check_seconds * 1000:,.1f} | {ratio:.2f}× | {memory} |"


if __name__ == "__main__":
    import sys

    warnings.simplefilter("ignore")
    print("| Fit | Fit and summary, ms | `check`, ms | Time | Peak memory |\n|---|---|---|---|---|")
    with threadpool_limits(1):
        for name, prepare_fit in SHAPES.items():
            if all(word in name for word in sys.argv[1:]):
                print(measure_row(name, prepare_fit()), flush=True)
