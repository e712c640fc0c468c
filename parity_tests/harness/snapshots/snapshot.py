"""A subject's values on the fixture cases, as a file. docs/snapshots.md gives the format."""

import json
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from parity_tests import store
from parity_tests.core import output
from parity_tests.core.model import Array, Case, InputError, SubjectValues, suggest_name
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness.comparison.engine import Comparison
from parity_tests.harness.comparison.evaluation import CaseEvaluation
from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.comparison.guard import SubjectError, UnsupportedCaseError
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.comparison.tolerance import perturb_case
from parity_tests.harness.defects.matching import match_value
from parity_tests.harness.environment import describe_environment
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.harness.subjects.base import Subject

FORMAT, VERSION = "lmparity snapshot", 1
MAX_FILE_BYTES = 200_000_000
NON_FINITE_VALUES = {"nan": np.nan, "inf": np.inf, "-inf": -np.inf}


def take_snapshot(subject: Subject, cases: Iterable[Case]) -> dict[str, Any]:
    records, requested_names = {}, []
    with threadpool_limits(1), suppress_warnings():  # so that no value depends on the number of threads
        for case in cases:
            requested_names.append(case.name)
            if find_features(reference := make_reference(case)) <= subject.features:
                evaluation = CaseEvaluation(subject, case, reference)
                if not isinstance(evaluation.failure, UnsupportedCaseError):
                    records[case.name] = record_case(evaluation)
    if not any(record["values"] for record in records.values()):
        reason = next(
            (record["failure"] for record in records.values() if record["failure"]), "it offers no quantity"
        )
        raise InputError(f"the subject gave no value on any case: {reason}")
    header = {
        "format": FORMAT,
        "format_version": VERSION,
        "subject": subject.name,
        "precision": subject.precision,
    }
    return header | {
        "environment": describe_environment(subject),
        "asked": {"cases": requested_names, "quantities": list(CATALOGUE)},
        "cases": records,
    }


def record_case(evaluation: CaseEvaluation) -> dict[str, Any]:
    for id in evaluation.values:
        if id not in CATALOGUE and not str(id).startswith("_"):
            raise InputError(f"there is no quantity {id!r}; {suggest_name(id, CATALOGUE)}")
    values, errors, error_kinds = {}, {}, {}
    get_perturbed = cache(lambda: CaseEvaluation(evaluation.subject, perturb_case(evaluation.case, seed=0)))
    for quantity in evaluation.reference.quantities.values():
        if (
            not evaluation.failure
            and evaluation.offers(quantity.id)
            and evaluation.reference.applies(quantity)
        ):
            try:
                if quantity.id in evaluation.values:
                    values[quantity.id] = encode_value(evaluation.read_array(quantity.id))
                if (comparison := evaluation.compare(quantity)).has_mismatch:
                    error_kinds[quantity.id] = classify_error(evaluation, comparison, get_perturbed)
            except SubjectError as error:
                errors[quantity.id] = str(error)
                values.pop(quantity.id, None)
            except UnsupportedCaseError:
                values.pop(quantity.id, None)
    failure = str(evaluation.failure) if evaluation.failure else None
    return {
        "hash": store.compute_case_hash(evaluation.case),
        "failure": failure,
        "values": values,
        "errors": errors,
        "wrong": error_kinds,
    }


def classify_error(
    evaluation: CaseEvaluation, comparison: Comparison, get_perturbed: Callable[[], CaseEvaluation]
) -> str:
    """Return "noise" if the error depends on rounding, else "known" for a known defect, else "steady"."""
    if match := match_value(evaluation, comparison):
        return "noise" if any(defect.rounding for defect in match.defects) else "known"
    index = comparison.worst_index
    try:
        perturbed = get_perturbed().get_actual(comparison.quantity)[index]
    except SubjectError, UnsupportedCaseError:
        return "noise"
    actual, expected = comparison.actual[index], comparison.expected.value[index]
    return "noise" if abs(perturbed - actual) > abs(actual - expected) / 100 else "steady"


def encode_value(value: Array) -> Any:
    """Strict JSON has no NaN or infinity, so they are written as strings."""
    return np.where(np.isfinite(value), value.astype(object), value.astype(str)).tolist()


def decode_value(value: Any) -> Array:
    def decode_entry(entry: Any) -> Any:
        if isinstance(entry, list):
            return list(map(decode_entry, entry))
        return entry if type(entry) in (int, float) else NON_FINITE_VALUES[entry]

    return np.array(decode_entry(value), float)


def save_snapshot(snapshot: Mapping[str, Any], path: str) -> None:
    output.write_file(path, json.dumps(snapshot, allow_nan=False) + "\n", output.SNAPSHOT)


def load_snapshot(path: str) -> dict[str, Any]:
    """Return the snapshot with its values as arrays. Raises an InputError that names `path`."""
    try:
        if Path(path).stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path!r} is over the limit of {MAX_FILE_BYTES:,} bytes for a snapshot")
        snapshot = json.loads(Path(path).read_bytes())
        if not isinstance(snapshot, dict) or snapshot.get("format") != FORMAT:
            raise InputError(f"{path!r} is not an lmparity snapshot")
        if snapshot["format_version"] > VERSION:
            raise InputError(
                f"{path!r} has the newer format {snapshot['format_version']}; upgrade lmparity to read it"
            )
        if snapshot["format_version"] != VERSION or not 0 <= snapshot["precision"] < 1e-3:
            raise ValueError("impossible format version or precision")
        snapshot["subject"], snapshot["environment"] = str(snapshot["subject"]), dict(snapshot["environment"])
        if "asked" in snapshot:
            snapshot["asked"] = {key: set(snapshot["asked"][key]) for key in ("cases", "quantities")}
        for record in snapshot["cases"].values():
            record["values"] = {id: decode_value(value) for id, value in record["values"].items()}
            record |= {
                "hash": str(record["hash"]),
                "errors": dict(record["errors"]),
                "wrong": dict(record["wrong"]),
                "failure": record["failure"],
            }
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path!r}: {error.strerror}") from error
    except (ValueError, TypeError, KeyError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(f"{path!r} is damaged: {type(error).__name__}: {error}") from error
    return snapshot


def make_replay_subject(snapshot: Mapping[str, Any]) -> Subject:
    """Return a subject that gives the recorded values, and raises where the original did."""

    def raise_error(message: str) -> Any:
        raise SubjectError(message)

    def read_values(case: Case) -> SubjectValues:
        record = snapshot["cases"][case.name]
        errors = {
            id: lambda message=message: raise_error(message) for id, message in record["errors"].items()
        }
        return raise_error(record["failure"]) if record["failure"] else record["values"] | errors

    return Subject(read_values, precision=snapshot["precision"])
