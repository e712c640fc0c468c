"""Reads the case from a statsmodels results object."""

from typing import TYPE_CHECKING, Any

import numpy as np

from parity_tests.audit.check.results import exclusions
from parity_tests.audit.check.results.case_builder import CaseBuilder
from parity_tests.audit.check.results.covariance import read_covariance
from parity_tests.audit.check.results.model import require_supported_kind, require_unchanged_whitening
from parity_tests.audit.check.results.random import read_random_terms
from parity_tests.core.formula_spec import get_formula_spec
from parity_tests.core.model import Array, Case, InputError, Invocation, Scope, Term
from reference_impl import LinearFit, series

if TYPE_CHECKING:
    from statsmodels.base.model import Model, Results

CASE_NAME = "results"


def extract_case(results: Any) -> tuple[Case, tuple[str, ...]]:
    """Return the case, and notes on what was assumed in reading the fit and what is excluded."""
    kind = require_supported_kind(results)
    model = results.model
    X, y = (A if A.dtype.kind in "iuf" else A.astype(float) for A in (model.exog, model.endog))
    builder = CaseBuilder()
    if kind == "MixedLM":
        read_random_terms(results, builder)
    else:
        require_unchanged_whitening(results, kind)
        _read_error_structure(results, kind, builder)
        read_covariance(results, builder)
        X, y = _read_fitted_rows(model, kind, X, y, builder)
        _read_hasconst(model, X, builder)
        _read_degrees_of_freedom(results, builder)
    constant = bool(((np.ptp(X, axis=0) == 0) & (X[0] != 0)).any())
    if kind != "MixedLM" and not results.df_resid:
        builder.exclude_quantities(
            (*exclusions.TERM_TESTS, *exclusions.ANOVA, "lm.cov_sandwich"),
            "The fit is saturated: it passes through every row, so no standard error or test is defined.",
        )
    names = tuple(map(str, model.exog_names[: X.shape[1]]))
    builder.fields |= {
        "invocation": Invocation(CASE_NAME, "qr" if hasattr(model, "effects") else None),
        "scope": Scope(tuple(sorted(builder.excluded_ids)), builder.fixed_ratios),
    }
    return Case(CASE_NAME, X, y, names, constant, _read_terms(model), **builder.fields), tuple(builder.notes)


def _read_hasconst(model: Model, X: Array, builder: CaseBuilder) -> None:
    """Exclude the quantities that depend on `hasconst` if it contradicts the columns of `X`."""
    if "hasconst" not in model._init_keys or not np.isfinite(X).all():
        return
    if LinearFit(X.astype(float), np.zeros(len(X))).spans_constant == bool(model.k_constant):
        return
    centre, constant = ("the mean", "no constant") if model.k_constant else ("zero", "a constant")
    builder.exclude_quantities(
        exclusions.DEPENDS_ON_CONSTANT,
        f"With hasconst={bool(model.k_constant)}, R² and the overall F are taken about {centre}, although "
        f"the model has {constant}. They were not checked.",
    )


def get_custom_df_resid(results: Results) -> float | None:
    """Return `df_resid` of a linear fit if the user set it, on the model or on the results."""
    row_count = len(results.model.wexog)
    return None if is_design_rank(results.model, row_count - results.df_resid) else float(results.df_resid)


def is_design_rank(model: Model, rank: float) -> bool:
    """statsmodels takes the rank of `wexog` in fit(), or that of `exog` if a df is read before the fit."""
    return bool(rank == model.rank or rank == np.linalg.matrix_rank(model.exog))


def _read_degrees_of_freedom(results: Results, builder: CaseBuilder) -> None:
    if (df_resid := get_custom_df_resid(results)) is not None:
        if not df_resid > 0:
            raise InputError(f"lmparity does not cover df_resid={df_resid:g}; it must be positive")
        builder.exclude_quantities(
            (*exclusions.INFLUENCE, *exclusions.ANOVA, "lm.ms_total", "lm.cov_sandwich"),
            f"df_resid was set to {df_resid:g}, and the fit was checked with that value. The value itself, "
            "influence and ANOVA tables were not checked.",
        )
    if not is_design_rank(results.model, results.df_model + results.model.k_constant):
        builder.exclude_quantities(
            (*exclusions.MODEL_TEST, *exclusions.INFORMATION_CRITERIA),
            f"df_model was set to {results.df_model:g}. The overall F, AIC and BIC were not checked.",
        )


def _read_fitted_rows(model: Any, kind: str, X: Array, y: Array, builder: CaseBuilder) -> tuple[Array, Array]:
    """Return X and y of the least-squares problem that `model` represents."""
    if kind == "GLSAR":
        rho = np.ravel(model.rho)
        builder.exclude_quantities(
            (*exclusions.DEPENDS_ON_ROWS, *exclusions.ANOVA, "lm.vif", "lm.cov_sandwich"),
            f"GLSAR was checked at its final rho ({', '.join(f'{r:.4g}' for r in rho)}), as least squares on "
            "the filtered rows. Rho itself, predictions, influence, tests of the residuals and ANOVA tables "
            "were not checked.",
        )
        return series.ar_filter(X.astype(float), rho), series.ar_filter(y.astype(float), rho)
    if np.any(getattr(model, "offset", 0)):
        builder.exclude_quantities(
            exclusions.DEPENDS_ON_ROWS,
            "The model has an offset, which OLS.fit() ignores: subtract it from y. It was checked as a fit "
            "to y less the offset, without predictions, influence and tests of the residuals.",
        )
        return X, y - np.asarray(model.offset, float)
    return X, y


def _read_terms(model: Any) -> tuple[Term, ...]:
    spec = get_formula_spec(model.data)
    column_indices = range(model.exog.shape[1])
    slices = spec.term_slices.items() if spec else []
    variables = {
        term: [getattr(f, "code", str(f)) for f in term.factors if str(f) != "1"] for term, _ in slices
    }
    return tuple(
        Term(
            ":".join(variables[term]) or "Intercept",
            tuple(column_indices[columns]),
            frozenset(variables[term]),
        )
        for term, columns in slices
    )


def _read_error_structure(results: Any, kind: str, builder: CaseBuilder) -> None:
    model = results.model
    builder.fields["use_t"] = bool(results.use_t)
    key = {"WLS": "weights", "GLS": "sigma"}.get(kind)
    if key and getattr(model, key) is not None:
        errors = builder.fields[key] = np.asarray(getattr(model, key), float)
        if errors.ndim == 1 and (errors < 0).any():
            raise InputError(f"the model's {key} has a negative entry")
