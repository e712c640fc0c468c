"""The fixture directory, conversion to JSON types, and the hash that identifies a case in a snapshot."""

import hashlib
import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from parity_tests.core.model import ARRAY_FIELDS, Case, Invocation, RandomTerm, Term

type JsonValue = bool | int | float | str | list[JsonValue] | dict[str, JsonValue] | None

_INSTALLED = Path(__file__).parent / "_fixtures"
FIXTURES = _INSTALLED if _INSTALLED.is_dir() else Path(__file__).parents[1] / "fixtures"


def convert_to_json_types(value: object) -> JsonValue:
    """Return `value` in the types of strict JSON, with None for NaN and infinity.

    A dataclass or named tuple raises TypeError: its field names and their order must not become public.
    """
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: convert_to_json_types(item) for key, item in value.items()}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [convert_to_json_types(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    raise TypeError(f"{type(value).__name__} has no JSON form; convert it to a dict with explicit keys")


def parse_case(record: Mapping[str, Any]) -> Case:
    arguments: dict[str, Any] = {
        key: np.array(value) if key in ARRAY_FIELDS else value for key, value in record.items()
    }
    dtype = arguments.pop("dtype")
    arguments |= {
        "X": arguments["X"].astype(dtype),
        "y": arguments["y"].astype(dtype),
        "names": tuple(record["names"]),
        "terms": tuple(
            Term(t["name"], tuple(t["columns"]), frozenset(t["variables"])) for t in record["terms"]
        ),
        "random": tuple(
            RandomTerm(t["name"], np.array(t["groups"]), np.array(t["Z"]), tuple(t["names"]))
            for t in record["random"]
        ),
    }
    variables = {name: np.array(column) for name, column in arguments.pop("frame", {}).items()}
    arguments["invocation"] = Invocation(
        arguments.pop("route"), arguments.pop("method", None), variables or None
    )
    if "trial_factors" in record:
        arguments["trial_factors"] = tuple(map(np.array, record["trial_factors"]))
    return Case(**arguments)


def compute_case_hash(case: Case) -> str:
    """Return the SHA-256 hash of the data and options that determine the values of `case`.

    Released snapshots store this hash, so the order of `parts` is part of the snapshot format. Add a new
    field to `optional_parts`, which enter the hash only where they differ from their default.
    """
    parts: list[object] = [
        *(case.X, case.y, case.weights, case.sigma, case.clusters),
        *(case.R, case.q, case.X_new, case.mean_weights, case.trial_coef),
        *(case.cov_type, case.maxlags, case.scale, case.use_t, case.alpha, case.reml),
        *(case.trial_scale, case.trial_factors),
        *((term.groups, term.Z) for term in case.random),
    ]
    optional_parts: list[tuple[str, object, JsonValue]] = [
        ("time", case.time, None),
        ("kernel", case.kernel, "bartlett"),
        ("correction", case.correction, None),
        ("df_correction", case.df_correction, True),
    ]
    parts += [
        (key, value) for key, value, default in optional_parts if convert_to_json_types(value) != default
    ]
    return hashlib.sha256(json.dumps(convert_to_json_types(parts)).encode()).hexdigest()
