"""The default run detects an error in each covariance, and gives a subject only the types it declares."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from parity_tests import Verdict, compare
from parity_tests.core.model import Tag
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.cases import fixtures
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import find_tagged_ids
from parity_tests.harness.run.plan import load_case, plan_cases
from parity_tests.selftests.subjects import STATSMODELS, fit_by_qr, inject_error
from parity_tests.store import compute_case_hash

GROUPED = ["cluster", "cluster-crv3", "cluster-jk", "hac-panel", "hac-groupsum"]
VARIANTS = [
    *((cov_type, "correction", None) for cov_type in GROUPED),
    *((cov_type, "correction", "none") for cov_type in GROUPED),
    *((cov_type, "kernel", "uniform") for cov_type in ["HAC", "hac-panel", "hac-groupsum"]),
    ("HAC", "correction", "hac"),
    ("HAC", "maxlags", None),
    ("hac-panel", "correction", "cluster"),
    ("hac-groupsum", "correction", "hac"),
]


@cache
def load_default_cases():
    return [load_case(name) for name in plan_cases(STATSMODELS, only="lm.*")]


def is_caught(id, cov_type, field="correction", value=None, error=1e-9):
    if "jackknife" not in STATSMODELS.features and cov_type.startswith("cluster-"):
        pytest.skip("this release of statsmodels has no cluster jackknife")
    subject = inject_error(STATSMODELS, id, 1 + error)
    cases = [c for c in load_default_cases() if c.cov_type == cov_type and getattr(c, field) == value]
    return any(o.verdict is Verdict.DIFFERS for case in cases for o in compare(case, subject, id))


@pytest.mark.parametrize("id", ["lm.cov", "lm.cov_sandwich"])
@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_an_error_of_1e_9_in_a_covariance_is_caught(id, variant):
    assert is_caught(id, *variant)


@pytest.mark.parametrize("cov_type", GROUPED)
@pytest.mark.parametrize("df_correction", [True, False])
def test_a_small_error_in_a_p_value_is_caught(cov_type, df_correction):
    # The error bound of the known defect `jackknife-digits` can exceed 1e-9.
    error = 1e-8 if cov_type in ("cluster-crv3", "cluster-jk") else 1e-9

    assert is_caught("lm.pvalue", cov_type, "df_correction", df_correction, error)


@pytest.mark.parametrize("cov_type", ["HC0", "HC1", "HC2", "HC3"])
@pytest.mark.parametrize("id", ["lm.cov_sandwich", *(f"lm.anova{k}_robust_f" for k in (1, 2, 3))])
def test_an_error_of_1e_9_in_a_post_estimation_call_is_caught(id, cov_type):
    assert is_caught(id, cov_type)


def test_a_subject_that_declares_cluster_and_hac_is_given_only_their_defaults():
    cases = [load_case(name) for name in plan_cases(fit_by_qr, 120, include_fixed=False)]

    assert {case.cov_type for case in cases} == {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster", "HAC"}
    assert {(case.kernel, case.correction, case.df_correction) for case in cases} == {
        ("bartlett", None, True)
    }
    assert all(case.maxlags is not None for case in cases if case.cov_type == "HAC")


def test_each_setting_changes_the_hash_of_a_case():
    case = fixtures.load_fixture("panel-periods")
    changes = [
        {},
        {"kernel": "uniform"},
        {"correction": "hac"},
        {"df_correction": False},
        {"time": case.time * 2},
    ]

    assert len({compute_case_hash(replace(case, **change)) for change in changes}) == len(changes)


def test_quantities_tagged_covariance_are_those_that_change_with_it():
    with suppress_warnings():
        first, second = (
            make_reference(load_case(f"design=factors,cov={cov},columns=3")) for cov in ("HC0", "HC3")
        )
        both = [q for q in first.quantities.values() if first.applies(q) and second.applies(q)]
        changed = {
            q.id for q in both if not np.array_equal(first.get_value(q), second.get_value(q), equal_nan=True)
        }

    assert changed == find_tagged_ids(Tag.COVARIANCE) - {"lm.df"}  # which applies to CR2 alone
