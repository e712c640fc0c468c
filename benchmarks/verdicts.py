"""Does `check` give the verdict that docs/check.md promises? Run as `python benchmarks/verdicts.py [SEED]`.

The rules are applied a second time here, with nothing from `reference_impl` or from the check itself. The
expected values of linear fits come from exact fractions, and those of mixed fits from R's lme4 and lmerTest.
statsmodels is unmodified, so every error here has a known cause, and its size alone decides whether it is
minor.
"""

import json
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flint import fmpq, fmpq_mat
from scipy import stats
from statsmodels.base.model import Results
from verdict_fits import MixedModel, generate_linear_fits, generate_mixed_models

from parity_tests import check
from parity_tests.audit.check import Report
from parity_tests.reports import check_tables

Array = np.ndarray
GRADES = ("correct", "minor", "wrong")
MINOR_LIMIT = 0.01  # of a standard error, a statistic or the log-likelihood
DERIVED_LIMIT = 0.03  # of a confidence limit, or the logarithm of a p-value
ALPHA = 0.05


class Violation(NamedTuple):
    description: str
    is_minor: bool = False


def convert_to_fractions(A: Array) -> Array:
    return np.frompyfunc(lambda x: fmpq(*float(x).as_integer_ratio()), 1, 1)(A)


def multiply(A: Array, B: Array) -> Array:
    return np.array((fmpq_mat(A.tolist()) * fmpq_mat(B.tolist())).tolist(), object)


def invert(A: Array) -> Array:
    return np.array(fmpq_mat(A.tolist()).inv().tolist(), object)


def fit_exactly(fit: Results) -> dict[str, Array]:
    """The summary's numbers, and which coefficients have a test. The columns must be independent."""
    X, y = convert_to_fractions(fit.model.exog), convert_to_fractions(fit.model.endog)
    (n, p), w = X.shape, convert_to_fractions(np.broadcast_to(fit.model.weights, len(y)))
    bread = invert(multiply(X.T * w, X))
    A = multiply(bread, X.T * w)
    b = A @ y
    e, h = y - X @ b, (X * A.T).sum(axis=1)
    sse, on_leverage_one, df = (w * e * e).sum(), np.zeros(p, bool), n - p
    if fit.cov_type == "nonrobust":
        C = bread * sse / (n - p)
    elif fit.cov_type == "cluster":
        groups = fit.cov_kwds["groups"]
        u = np.array([(A * e)[:, groups == g].sum(axis=1) for g in np.unique(groups)])
        C, df = multiply(u.T, u) * len(u) * (n - 1) / ((len(u) - 1) * (n - p)), len(u) - 1
    elif fit.cov_type == "HC1":
        C = multiply(A * e * e, A.T) * n / (n - p)
    else:  # to 60 digits, since exact fractions with so many denominators are too long
        deleted_residuals = [
            fmpq(int((r / (1 - k) * 10**60).floor()), 10**60) if k != 1 else 0
            for r, k in zip(e, h, strict=True)
        ]
        C, on_leverage_one = (
            multiply(A * deleted_residuals * deleted_residuals, A.T),
            (A[:, h == 1] != 0).any(axis=1),
        )
    slopes = np.flatnonzero(np.ptp(fit.model.exog, axis=0))
    block, constant = C[np.ix_(slopes, slopes)], p - len(slopes)
    testable = fmpq_mat(block.tolist()).rank() == len(slopes) and not on_leverage_one.any()
    f = float(b[slopes] @ invert(block) @ b[slopes]) / len(slopes) if testable else np.nan
    r2 = float(1 - sse / (w * (y - constant * (w * y).sum() / w.sum()) ** 2).sum())
    coef, se = b.astype(float), np.sqrt(C.diagonal().astype(float))
    se[on_leverage_one | (se == 0)] = np.nan
    distribution, resid = (
        stats.t(df) if fit.use_t else stats.norm(),
        np.sqrt(w.astype(float)) * e.astype(float),
    )
    loglik = (np.log(w.astype(float)).sum() - n * (1 + np.log(2 * np.pi * float(sse) / n))) / 2
    extremes = [np.linalg.eigvalsh(M.astype(float))[-1] for M in (multiply(X.T * w, X), bread)]
    return {
        "rows": build_table(coef, se, distribution),
        "classical": np.sqrt((bread.diagonal() * sse / (n - p)).astype(float)),
        "resting": on_leverage_one,
        "saturated": (h == 1).any() and fit.cov_type == "HC3",
        "Df Residuals:": n - p,
        "R-squared:": r2,
        "F-statistic:": f,
        "Prob (F-statistic):": stats.f.sf(f, len(slopes), df),
        "Log-Likelihood:": loglik,
        "Skew:": stats.skew(resid),
        "Kurtosis:": stats.kurtosis(resid, fisher=False),
        "Omnibus:": stats.normaltest(resid)[0],
        "Jarque-Bera (JB):": stats.jarque_bera(resid)[0],
        "Durbin-Watson:": (np.diff(resid) ** 2).sum() / (resid @ resid),
        "Cond. No.": np.sqrt(np.prod(extremes)),
    }


def get_printed_margin(text: str) -> float:
    return 10.0 ** int(Decimal(text.strip()).as_tuple().exponent) / 2


def is_wrong(text: str, value: float, expected: float, scale: float, probability: bool = False) -> bool:
    if np.isnan(expected):
        return False
    if not np.isfinite(value):
        return True
    relative = compute_pvalue_error(value, expected) if probability else abs(value - expected) / scale
    return relative > 1e-6 and abs(value - expected) > get_printed_margin(text)


def compute_pvalue_error(actual: float, expected: float) -> float:
    logs = np.log(np.maximum([actual, expected], 1e-280))
    return abs(logs[0] - logs[1]) / max(1, abs(logs[1]))


def is_minor_pvalue_error(actual: float, expected: float) -> bool:
    return (actual < ALPHA) == (expected < ALPHA) and compute_pvalue_error(actual, expected) <= DERIVED_LIMIT


def is_table_within_limits(actual: Array, expected: Array) -> bool:
    """Each row holds a coefficient, its standard error, statistic, p-value and confidence limits."""
    for row, (coef, se, statistic, pvalue, *limits) in zip(actual, expected, strict=True):
        if np.isnan(se):
            continue
        errors = np.abs(row[:3] - [coef, se, statistic]) / [se, se, max(abs(statistic), 1)]
        limit_errors = np.abs(row[4:] - limits) / np.abs(limits).max()
        if not ((errors <= MINOR_LIMIT).all() and (limit_errors <= DERIVED_LIMIT).all()):
            return False
        if not is_minor_pvalue_error(row[3], pvalue):
            return False
    return True


def build_table(coef: Array, se: Array, distribution: stats.rv_continuous) -> Array:
    limits = coef[:, None] + np.outer(se, distribution.ppf([ALPHA / 2, 1 - ALPHA / 2]))
    return np.column_stack([coef, se, coef / se, 2 * distribution.sf(abs(coef / se)), limits])


def derive_grade(violations: list[Violation]) -> str:
    if not violations:
        return "correct"
    return "minor" if all(violation.is_minor for violation in violations) else "wrong"


def find_linear_violations(fit: Results) -> Iterator[Violation]:
    try:
        top, (_, *printed), foot = (table.data for table in fit.summary().tables)
    except ValueError:  # as it can where HC3 is 0/0. Nothing is printed, but the tests can still be read.
        if np.isfinite(np.asarray(fit.pvalues)[fit_exactly(fit)["resting"]]).any():
            yield Violation("a test that depends on a leverage of 1")
        return
    reduced, rank = fmpq_mat(convert_to_fractions(fit.model.exog).tolist()).rref()
    if rank < len(fit.params):  # a coefficient is estimable if its unit row is among the reduced rows
        rows = np.array(reduced.tolist(), object)[:rank] != 0
        estimable = rows[rows.sum(axis=1) == 1].any(axis=0)
        if np.isfinite(np.asarray(fit.pvalues)[~estimable]).any():
            yield Violation("a test of what is not estimable")
            return
        kept = rows.argmax(axis=1)
        expected = fit_exactly(refit_with_columns(fit, kept))
        expected["Cond. No."], printed = np.nan, [printed[j] for j in kept]
    else:
        kept, expected = slice(None), fit_exactly(fit)
    actual_table = np.column_stack([fit.params, fit.bse, fit.tvalues, fit.pvalues, fit.conf_int()])[kept]
    if np.isfinite(actual_table[expected["resting"], 3]).any():
        yield Violation("a test that depends on a leverage of 1")
    is_table_minor = is_table_within_limits(actual_table, expected["rows"])
    for texts, values, expected_row, classical in zip(
        printed, actual_table, expected["rows"], expected["classical"], strict=True
    ):
        limit = abs(expected_row[4:]).max()
        scales = [
            max(abs(expected_row[0]), classical),
            expected_row[1],
            max(abs(expected_row[2]), 1),
            1,
            limit,
            limit,
        ]
        for k, cell in enumerate(zip(texts[1:], values, expected_row, scales, strict=True)):
            if is_wrong(*cell, probability=k == 3) and not (expected["saturated"] and np.isnan(cell[1])):
                yield Violation(f"column {k + 1} of {texts[0]}", is_table_minor)
    cells = [str(cell).strip().replace(" (uncentered)", "") for row in (*top, *foot) for cell in row]
    texts, diagnostics = dict(zip(cells[::2], cells[1::2], strict=True)), fit.diagn
    values = [fit.df_resid, fit.rsquared, fit.fvalue, fit.f_pvalue, fit.llf]
    values += [diagnostics[key] for key in ("skew", "kurtosis", "omni", "jb")]
    values += [(np.diff(fit.wresid) ** 2).sum() / (fit.wresid @ fit.wresid), diagnostics["condno"]]
    for label, value in zip([key for key in expected if key[0].isupper()], map(float, values), strict=True):
        scale = max(abs(expected[label]), 1)
        if not np.isnan(value) and is_wrong(
            texts[label], value, expected[label], scale, label.startswith("Prob")
        ):
            if label.startswith("Prob"):
                is_minor = is_minor_pvalue_error(value, expected[label])
            else:
                is_minor = abs(value - expected[label]) <= MINOR_LIMIT * (
                    1 if label == "Log-Likelihood:" else scale
                )
            yield Violation(label, is_minor and is_table_minor)


def find_wrong_digits(fit: Results, result: Report) -> Iterator[bool]:
    """For each number in the report's table, whether it is other than the exact value, rounded."""
    if result.table().estimate.isna().any():
        return
    heading, *rows = check_tables.format_coefficients(result)
    for row, expected_row in zip(rows, fit_exactly(fit)["rows"], strict=True):
        texts = [text for name, text in zip(heading, row, strict=True) if name not in ("", "df")]
        for text, expected in zip(texts, expected_row, strict=True):
            if np.isfinite(expected) and not text.startswith("<"):
                yield not abs(float(text) - expected) <= get_printed_margin(text) * (1 + 1e-6)


def refit_with_columns(fit: Results, kept: Array) -> Results:
    model = type(fit.model)(fit.model.endog, fit.model.exog[:, kept])
    model.weights = fit.model.weights
    groups = {"groups": fit.cov_kwds["groups"]} if fit.cov_type == "cluster" else None
    return model.fit(cov_type=fit.cov_type, cov_kwds=groups)


def fit_in_r(models: list[tuple[MixedModel, Results]]) -> list[dict]:
    def build_job(model: MixedModel, fit: Results) -> dict[str, object]:
        values, vectors = np.linalg.eigh(fit.cov_re_unscaled)
        root = np.linalg.qr((vectors * np.sqrt(values.clip(0))).T)[1]
        theta = [*np.sqrt(fit.vcomp / fit.scale), *root[np.triu_indices(len(root))]]
        return {
            "data": model.data.to_dict("list"),
            "random": model.random,
            "reml": model.reml,
            "theta": theta,
        }

    script, jobs = Path(__file__).with_suffix(".R"), json.dumps([build_job(*pair) for pair in models])
    return json.loads(
        subprocess.run(["Rscript", script], input=jobs, text=True, stdout=-1, check=True).stdout
    )


def find_mixed_violations(fit: Results, r: dict) -> Iterator[Violation]:
    coef, se = np.array(r["table"], float)[:, :2].T
    actual = build_table(np.asarray(fit.fe_params), np.asarray(fit.bse_fe), stats.norm())
    is_minor = abs(r["optimum"] - fit.llf) <= MINOR_LIMIT and is_table_within_limits(
        actual, build_table(coef, np.array(r["se"], float), stats.norm())
    )
    if r["optimum"] - r["loglik"] > 1e-4:
        yield Violation("the optimiser stopped early", is_minor)
    if r["singular"] and not (abs(fit.bse_fe / se - 1) <= 0.1).all():
        yield Violation("a standard error on the boundary")
    if is_wrong("0.0001", fit.llf, r["loglik"], abs(r["loglik"])):
        yield Violation("the log-likelihood", is_minor)
    for value, expected, min_scale in zip(fit.fe_params, r["coef"], se, strict=True):
        if is_wrong("0.001", value, expected, max(abs(expected), min_scale)):
            yield Violation("a coefficient", is_minor)


def main(seed: int) -> int:
    counts, max_error = Counter[tuple[str, str, str]](), 0.0
    digits, has_workaround = Counter[bool](), Counter[bool]()

    def record_grade(family: str, name: str, result: Report, violations: list[Violation]) -> None:
        expected = derive_grade(violations)
        counts[family, expected, result.grade] += 1
        if result.grade != expected:
            print(f"{name}: {result.headline} Expected {expected}: {violations}")

    for name, make in generate_linear_fits(seed):
        result = check(make())
        record_grade("linear", name, result, list(find_linear_violations(make())))
        digits.update(find_wrong_digits(make(), result))
        has_workaround.update([] if result.passed else [result.mend is not None])
    models = []
    for model in generate_mixed_models(seed):
        try:
            models.append((model, model.fit()))
        except np.linalg.LinAlgError:
            print(f"{model.name}: statsmodels raises, so there is no fit to check")
    for (model, fit), r in zip(models, fit_in_r(models), strict=True):
        result = check(fit)
        record_grade("mixed", model.name, result, list(find_mixed_violations(fit, r)))
        actual_table, expected_table = result.table().to_numpy()[:, :4], np.array(r["table"], float)[:, :4]
        max_error = max(max_error, error := np.abs(actual_table / expected_table - 1).max())
        if not error < 1e-3:
            print(f"{model.name}: table() is {error:.1g} from lmerTest's")
        has_workaround.update([] if result.passed else [result.mend is not None])
    print("| Fits | Correct | Minor | Wrong | False passes | False positives |\n|---|---|---|---|---|---|")
    for family in ("linear", "mixed"):
        cells = [counts[family, grade, grade] for grade in GRADES]
        cells.append(sum(counts[family, worse, better] for better, worse in combinations(GRADES, 2)))
        cells.append(sum(counts[family, better, worse] for better, worse in combinations(GRADES, 2)))
        print(f"| {family} | {' | '.join(map(str, cells))} |")
    print(f"table() is within {max_error:.1g} of lmerTest's.")
    print(f"{has_workaround[True]} of {has_workaround.total()} failures have a workaround.")
    print(f"{digits[True]} of {digits.total()} numbers in the linear tables have a wrong digit.")
    return digits[True] + sum(
        number for (_, expected, actual), number in counts.items() if expected != actual
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sys.exit(bool(main(1000 * int(sys.argv[1]) if sys.argv[1:] else 0)))
