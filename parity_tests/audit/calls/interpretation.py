"""Warnings on a test that is computed correctly, but probably does not answer the user's question."""

from collections.abc import Mapping

import numpy as np

from parity_tests.audit.calls.combinations import Combinations
from parity_tests.audit.calls.fits import CheckedFit
from parity_tests.core.model import Case
from reference_impl import inference
from reference_impl.mixed.small_sample import satterthwaite_f_test

MAX_PVALUE_RATIO = 10


def find_coding_warnings(case: Case) -> list[str]:
    """Warn if a type III table tests a term that lies within an interaction of a treatment-coded factor."""
    for interaction in case.terms:
        contained = [term for term in case.terms if term.variables and term.variables < interaction.variables]
        for term in contained:
            others = interaction.variables - term.variables
            if any(f"{name}[T." in case.names[j] for name in others for j in interaction.columns):
                return [
                    "A type III table with an interaction depends on the coding of the factors. Under "
                    f"treatment coding, it tests {term.name} only at the reference level of "
                    f"{', '.join(sorted(others))}. For main effects, code each factor as C(factor, Sum), "
                    "or use anova_lm(typ=2)."
                ]
    return []


def find_small_sample_warnings(fit: CheckedFit, tests: Mapping[str, Combinations]) -> list[str]:
    """Warn of each of MixedLM's `tests`, by name, that Satterthwaite's F test would not support."""
    if not fit.case.random:
        return []
    f, alpha, warnings = fit.reference.fit, fit.case.alpha, []
    for name, test in tests.items():
        pvalue = test.compute_joint_pvalue(f) if test.R.any() else np.nan
        if np.isnan(pvalue):
            continue
        _, df_num, df_den, _ = satterthwaite_f_test(f, test.R)  # its degrees of freedom do not depend on q
        wald = inference.wald(f.columns.select_kept(test.R), np.asarray(test.q), f.b, f.at.cov)
        F = inference.wald_f(wald, df_num)
        f_pvalue = inference.f_p(F, df_num, df_den)
        smaller, larger = np.sort([pvalue, f_pvalue])
        if smaller < alpha <= larger or larger > MAX_PVALUE_RATIO * smaller:
            warnings.append(
                f"For {name}, MixedLM's large-sample test gives p = {pvalue:.2g}, but Satterthwaite's gives "
                f"F({df_num}, {df_den:.3g}) = {F:.5g}, p = {f_pvalue:.3g}. Report the F test, which allows "
                "for the estimated variances."
            )
    return warnings
