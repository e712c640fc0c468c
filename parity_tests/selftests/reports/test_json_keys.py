"""The public keys of the JSON output and of snapshots. A key may be added, but never renamed or removed."""

import json
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from parity_tests import check, store
from parity_tests.core.model import Outcome, Verdict
from parity_tests.harness.cases import fixtures
from parity_tests.harness.snapshots import snapshot
from parity_tests.harness.subjects import load_subject
from parity_tests.reports import records
from parity_tests.selftests import subjects

VERDICTS = {"agrees", "differs", "known", "inconclusive", "unsupported", "error"}
COMMON_KEYS = {"format_version", "passed", "environment", "counts"}
RUN_KEYS = COMMON_KEYS | {
    *("subject", "precision", "outcomes", "cases", "undecided", "undecided_features"),
    *("features_not_exercised", "known_defects", "smallest_failures", "stopped"),
}
CHECK_KEYS = COMMON_KEYS | {
    *("subject", "precision", "outcomes", "columns", "rows", "rows_dropped", "model", "headline"),
    *("details", "causes", "remarks", "mend", "table", "matches", "notes", "reference"),
    *("grade", "warnings"),
}
DIFF_KEYS = COMMON_KEYS | {"compared", "changes", "subjects", "only_old", "only_new", "not_compared"}
OUTCOME_KEYS = {
    *("case", "quantity", "verdict", "diagnosis", "entry", "reference", "value", "gap", "allowance"),
    *("compared", "ruling", "digits", "defects", "mistakes", "call", "largest_gap", "known", "offered"),
}
FAILURE_KEYS = OUTCOME_KEYS | {"repeat", "quantities", "cases"}
KNOWN_DEFECT_KEYS = {"name", "outcomes", "unverified", "without_value", "largest_gap", "max_gap"}
STOPPED_KEYS = {"case", "cause", "repeat"}
TABLE_KEYS = {"estimate", "se", "df", "t", "pvalue", "lower", "upper"}
MATCH_KEYS = {"claim", "quantity", "entry", "value", "explanations", "nearest", "too_few_digits", "error"}
EXPLANATION_KEYS = {"kind", "ids", "text", "value", "entry", "to_the_digit", "used_by", "call"}
USED_BY_KEYS = {"program", "evidence", "source"}
CHANGE_KEYS = {
    *("case", "quantity", "kind", "entry", "old", "new", "reference", "old_digits", "new_digits", "note")
}
SNAPSHOT_KEYS = {"format", "format_version", "subject", "precision", "environment", "asked", "cases"}
SNAPSHOT_CASE_KEYS = {"hash", "failure", "values", "errors", "wrong"}


def take_snapshot(subject, *case_names):
    return snapshot.take_snapshot(load_subject(subject), [fixtures.load_fixture(name) for name in case_names])


def test_run_keys(lmparity):
    arguments = ("run", "--case", "zero-weights", "--only", "lm.nobs", "--json")
    known, failed = lmparity(*arguments).json, lmparity(*arguments, "--no-ledger").json

    assert known.keys() == failed.keys() == RUN_KEYS
    assert known["counts"].keys() == VERDICTS
    assert known["outcomes"][0].keys() == OUTCOME_KEYS
    assert known["known_defects"][0].keys() == KNOWN_DEFECT_KEYS
    assert failed["smallest_failures"][0].keys() == FAILURE_KEYS


def test_stopped_run_keys():
    record = json.loads(
        records.format_json(records.serialize_stopped_run("subject", "longley", "timeout", "lmparity run", 0))
    )

    assert record.keys() == RUN_KEYS
    assert record["stopped"].keys() == STOPPED_KEYS


def test_check_keys(lmparity):
    path = store.FIXTURES / "faults/zero-weights.csv"
    record = lmparity("check", path, "y ~ x", "--weights", "w", "--json").json

    assert record.keys() == CHECK_KEYS
    assert record["grade"] == "wrong"
    assert record["mend"].keys() == {"advice", "code"}
    assert record["table"].keys() == TABLE_KEYS
    assert record["outcomes"][0].keys() == OUTCOME_KEYS


def test_check_that_passes_lists_its_warnings(lmparity):
    path = store.FIXTURES / "mixed/sleepstudy.csv"
    result = check(path, "Reaction ~ Days + (0 + Days | Subject)")
    record = lmparity("check", path, "Reaction ~ Days + (0 + Days | Subject)", "--json").json

    assert (record["passed"], record["grade"]) == (True, result.grade)
    assert record["warnings"] == result.warnings != []


def test_match_keys(lmparity):
    path = store.FIXTURES / "claims/newey-west.csv"
    claims = ("--match", "se:x=0.0837145", "--match", "se:x=0.912345")
    matched, unmatched = lmparity("check", path, "y ~ x", "--maxlags", 4, *claims, "--json").json["matches"]

    assert matched.keys() == MATCH_KEYS
    assert matched["explanations"][0].keys() == unmatched["nearest"][0].keys() == EXPLANATION_KEYS
    assert matched["explanations"][0]["used_by"][0].keys() == USED_BY_KEYS


def test_snapshot_keys():
    record = take_snapshot(subjects.fit_coefficients, "longley")

    assert record.keys() == SNAPSHOT_KEYS
    assert record["asked"].keys() == {"cases", "quantities"}
    assert record["cases"]["longley"].keys() == SNAPSHOT_CASE_KEYS


def test_diff_keys(lmparity, tmp_path):
    old_path, new_path = tmp_path / "old.json", tmp_path / "new.json"
    snapshot.save_snapshot(take_snapshot(subjects.fit_coefficients, "longley"), old_path)
    snapshot.save_snapshot(take_snapshot(subjects.solve_normal_equations, "longley", "stackloss"), new_path)
    record = lmparity("diff", old_path, new_path, "--json").json

    assert record.keys() == DIFF_KEYS
    assert record["counts"].keys() == {"fix", "regression"}
    assert record["subjects"].keys() == record["environment"].keys() == {"old", "new"}
    assert record["changes"][0].keys() == CHANGE_KEYS
    assert record["only_new"] == [{"case": "stackloss", "quantity": None}]


@pytest.mark.parametrize(
    ("page", "keys"),
    [
        ("commands.md", RUN_KEYS | CHECK_KEYS | DIFF_KEYS | FAILURE_KEYS | KNOWN_DEFECT_KEYS | CHANGE_KEYS),
        ("match.md", MATCH_KEYS | EXPLANATION_KEYS),
        ("snapshots.md", SNAPSHOT_KEYS | SNAPSHOT_CASE_KEYS),
    ],
)
def test_every_key_is_documented(page, keys):
    text = (Path(__file__).parents[3] / "docs" / page).read_text()

    assert {key for key in keys if f"`{key}`" not in text} == set()


class Point(NamedTuple):
    x: float


@pytest.mark.parametrize("record", [Outcome("longley", "lm.coef", Verdict.AGREES), Point(1.0)])
def test_record_without_explicit_keys_is_rejected(record):
    with pytest.raises(TypeError, match="explicit keys"):
        records.format_json({"outcomes": [record]})


def test_case_hash_ignores_the_name_and_the_route():
    case = fixtures.load_fixture("longley")

    assert store.compute_case_hash(
        replace(case, name="other").with_invocation(route="pandas")
    ) == store.compute_case_hash(case)
