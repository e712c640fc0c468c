"""A check changes neither the warnings nor the flint precision of the user's threads."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statsmodels.api as sm
from flint import ctx

from parity_tests import api
from parity_tests.selftests.audit.watch_support import ENVIRONMENT

# The main thread enters suppress_warnings() and exits it first, so the blocks overlap without nesting.
OVERLAPPING_THREADS_SOURCE = """
import threading, warnings
from concurrent.futures import ThreadPoolExecutor
import numpy as np, pytest, statsmodels.api as sm
from parity_tests import check
from parity_tests.core.suppression import suppress_warnings

warnings.filterwarnings("error")
expected_state = list(warnings.filters), warnings.showwarning
entered, released = threading.Event(), threading.Event()

def warn_while_suppressed():
    with suppress_warnings():
        entered.set()
        released.wait()
        warnings.warn("suppressed")

def check_saturated_fit():
    return check(sm.OLS([1.0, 3.0], [[1.0, 0.0], [1.0, 1.0]]).fit()).passed

with ThreadPoolExecutor(2) as pool:
    with suppress_warnings():
        warnings.warn("suppressed")
        overlapping = pool.submit(warn_while_suppressed)
        entered.wait()
        user_warning = pool.submit(warnings.warn, "the user's").exception()
        passed = pool.submit(check_saturated_fit).result()
    released.set()
    overlapping.result()

assert isinstance(user_warning, UserWarning)
assert passed
assert (warnings.filters, warnings.showwarning) == expected_state
with pytest.raises(UserWarning):
    warnings.warn("the user's")
"""


@pytest.mark.parametrize("context_aware", ["0", "1"])
def test_only_the_checking_threads_warnings_are_suppressed(context_aware):
    process = subprocess.run(
        [sys.executable, "-c", OVERLAPPING_THREADS_SOURCE],
        env=ENVIRONMENT | {"PYTHON_CONTEXT_AWARE_WARNINGS": context_aware},
        capture_output=True,
        text=True,
        timeout=120,
    )

    assert (process.returncode, process.stderr) == (0, "")


def test_threaded_exact_checks_match_serial_ones_and_restore_flint_precision():
    def compute_exact_table(seed):
        rng = np.random.default_rng(seed)
        fit = sm.OLS(rng.normal(size=40), np.vander(rng.uniform(1, 2, 40), 6)).fit()
        return api.check(fit, exact=True).table().to_numpy()

    expected_precision, switch_interval = ctx.prec, sys.getswitchinterval()
    expected_tables = list(map(compute_exact_table, range(8)))
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            actual_tables = list(pool.map(compute_exact_table, range(8)))
    finally:
        sys.setswitchinterval(switch_interval)

    assert ctx.prec == expected_precision
    np.testing.assert_array_equal(actual_tables, expected_tables)
