"""Ordinary fits, real and simulated, for `verdicts.py`. Each is a name and a function that makes the fit."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.base.model import Results

from parity_tests.store import FIXTURES

COVARIANCES = ("nonrobust", "HC1", "HC3", "cluster", "weights")
FORMULAS = {
    "plain": "y ~ x + z + a",
    "standardised": "standardize(y) ~ standardize(x) + standardize(z)",
    "population": "y ~ population + age + sex",
    "money": "y ~ I(population * 1e5) + x",
    "years": "y ~ year + I(year**2)",
    "cubic": "y ~ year + I(year**2) + I(year**3)",
    "interaction": "y ~ year * a",
    "unused category": "y ~ x + unused",
    "singleton": "y ~ x + singleton",
    "dummy trap": "y ~ x + sex + I(1 - sex)",
    "group effects": "y ~ x + C(g)",
    "group means": "y ~ C(g)",
    "no constant": "y ~ 0 + x + age",
    "float32": "y ~ x + age + year",
}
DATASET_FORMULAS = {
    "longley": "TOTEMP ~ GNPDEFL + GNP + UNEMP + ARMED + POP + YEAR",
    "stackloss": "STACKLOSS ~ AIRFLOW + WATERTEMP + ACIDCONC",
    "grunfeld": "invest ~ value + capital + firm",
    "statecrime": "murder ~ poverty + hs_grad + urban + single",
    "macrodata": "realcons ~ realdpi + cpi + year + pop",
    "ccard": "AVGEXP ~ AGE + INCOME + INCOMESQ + OWNRENT",
    "copper": "WORLDCONSUMPTION ~ COPPERPRICE + INCOMEINDEX + ALUMPRICE + TIME",
    "engel": "foodexp ~ income + I(income**2)",
    "scotland": "YES ~ COUTAX + UNEMPF + MOR + ACT + GDP + AGE",
    "cpunish": "EXECUTIONS ~ INCOME + PERPOVERTY + SOUTH",
}


class MixedModel(NamedTuple):
    name: str
    data: pd.DataFrame  # with the columns y, x and g, and for a nested factor k
    random: str  # as lme4 writes it
    reml: bool
    method: str | None
    gtol: float | None = None  # a loose gradient tolerance makes the optimiser stop early

    def fit(self) -> Results:
        nested = {"re_formula": "1", "vc_formula": {"k": "0 + C(k)"}}
        options = {"(1 | g)": {}, "(x | g)": {"re_formula": "x"}, "(1 | g) + (1 | g:k)": nested}[self.random]
        model = smf.mixedlm("y ~ x", self.data, groups="g", **options)
        return model.fit(reml=self.reml, method=self.method, **({"gtol": self.gtol} if self.gtol else {}))


def simulate_survey(n: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"x": rng.normal(size=n), "z": rng.gamma(2, size=n), "a": rng.choice(list("abc"), n)})
    data["g"], data["year"] = rng.permutation(n) % 12, rng.integers(2010, 2022, n).astype(float)
    data["population"], data["age"] = rng.lognormal(15, 1, n).round(), rng.integers(18, 80, n)
    data["sex"], data["singleton"] = rng.integers(0, 2, n), ["z", *data.a[1:]]
    data["unused"] = pd.Categorical(data.a, list("abcd"))
    return data.assign(y=data.x + data.age / 50 + rng.normal(size=12)[data.g] + rng.normal(size=n))


def fit_least_squares(
    formula: str, data: pd.DataFrame, covariance: str, single_precision: bool = False
) -> Results:
    model = smf.ols(formula, data)
    if single_precision:
        model = sm.OLS(model.endog.astype("float32"), model.exog.astype("float32"))
    if covariance == "weights":
        return sm.WLS(model.endog, model.exog, 1.0 + np.arange(len(data)) % 4).fit()
    groups = (
        {"groups": np.asarray(data.get("g", np.arange(len(data)) % 8))} if covariance == "cluster" else None
    )
    return model.fit(cov_type=covariance, cov_kwds=groups)


def generate_linear_fits(seed: int) -> Iterator[tuple[str, Callable[[], Results]]]:
    for (kind, formula), covariance, n in product(FORMULAS.items(), COVARIANCES, (40, 150, 600)):
        data = simulate_survey(n, seed := seed + 1)
        yield (
            f"{kind}, {covariance}, {n} rows",
            partial(fit_least_squares, formula, data, covariance, kind == "float32"),
        )
    for (name, formula), covariance in product(DATASET_FORMULAS.items(), COVARIANCES):
        data = getattr(sm.datasets, name).load_pandas().data
        yield f"{name}, {covariance}", partial(fit_least_squares, formula, data, covariance)


def generate_mixed_models(seed: int) -> Iterator[MixedModel]:
    structures = ("(1 | g)", "(x | g)", "(1 | g) + (1 | g:k)")
    for random, spread, m, singletons, reml in product(
        structures, (0, 0.3, 2), (8, 30), (0, 5), (True, False)
    ):
        rng = np.random.default_rng(seed := seed + 1)
        g = np.repeat(np.arange(m + singletons), [*rng.integers(4, 10, m), *[1] * singletons])
        x, k, effects = rng.normal(size=len(g)), np.arange(len(g)) % 2, rng.normal(size=(g.max() + 1, 4))
        shared = effects[g, 0] + effects[g, 1] * x * ("x" in random) + effects[g, 2 + k] * ("k" in random)
        data = pd.DataFrame({"y": x / 2 + spread * shared + rng.normal(size=len(g)), "x": x, "g": g, "k": k})
        name = f"{random}, spread {spread}, {m} + {singletons} groups, {'REML' if reml else 'ML'}"
        yield MixedModel(name, data, random, reml, None)
        if spread == 2:
            yield MixedModel(f"{name}, loose gtol", data, random, reml, None, gtol=1e-3)
    sleep = pd.read_csv(FIXTURES / "mixed/sleepstudy.csv")[["Reaction", "Days", "Subject"]]
    firms = sm.datasets.grunfeld.load_pandas().data[["invest", "value", "firm"]]
    real = {"sleepstudy": sleep, "grunfeld": firms}
    for name, random, method in product(real, structures[:2], (None, "lbfgs", "powell", "nm")):
        yield MixedModel(
            f"{name} {random}, {method}", real[name].set_axis(list("yxg"), axis=1), random, True, method
        )
