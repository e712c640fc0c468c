import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from parity_tests import store
from parity_tests.harness.cases import fixtures
from parity_tests.harness.snapshots import snapshot
from parity_tests.harness.snapshots.diff import diff_snapshots
from parity_tests.harness.subjects import load_subject
from parity_tests.selftests import subjects
from parity_tests.selftests.subjects import STATSMODELS, inject_error

RELEASED = store.FIXTURES / "snapshot-v1.json"  # of statsmodels 0.14.6, most values cut; never regenerate it
CASE_NAMES = ("worked-example", "zero-weights", "large-regressor", "longley", "u40", "worked-grouped-mixed")


@pytest.fixture
def save_snapshot(tmp_path):
    def save(subject=STATSMODELS, names=CASE_NAMES, edit=lambda record: None):
        record = json.loads(take_snapshot_json(subject, names))
        edit(record)
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.json"
        snapshot.save_snapshot(record, path)
        return str(path)

    return save


@cache
def take_snapshot_json(subject, names):
    return json.dumps(
        snapshot.take_snapshot(load_subject(subject), [fixtures.load_all_fixtures()[name] for name in names])
    )


def find_changes(old, new):
    return {(change.case, change.quantity, change.kind) for change in diff_snapshots(old, new).changes}


def test_two_snapshots_of_one_version_are_identical(lmparity, tmp_path):
    for name in "ab":
        assert lmparity("snapshot", tmp_path / name, "--subject", "sklearn").status == 0

    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    assert lmparity("diff", tmp_path / "a", tmp_path / "b").out.startswith("No change in")


def test_regression_is_a_fix_in_the_reverse_diff(save_snapshot, lmparity):
    good, bad = (
        save_snapshot(),
        save_snapshot(inject_error(STATSMODELS, "lm.r2", 1 + 1e-8, lambda case: case.name == CASE_NAMES[0])),
    )

    assert find_changes(good, bad) == {(CASE_NAMES[0], "lm.r2", "regression")}
    assert find_changes(bad, good) == {(CASE_NAMES[0], "lm.r2", "fix")}
    assert lmparity("diff", bad, good, "--json").status == 1


def test_rounding_noise_is_no_change(save_snapshot):
    def fit_reversed_rows(case):
        return subjects.fit_by_qr(replace(case, X=case.X[::-1], y=case.y[::-1]))["lm.coef"]

    old, new = (
        save_snapshot(subjects.fit_coefficients),
        save_snapshot(lambda case: {"lm.coef": fit_reversed_rows(case)}),
    )

    assert json.load(open(old))["cases"] != json.load(open(new))["cases"]  # noqa: SIM115
    assert find_changes(old, new) == set()


def test_changed_wrong_value_is_reported_unless_it_depends_on_rounding(save_snapshot):
    def edit(record):
        for name in ("zero-weights", "large-regressor"):
            record["cases"][name]["values"]["lm.se"][1] *= 0.9

    assert find_changes(save_snapshot(), save_snapshot(edit=edit)) == {
        ("zero-weights", "lm.se", "regression")
    }


def test_noise_is_recognised_without_a_known_defect():
    noisy = json.loads(take_snapshot_json(subjects.solve_normal_equations, ("longley",)))["cases"]["longley"][
        "wrong"
    ]
    steady = json.loads(take_snapshot_json(subjects.divide_by_n, ("longley",)))["cases"]["longley"]["wrong"]

    assert (noisy, steady) == ({"lm.coef": "noise"}, {"lm.sigma2": "steady"})


def test_new_exception_is_a_regression(save_snapshot):
    broken = save_snapshot(lambda case: 1 / 0 if case.name == "longley" else subjects.fit_coefficients(case))

    assert find_changes(save_snapshot(subjects.fit_coefficients), broken) == {
        ("longley", "lm.coef", "regression")
    }


def test_a_worse_optimum_is_a_regression_and_optimiser_noise_is_not(save_snapshot):
    def by(method):
        return save_snapshot(
            replace(STATSMODELS, read=lambda case: STATSMODELS(case.with_invocation(method=method))), ("u40",)
        )

    assert find_changes(by(None), by("powell")) == set()
    assert find_changes(by(None), save_snapshot(inject_error(STATSMODELS, "lmm.G", 0.5), ("u40",))) >= {
        ("u40", "lmm.optimum", "regression")
    }


def test_value_requested_by_one_snapshot_is_listed_and_is_no_change(save_snapshot, lmparity):
    def edit(record):
        del record["cases"][CASE_NAMES[0]]["values"]["lm.r2"]
        record["asked"]["quantities"].remove("lm.r2")
        record["cases"]["u40"]["hash"] = "0"

    result = lmparity(
        "diff", save_snapshot(), save_snapshot(names=CASE_NAMES[:3] + CASE_NAMES[4:], edit=edit), "--json"
    )

    assert result.status == 0
    assert result.json["only_old"] == [
        {"case": "longley", "quantity": None},
        {"case": CASE_NAMES[0], "quantity": "lm.r2"},
    ]
    assert result.json["not_compared"] == [{"case": "u40", "quantity": None}]


def make_longley_subject(value):
    """Return a subject that is correct, except that it returns `value(case)` on Longley's data."""
    return lambda case: (
        {"lm.df_resid": len(case.y) - len(case.names)}
        | (value(case) if case.name == "longley" else subjects.fit_coefficients(case))
    )


def raise_unsupported(case):
    raise NotImplementedError


STATES = {
    "correct": make_longley_subject(subjects.fit_coefficients),
    "wrong": make_longley_subject(lambda case: {"lm.coef": 1.5 * subjects.fit_coefficients(case)["lm.coef"]}),
    "nan": make_longley_subject(lambda case: {"lm.coef": np.full(7, np.nan)}),
    "raises": make_longley_subject(lambda case: {"lm.coef": lambda: 1 / 0}),
    "omitted": make_longley_subject(lambda case: {}),
    "unsupported": make_longley_subject(raise_unsupported),
}


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        *[("correct", new, "regression") for new in STATES if new != "correct"],
        *[("wrong", new, "regression") for new in ("nan", "raises", "omitted", "unsupported")],
        *[(old, "correct", "fix") for old in ("wrong", "nan", "raises")],
        ("raises", "wrong", "regression"),
        ("nan", "wrong", "regression"),
        ("raises", "nan", None),
        ("nan", "raises", None),
        ("omitted", "correct", None),
    ],
)
def test_only_a_correct_value_is_a_fix(save_snapshot, old, new, kind):
    kinds = [
        kind
        for _, id, kind in find_changes(save_snapshot(STATES[old]), save_snapshot(STATES[new]))
        if id == "lm.coef"
    ]

    assert kinds == ([kind] if kind else [])


def test_allow_fixes_fails_only_on_regressions(save_snapshot, lmparity):
    good, bad = save_snapshot(STATES["correct"]), save_snapshot(STATES["wrong"])

    assert lmparity("diff", bad, good, "--allow-fixes").status == 0
    assert lmparity("diff", good, bad, "--allow-fixes").status == 1


def test_report_groups_changes_with_lost_digits_and_notes_different_subjects(save_snapshot, lmparity):
    good = save_snapshot(subjects.fit_coefficients)
    bad = save_snapshot(
        inject_error(load_subject(subjects.fit_coefficients), "lm.coef", 1 + 1e-7),
        edit=lambda r: r.update(subject="other"),
    )
    out = lmparity("diff", good, bad).out
    (row,) = [line.split() for line in out.splitlines() if line.startswith("regression")]

    assert "different subjects" in out
    assert row[-5:-3] == ["->", "7.0"] and row[-3] != row[-2]


@pytest.mark.parametrize(
    ("edit", "expected_text"),
    [
        (lambda record: record.update(format_version=2), "newer format"),
        (lambda record: record.update(format="other"), "not an lmparity snapshot"),
        (lambda record: record.update(cases={}), "nothing in common"),
        (lambda record: record.pop("cases"), "damaged"),
        (lambda record: record["cases"]["u40"].pop("hash"), "damaged"),
        (lambda record: record["cases"]["u40"]["values"].update({"lmm.coef": "__import__('os')"}), "damaged"),
    ],
)
def test_invalid_file_is_rejected_by_name(save_snapshot, lmparity, edit, expected_text):
    path = save_snapshot(edit=edit)
    result = lmparity("diff", save_snapshot(), path)

    assert result.status == 2
    assert path in result.err and expected_text in result.err


def test_values_round_trip_exactly():
    value = np.array([[0.1 + 0.2, np.nan], [-np.inf, 5e-324]])

    assert (
        snapshot.decode_value(json.loads(json.dumps(snapshot.encode_value(value), allow_nan=False))).tobytes()
        == value.tobytes()
    )


def test_released_snapshot_loads_with_unchanged_case_hashes():
    hashes = {name: record["hash"] for name, record in snapshot.load_snapshot(RELEASED)["cases"].items()}

    assert hashes == {name: store.compute_case_hash(fixtures.load_all_fixtures()[name]) for name in hashes}
    assert diff_snapshots(RELEASED, RELEASED).not_compared == diff_snapshots(RELEASED, RELEASED).changes == []


def test_the_fixes_of_statsmodels_0_15_are_reported_as_fixes(save_snapshot):
    from importlib.metadata import version

    fixes = {
        ("fixed-scale-pearson", "lm.resid_pearson"),
        ("wald-terms-df", "lm.terms_df"),
        ("huge-units", "lm.vif"),
    }
    changes = find_changes(RELEASED, save_snapshot(names=tuple(sorted(name for name, _ in fixes))))

    if version("statsmodels").startswith("0.14"):
        assert changes == set()
    else:
        assert {(*fix, "fix") for fix in fixes} <= changes
