"""The code that `explain` shows is the code that computes the expected value."""

import sys

import numpy as np
import pytest

from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison.overrides import apply_overrides
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.run.plan import load_case
from parity_tests.reports import entries
from parity_tests.reports.explain import explain_quantity
from reference_impl import LinearFit, MixedFit


def distort_value(value):
    if isinstance(value, tuple):  # a test's statistics and p-values
        return type(value)(*map(distort_value, value))
    return value * 2 + 1


@pytest.mark.parametrize("id", CATALOGUE)
def test_mutating_the_displayed_function_changes_the_value(id, monkeypatch):
    with suppress_warnings():
        entry = entries.build_entry(id)
        original = entry.formula
        monkeypatch.setattr(
            sys.modules[original.__module__], original.__name__, lambda *args: distort_value(original(*args))
        )
        mutated_value = make_reference(entry.reference.case).get_value(entry.quantity)

    assert not np.allclose(mutated_value, entry.value, rtol=1e-3, atol=0, equal_nan=True)


def test_entry_names_the_mixed_model_implementation():
    large = make_reference(load_case("structure=intercept,groups=300"))

    assert "reference_impl/mixed/dense.py" in " ".join(explain_quantity("lmm.se"))
    assert "mixed/fast" in entries.Entry(CATALOGUE["lmm.se"], large, large.fit.se, []).route


def test_override_must_name_a_property_of_the_same_fit_class():
    fit = make_reference(fixtures.load_fixture("worked-example")).fit

    assert apply_overrides(fit, {LinearFit.mse: lambda f: 4.0}).sigma == 2
    for name in ("mse", LinearFit.weights, LinearFit.whiten, LinearFit.hat, MixedFit.sigma2):
        with pytest.raises(TypeError, match=r"not a cached property|not declared"):
            apply_overrides(fit, {name: lambda f: 4.0})
