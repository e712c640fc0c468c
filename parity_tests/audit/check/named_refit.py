"""MixedLM results for a table and a formula, with the formula's names and a `predict` that takes a table."""

import numpy as np
import pandas as pd
from statsmodels.regression.mixed_linear_model import MixedLM, MixedLMResults, MixedLMResultsWrapper, VCSpec

from parity_tests.core.model import Array, Case, RandomTerm
from parity_tests.harness.subjects.expressions import evaluate
from parity_tests.harness.subjects.statsmodels import mixed_fit
from parity_tests.inputs.formula import build_prediction_design


class FormulaResults(MixedLMResults):
    """Results whose design matrix was built by lmparity's formula parser, and not by patsy."""

    source_table: pd.DataFrame
    source_formula: str

    def predict(self, exog: pd.DataFrame | dict | Array | None = None, transform: bool = True) -> Array:
        """Predict from the fixed effects. With `transform`, `exog` holds the formula's variables."""
        if transform and isinstance(exog, pd.DataFrame | dict):
            exog = build_prediction_design(self.source_table, self.source_formula, pd.DataFrame(exog))
        return super().predict(exog, transform=False)


def refit_with_names(
    array_model: MixedLM, options: dict[str, object], case: Case, table: pd.DataFrame
) -> MixedLMResults:
    """Fit a copy of `array_model` that has the names of `case`, passing `options` to fit()."""
    terms = [case.random[index] for index in mixed_fit.get_term_order(case)]
    components = terms[1:] if array_model.k_re else terms
    component_names = [
        term.name if name == "Intercept" else f"{name} | {term.name}"
        for term in components
        for name in term.names
    ]
    model = MixedLM(
        pd.Series(case.y, name=str(case.formula).partition("~")[0].strip()),
        pd.DataFrame(np.array(case.X), columns=list(case.names)),
        array_model.groups,
        label_random_design(terms[0]) if array_model.k_re else None,
        VCSpec(component_names, array_model.exog_vc.colnames, array_model.exog_vc.mats),
    )
    fitted = evaluate(mixed_fit.specify_fit(model, case, **options))._results
    results = FormulaResults(model, fitted.params, fitted.normalized_cov_params)
    for name, value in vars(fitted).items():
        setattr(results, name, value)
    results.source_table, results.source_formula = table.copy(), str(case.formula)
    return MixedLMResultsWrapper(results)


def label_random_design(term: RandomTerm) -> pd.DataFrame:
    """Follow MixedLM's formula interface, which names a random intercept after its grouping factor."""
    return pd.DataFrame(term.Z, columns=[term.name if name == "Intercept" else name for name in term.names])
