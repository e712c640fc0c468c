"""Fitting MixedLM. It takes one term as `exog_re`, and every other as a variance component within its groups."""

from collections.abc import Sequence
from dataclasses import replace
from keyword import iskeyword
from typing import Any

import numpy as np
import statsmodels.formula.api as smf
from scipy.sparse import csr_matrix
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMParams, VCSpec

from parity_tests.core.model import Array, Case, RandomTerm
from parity_tests.harness.subjects.expressions import Call, evaluate
from parity_tests.harness.subjects.statsmodels.inputs import (
    StatsmodelsLimitError,
    get_column,
    get_response_and_design,
    get_table,
    omit_defaults,
)

# Beyond these, a default fit takes many minutes.
MAX_GROUPS = 300_000
MAX_COST = 5e10  # rows × (random effects in a group)²


def get_term_order(case: Case) -> list[int]:
    """Return the indices of `case.random` in MixedLM's order: the term on the outermost groups first."""
    if case.invocation.route == "results":
        return list(range(len(case.random)))
    return sorted(
        range(len(case.random)), key=lambda t: (case.random[t].groups.max(), -case.random[t].Z.shape[1])
    )


def specify_formula_model(case: Case, formula: str, data: object, **options: object) -> Call:
    """Return the expression for `smf.mixedlm` on `data`, with the fixed part `formula` and `case.random`."""
    top, components = _split_terms(case.with_invocation(route="formula"))
    columns = evaluate(data).columns

    def quote_column(name: str) -> str:
        """patsy evaluates a formula as Python, so `name` must be an identifier or a string literal."""
        if name not in columns:
            raise StatsmodelsLimitError(f"smf.mixedlm needs a column for {name!r} in a random term")
        return name if name.isidentifier() and not iskeyword(name) else f"Q({name!r})"

    def format_slopes(term: RandomTerm) -> list[str]:
        return [quote_column(name) for name in term.names if name != "Intercept"]

    def format_component(term: RandomTerm) -> str:
        names = [term.name] if term.name in columns else term.name.split(":")
        factors = [f"C({quote_column(name)})" for name in names if top is None or name != top.name]
        interaction = ":".join(factors + format_slopes(term))
        return f"0 + {interaction}" if interaction else "1"

    if top and top.name not in columns:
        raise StatsmodelsLimitError(f"smf.mixedlm needs a column for the groups {top.name!r}")
    arguments: dict[str, object] = {
        "groups": top.name if top else Call(lambda data: np.ones(len(data)), data)
    }
    if top and not _is_random_intercept(top, components):
        arguments["re_formula"] = " + ".join(["1" if "Intercept" in top.names else "0", *format_slopes(top)])
    if components:
        arguments["vc_formula"] = {f"vc{j}": format_component(term) for j, term in enumerate(components)}
    return Call(
        lambda formula, data, options: smf.mixedlm(formula, data, **options),
        formula,
        data,
        arguments | options,
    )


def specify_fit(model: object, case: Case, **options: object) -> Call:
    """Return the expression that fits `model` by the likelihood of `case`, with the optimiser's `options`."""
    options = omit_defaults(case, reml=(case.reml, True)) | options
    return Call(lambda model, options: model.fit(**options), model, options)


def fit_model(case: Case) -> Any:
    model = build_model(case)
    _instrument_score(model)
    options = {"method": case.invocation.method} if case.invocation.method else {}
    last_ratios = _record_ratios(model)
    try:
        return evaluate(specify_fit(model, case, **options))
    except np.linalg.LinAlgError as error:
        vars(error)["last_ratios"] = last_ratios  # evidence for known defects, as there is no fit to read
        raise


def build_model(case: Case) -> Any:
    top, components = _split_terms(case)
    group_count = top.groups.max() + 1 if top else 1
    effects_per_group = sum((term.groups.max() + 1) * term.Z.shape[1] for term in case.random) / group_count
    if group_count > MAX_GROUPS or len(case.y) * effects_per_group**2 > MAX_COST:
        raise StatsmodelsLimitError(
            f"MixedLM takes many minutes beyond {MAX_GROUPS:,} groups, or where rows × (random effects in a "
            f"group)² is over {MAX_COST:.0e}; use the table, or fit it yourself and call check(results)"
        )
    options = {"missing": "drop"} if case.has_incomplete_rows else {}
    if case.invocation.route == "formula":
        slopes = [name for name in case.names if name != "Intercept"]
        formula = "y ~ " + " + ".join(["1" if "Intercept" in case.names else "0", *slopes])
        return evaluate(specify_formula_model(case, formula, get_table(case), **options))
    if top and _is_random_intercept(top, components):
        return MixedLM(*get_response_and_design(case), get_column(case, top.name, top.labelled), **options)
    y, X = get_response_and_design(
        replace(case, table=get_table(case).dropna()) if case.has_incomplete_rows else case
    )
    groups = top.labelled if top else np.zeros(len(case.y), int)
    return MixedLM(
        y, X, groups, top.Z if top else None, _build_components(groups, components, case.invocation.route)
    )


def _split_terms(case: Case) -> tuple[RandomTerm | None, list[RandomTerm]]:
    """Return the term for `exog_re`, which is None if terms are crossed, and the variance components."""
    terms = [case.random[t] for t in get_term_order(case)]
    top, components = (None, terms) if case.outermost is None else (terms[0], terms[1:])
    if any(term.Z.shape[1] > 1 for term in components):
        raise StatsmodelsLimitError(
            "MixedLM allows correlated effects only in one term, on the outermost groups"
        )
    return top, components


def _is_random_intercept(top: RandomTerm, components: Sequence[RandomTerm]) -> bool:
    """Whether the model is one random intercept, which needs no argument but the groups."""
    return not components and top.Z.shape[1] == 1 and bool((top.Z == 1).all())


def _build_components(groups: Array, terms: Sequence[RandomTerm], route: str) -> VCSpec | None:
    if not terms:
        return None
    codes = np.unique(groups, return_inverse=True)[1]
    group_rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    levels = [[np.unique(term.groups[rows]) for rows in group_rows] for term in terms]
    matrices = [
        [
            (term.groups[rows, None] == group_levels) * term.Z[rows]
            for rows, group_levels in zip(group_rows, term_levels, strict=True)
        ]
        for term, term_levels in zip(terms, levels, strict=True)
    ]
    if route == "sparse":
        matrices = [[csr_matrix(M) for M in term_matrices] for term_matrices in matrices]
    return VCSpec([f"vc{j}" for j in range(len(terms))], levels, matrices)


def _instrument_score(model: Any) -> None:
    """Set `model.crossed_zero` if the optimiser evaluates the gradient at a negative diagonal entry of L."""
    i, j = np.tril_indices(model.k_re)
    diagonal_indices = np.append(np.flatnonzero(i == j)[j], len(i) + np.arange(model.k_vc)).astype(int)
    score = model.score

    def instrumented_score(packed: Any, *args: Any, **options: Any) -> Array:
        if isinstance(packed, np.ndarray):
            model.crossed_zero |= bool((packed[diagonal_indices] < 0).any())
        return score(packed, *args, **options)

    model.crossed_zero, model.score = False, instrumented_score


def _record_ratios(model: Any) -> list[Array]:
    """Return a list that is updated with each term's G/σ² at every point that the optimiser evaluates."""
    last_ratios: list[Array] = []
    solve = model.get_fe_params

    def recording_solve(cov_re: Array, vcomp: Array, *args: Any, **options: Any) -> object:
        last_ratios[:] = [cov_re, np.diag(vcomp)]
        return solve(cov_re, vcomp, *args, **options)

    model.get_fe_params = recording_solve
    return last_ratios


def build_parameters(
    model: Any, case: Case, ratios: Sequence[Array], coef: Array | None = None
) -> MixedLMParams:
    ordered = [ratios[t] for t in get_term_order(case)]
    cov_re = ordered.pop(0) if model.k_re else np.zeros((0, 0))
    fixed = np.zeros(model.k_fe) if coef is None else coef
    return evaluate(specify_parameters(fixed, cov_re, vcomp=np.ravel(ordered)))


def specify_parameters(coef: object, cov_re: object, **options: object) -> Call:
    return Call(
        lambda coef, cov_re, options: MixedLMParams.from_components(coef, cov_re, **options),
        coef,
        cov_re,
        options,
    )
