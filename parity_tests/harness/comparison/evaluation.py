"""A subject's values on one case, beside the reference."""

from collections.abc import Mapping
from copy import copy
from typing import Any

import numpy as np

from parity_tests.core.model import Array, Case, Quantity, SubjectValues, Tag
from parity_tests.harness.comparison.engine import Comparison, clip_to_margin, compare_value
from parity_tests.harness.comparison.guard import (
    SubjectError,
    UnsupportedCaseError,
    call_subject,
    convert_to_floats,
    parse_printed,
)
from parity_tests.harness.comparison.reference import Reference, fix_ratios, make_reference
from parity_tests.harness.comparison.tolerance import SINGLE_PRECISION, RoundingPolicy
from parity_tests.harness.quantities import OPTIMUM, find_tagged_ids
from parity_tests.harness.subjects.base import ACCESSORS_KEY, Subject
from reference_impl.mixed.fast import structured

ESTIMATE_IDS = ("lmm.G", "lmm.sigma2")  # a mixed model's formulas are evaluated at these estimates
PER_TERM_IDS = find_tagged_ids(Tag.PER_TERM)


class CaseEvaluation:
    """Calls `subject` on `case`. Use it with warnings suppressed."""

    def __init__(self, subject: Subject, case: Case, reference: Reference | None = None) -> None:
        self.subject, self.case = subject, case
        self.reference = reference or make_reference(case)  # of a mixed model: at the subject's estimates
        self.failure: SubjectError | UnsupportedCaseError | None = None  # why the subject gave no fit
        self.values: SubjectValues = {}  # as the subject returned them
        self.accessor = ""  # the name of the subject's alternative call that is being read, if any
        self.margins: dict[str, Array] = {}  # of printed values: half a unit in the last decimal place
        self._arrays: dict[str, Array] = {}
        self._by_accessor: dict[str, CaseEvaluation] = {}
        try:
            returned = call_subject(lambda: subject(case.copy()), subject.unsupported_error)
            if not isinstance(returned, Mapping):
                raise SubjectError(f"returned {type(returned).__name__}, not a dict of values by id")
            self.values = call_subject(lambda: dict(returned), subject.unsupported_error)
            if case.random and self.has_estimates:
                self.reference = fix_ratios(self.reference, self._read_ratios())
        except (SubjectError, UnsupportedCaseError) as failure:
            self.failure = failure

    @property
    def fit(self) -> Any:
        """The reference's LinearFit or MixedFit."""
        return self.reference.fit

    @property
    def precision(self) -> float:
        """The relative error to expect on well-conditioned data, or 0 for that of float64."""
        return max(self.subject.precision, SINGLE_PRECISION if self.case.single_precision else 0)

    @property
    def has_estimates(self) -> bool:
        return all(id in self.values for id in ESTIMATE_IDS)

    def offers(self, id: str) -> bool:
        return id in self.values or (id == OPTIMUM.id and self.has_estimates)

    def list_accessors(self, id: str) -> list[str]:
        """Return the names of the subject's alternative calls for the quantity `id`."""
        return [name for name, values in self.values.get(ACCESSORS_KEY, {}).items() if id in values]

    def select_accessor(self, name: str) -> CaseEvaluation:
        """Return this evaluation with the values of the alternative call `name`."""
        if not name or self.failure:
            return self
        if name not in self._by_accessor:
            selected = self._by_accessor[name] = copy(self)
            selected.accessor, selected._arrays, selected.margins = name, {}, {}
            selected.values = {**self.values, **self.values[ACCESSORS_KEY].get(name, {})}
        return self._by_accessor[name]

    def read_array(self, id: str, shape: tuple[int, ...] | None = None) -> Array:
        """Return the subject's value for `id` as floats. Raises SubjectError or UnsupportedCaseError."""
        if self.failure:
            raise self.failure
        if id not in self._arrays:
            self._arrays[id] = call_subject(lambda: self._convert_value(id), self.subject.unsupported_error)
        value = self._arrays[id]
        if shape == () and value.size == 1:
            return value.reshape(())
        if shape is not None and value.shape != shape:
            raise SubjectError(f"gave shape {value.shape} for {id}, where {shape} was expected")
        return value

    def has_evidence(self, key: str) -> bool:
        """Whether the subject's value for `key`, a condition of a known defect, can be read and is true."""
        try:
            return bool(self.read_array(key, ()))
        except SubjectError:
            return False

    def get_actual(self, quantity: Quantity) -> Array:
        """Return the value to compare with the reference. Raises SubjectError or UnsupportedCaseError."""
        if self.failure:
            raise self.failure
        if quantity is OPTIMUM and self.has_estimates:
            return np.asarray(self.fit.loglik)
        if self.case.random and quantity is not OPTIMUM and not self.has_estimates:
            raise UnsupportedCaseError(
                f"it is compared at the subject's own {' and '.join(ESTIMATE_IDS)}, which are missing"
            )
        return self.read_array(quantity.id, self.reference.get_value(quantity).shape)

    def get_nearest_actual(self, quantity: Quantity, target: Array) -> Array:
        """Return the actual value or, if it is printed, the number nearest to `target` that prints so."""
        actual = self.get_actual(quantity)
        return clip_to_margin(target, actual, self.margins.get(quantity.id, 0))

    def compare(
        self, quantity: Quantity, reference: Reference | None = None, error_bound: Array | float = 0
    ) -> Comparison:
        """Compare to rounding error plus `error_bound`. Raises SubjectError or UnsupportedCaseError."""
        actual = self.get_actual(quantity)
        policy = RoundingPolicy(
            max(self.precision, dict(self.subject.quantity_precisions).get(quantity.id, 0)), error_bound
        )
        return compare_value(
            quantity, actual, reference or self.reference, policy, self.margins.get(quantity.id, 0)
        )

    def _convert_value(self, id: str) -> Array:
        value = self.values[id]() if callable(self.values[id]) else self.values[id]
        if id in PER_TERM_IDS and isinstance(value, list | tuple):
            value = np.concatenate([np.ravel(part) for part in value])
        if self.accessor and np.asarray(value).dtype.kind == "U":
            value, self.margins[id] = parse_printed(np.asarray(value))
        array = convert_to_floats(value)
        return array.ravel() if id in PER_TERM_IDS else array

    def _read_ratios(self) -> list[Array]:
        """Return the subject's estimate of each term's G/σ²."""
        sizes = [term.Z.shape[1] for term in self.case.random]
        G, sigma2 = self.read_array("lmm.G", (sum(k * k for k in sizes),)), self.read_array("lmm.sigma2", ())
        parts = np.split(G / sigma2, np.cumsum(np.square(sizes))[:-1])
        ratios = [part.reshape(k, k) for part, k in zip(parts, sizes, strict=True)]
        try:
            if not sigma2 > 0:
                raise ValueError(f"lmm.sigma2 must be positive; got {sigma2}")
            for ratio in ratios:
                structured.factor(ratio)
        except ValueError as error:
            raise SubjectError(f"gave impossible estimates: {error}") from error
        return ratios
