"""Helpers that the tests of the mixed model share."""

import numpy as np
import pandas as pd
from flint import arb

from parity_tests.store import FIXTURES

R_OPTIMISER_RTOL = 1e-5  # R stops on the likelihood's values, which fix the estimates to half their digits


def convert_to_balls(values):
    return np.frompyfunc(arb, 1, 1)(values)


def load_table(name):
    return pd.read_csv(FIXTURES / f"{name}.csv")


def stack_columns(frame, names):
    return np.column_stack([np.ones(len(frame)) if name == "(Intercept)" else frame[name] for name in names])
