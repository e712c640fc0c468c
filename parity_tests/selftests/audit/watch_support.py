"""Inputs that the tests of `lmparity watch` and `--check-fits` share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parity_tests.audit.watch import observer
from parity_tests.audit.watch.watcher import Watcher

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(__file__).parents[3])}

# statsmodels counts rows of weight zero as observations, so `fit_wrong()` has wrong standard errors.
MODELS_SOURCE = """\
import numpy as np
from statsmodels.regression.linear_model import OLS, WLS

rng = np.random.default_rng(0)
X, y = np.c_[np.ones(12), rng.normal(size=12)], rng.normal(size=12)

def fit_correct():
    return OLS(y, X).fit()

def fit_wrong():
    return WLS(y, X, weights=np.arange(12) > 3).fit()

def fit_below_maximum():
    from statsmodels.regression.mixed_linear_model import MixedLM
    groups = np.arange(12) // 3
    return MixedLM(y + 10 * groups, X, groups).fit(method="bfgs", maxiter=0)

def fit_with_internal_error():
    from unittest.mock import patch
    with patch("parity_tests.audit.check.check_fit", side_effect=ZeroDivisionError("injected")):
        return fit_correct()
"""


@contextmanager
def record_fits() -> Iterator[list]:
    """Yield the list that receives a record of each fit made in the block."""
    records = []
    watcher = Watcher(records.append)
    observer.add_listener(watcher)
    try:
        yield records
    finally:
        observer.remove_listener(watcher)
