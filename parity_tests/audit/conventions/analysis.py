"""One variant of a computation, as the reference's formulas and as options for a statsmodels call."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from parity_tests.core.model import Array, Case, Quantity
from parity_tests.harness.comparison.overrides import (
    Overrides,
    Property,
    apply_overrides,
    find_computed_properties,
    get_property,
)
from parity_tests.harness.comparison.reference import make_reference
from parity_tests.harness.quantities import CATALOGUE
from parity_tests.inputs.recoding import Codings, FormulaSource
from reference_impl import LinearFit, MixedFit

# The expensive properties, which no choice overrides unless it changes the model.
SHARED_LINEAR_PROPERTIES: tuple[Property, ...] = (
    LinearFit.augmented_r,
    LinearFit.columns,
    LinearFit.Q,
    LinearFit.resid,
)
SHARED_MIXED_PROPERTIES: tuple[Property, ...] = (MixedFit.columns, MixedFit.at)


@dataclass(frozen=True)
class CallOptions:
    """What the statsmodels call needs beyond the case's options. `calls` builds the call and tries it."""

    codings: Codings = field(default_factory=dict)
    repeat_rows: bool = False  # as many times as each row's weight
    rescale_weights: bool = False  # to a mean of 1
    cluster_column: int | None = None  # the cluster dimension to keep, of two
    quantity_call: Callable[[Any], object] | None = None  # replaces the entry in the adapter's CALLS
    covariance_factor: tuple[float, float] | None = None  # a fraction for which statsmodels has no option


@dataclass(frozen=True, eq=False)
class Analysis:
    case: Case
    quantity_id: str
    shared_fit: Any  # the LinearFit or MixedFit of the case's data, whose cached properties are reused
    source: FormulaSource | None = None
    overrides: Overrides = field(default_factory=dict)
    is_mutant: bool = False  # a mutant may override any property, so only the optimum is reused
    call_options: CallOptions | None = field(default_factory=CallOptions)  # None if statsmodels has no call

    @property
    def quantity(self) -> Quantity:
        return CATALOGUE[self.quantity_id]

    @cached_property
    def fit(self) -> Any:
        shared_properties = SHARED_MIXED_PROPERTIES if self.case.random else SHARED_LINEAR_PROPERTIES
        return self._build_fit(() if self.is_mutant else shared_properties)

    def _build_fit(self, shared_properties: Sequence[Property]) -> Any:
        always_shared = (MixedFit.best,) if self.case.random else ()
        shared = {
            descriptor: partial(_get_shared_value, self.shared_fit, descriptor)
            for descriptor in (*always_shared, *shared_properties)
        }
        return apply_overrides(make_reference(self.case).fit, {**shared, **self.overrides})

    def find_dependencies(self) -> set[Property]:
        """Return the overridable properties of the fit on which the value depends."""
        fit = self._build_fit(())
        get_property(fit, self.quantity.getter)
        return find_computed_properties(fit)

    @cached_property
    def value(self) -> Array:
        return np.asarray(get_property(self.fit, self.quantity.getter), float)

    def with_case(self, case: Case) -> Analysis:
        """Return the analysis on other data or another model, which is fitted again."""
        return replace(self, case=case, shared_fit=make_reference(case).fit)

    def with_overrides(self, overrides: Overrides) -> Analysis:
        return replace(self, overrides={**self.overrides, **overrides})

    def with_mutation(self, overrides: Overrides) -> Analysis:
        return replace(self, overrides=overrides, is_mutant=True, call_options=None)

    def with_call_options(self, **changes: Any) -> Analysis:
        return replace(self, call_options=self.call_options and replace(self.call_options, **changes))

    def with_options(self, **options: Any) -> Analysis:
        """Replace fields of the case that do not change the least-squares fit."""
        return replace(self, case=replace(self.case, **options))

    def without_call(self) -> Analysis:
        return replace(self, call_options=None)


def _get_shared_value(shared_fit: Any, descriptor: Property, fit: object) -> object:
    return get_property(shared_fit, descriptor)
