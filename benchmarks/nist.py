"""Correct digits on NIST's Statistical Reference Datasets for linear regression, as a Markdown table.

    python benchmarks/nist.py DIRECTORY

DIRECTORY holds NAME.csv for each set, with a header and the response first, and certified.json, which gives
for each NAME its "intercept" (true or false), "coefficients" and "standard_errors" (lists of decimal
strings), and its "degree" if its "model" is "polynomial".
"""

import argparse
import json
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from parity_tests.core.model import Array, Case
from parity_tests.core.suppression import suppress_warnings
from parity_tests.harness import subjects
from parity_tests.harness.comparison import oracle
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from reference_impl import algebra, inference, ols

CERTIFIED_DIGITS = 15
IDS = ("lm.coef", "lm.se")


def read_case(path: Path, metadata: dict[str, Any]) -> Case:
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    y, X = table[:, 0], table[:, 1:]
    if metadata["model"] == "polynomial":
        X = X ** np.arange(1, metadata["degree"] + 1)
    if metadata["intercept"]:
        X = np.column_stack([np.ones(len(y)), X])
    return Case(path.stem, X, y, tuple(f"b{j}" for j in range(X.shape[1])), metadata["intercept"])


def fit_by_explicit_inverse(case: Case) -> list[Array]:
    X, y = case.X, case.y
    b = ols.textbook_coefficients(X, y)
    s2 = ols.mean_square(ols.sum_of_squares(y - X @ b), len(y) - len(b))
    return [b, inference.standard_errors(s2 * algebra.inverse(X.T @ X))]


METHODS: dict[str, Callable[[Case], list[Array]]] = {
    "Oracle": lambda case: [oracle.compute_exact_value(CATALOGUE[id], make_reference(case)) for id in IDS],
    "lmparity, float64": lambda case: [make_reference(case).get_value(CATALOGUE[id]) for id in IDS],
    "Explicit inverse": fit_by_explicit_inverse,
    "statsmodels": lambda case: [subjects.load_subject("statsmodels")(case)[id]() for id in IDS],
}


def count_correct_digits(values: Array, certified: Sequence[str]) -> float:
    """Return the log relative error of the worst entry, or the log absolute error where `certified` is 0."""
    if not np.isfinite(values).all():
        return 0
    pairs = zip(map(Decimal, values.tolist()), map(Decimal, certified), strict=True)
    worst = max(abs(value - expected) / (abs(expected) or 1) for value, expected in pairs)
    return min(max(0, -float(worst.log10())), CERTIFIED_DIGITS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    try:
        certified = json.loads((directory / "certified.json").read_text())
        cases = [read_case(directory / f"{name}.csv", metadata) for name, metadata in certified.items()]
    except (OSError, ValueError, KeyError) as error:
        parser.error(f"cannot read the sets: {error}")

    print("Correct digits in the worst coefficient / the worst standard error\n")
    print("| Set |", " | ".join(METHODS), "|")
    print("|---" * (len(METHODS) + 1) + "|")
    for case in cases:
        expected_values = [certified[case.name][key] for key in ("coefficients", "standard_errors")]
        with suppress_warnings():
            scores = [
                map(count_correct_digits, method(case), expected_values, strict=True)
                for method in METHODS.values()
            ]
        print(f"| {case.name} |", " | ".join("{:.1f} / {:.1f}".format(*pair) for pair in scores), "|")


if __name__ == "__main__":
    main()
