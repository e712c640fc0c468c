"""The expected values on a case, and variants of them: with overrides, perturbed, or in higher precision."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from parity_tests.core.model import Array, Case, Quantity
from parity_tests.harness.comparison.conditioning import compute_condition_number
from parity_tests.harness.comparison.overrides import Overrides, Property, apply_overrides, get_property
from parity_tests.harness.quantities import LINEAR, MIXED, labels
from parity_tests.harness.quantities.case_fit import CaseFit
from reference_impl import LinearFit, MixedFit, linalg, mixed, submodels

# Discrete decisions that every variant copies from the base fit. Perturbed data would always have full rank.
LINEAR_DECISIONS: tuple[Property, ...] = (
    *(
        LinearFit.used,
        LinearFit.columns,
        LinearFit.varying,
        LinearFit.spans_constant,
        LinearFit.constant_index,
    ),
    *(LinearFit.perfect, LinearFit.saturated, LinearFit.cluster_codes, LinearFit.untestable_terms),
    LinearFit.saturated_cluster,
)
MIXED_DECISIONS: tuple[Property, ...] = (MixedFit.columns, MixedFit.best, MixedFit.factors)
OPTIMUM_PROPERTIES: tuple[Property, ...] = (MixedFit.best, MixedFit.optimum)


def make_reference(case: Case) -> Reference:
    return Reference(case, make_mixed_fit(case)) if case.random else Reference(case, make_linear_fit(case))


def make_linear_fit(case: Case) -> LinearFit:
    return CaseFit(
        X=_convert_to_float(case.X),
        y=_convert_to_float(case.y),
        weights=case.weights,
        error_cov=case.sigma,
        cov_type=case.cov_type,
        clusters=None if case.clusters is None else np.asarray(case.clusters),
        maxlags=case.maxlags,
        time=case.time,
        kernel=case.kernel,
        correction=case.correction,
        df_correction=case.df_correction,
        scale=case.scale,
        use_t=case.use_t,
        alpha=case.alpha,
        given_terms=[submodels.Term(term.columns, term.variables) for term in case.terms],
        hypothesis=case.R,
        q=case.q,
        X_new=case.X_new,
        mean_weights=case.mean_weights,
        trial_coef=case.trial_coef,
        trial_scale=case.trial_scale,
        variables=case.invocation.variables if case.invocation.route == "formula" else None,
        formula_terms=[term.name.split(":") if term.variables else [] for term in case.terms],
    )


def make_mixed_fit(case: Case, ratios: Sequence[Array] | None = None) -> MixedFit:
    return MixedFit(
        X=_convert_to_float(case.X),
        y=_convert_to_float(case.y),
        terms=[mixed.Term(term.groups, _convert_to_float(term.Z)) for term in case.random],
        reml=case.reml,
        alpha=case.alpha,
        hypothesis=case.R,
        q=case.q,
        X_new=case.X_new,
        trial_coef=case.trial_coef,
        trial_factors=case.trial_factors,
        given_ratios=ratios or case.scope.fixed_ratios,
    )


def _convert_to_float(values: Array) -> Array:
    return values if linalg.is_ball(values) else values.astype(float, copy=False)


@dataclass(eq=False)
class Reference[F: (LinearFit, MixedFit)]:
    case: Case
    fit: F
    overrides: Overrides[F] = field(default_factory=dict)
    parent: Reference[F] | None = None  # the base reference, if this is a variant of it
    variants: dict[Hashable, Reference[F]] = field(default_factory=dict)

    @property
    def base(self) -> Reference[F]:
        return self.parent or self

    @property
    def quantities(self) -> Mapping[str, Quantity]:
        """The quantities of this kind of model, by id."""
        return MIXED if self.case.random else LINEAR

    @cached_property
    def condition_number(self) -> float:
        return self.parent.condition_number if self.parent else compute_condition_number(self.fit)

    def applies(self, quantity: Quantity[F]) -> bool:
        if quantity.id in self.case.scope.excluded:
            return False
        return quantity.id in self.quantities and bool(quantity.applies(self.base.fit))

    def get_value(self, quantity: Quantity[F]) -> Array:
        return np.asarray(get_property(self.fit, quantity.getter))

    def get_scale(self, quantity: Quantity[F], value: Array) -> Array:
        """Return the denominator of each entry's relative error."""
        return np.maximum(quantity.comparator.scale(self.fit, value), np.finfo(float).tiny)

    def get_label(self, quantity: Quantity[F], index: tuple[int, ...]) -> str:
        return labels.format_label(self.case, quantity.axes, index)

    def get_comparable_mask(self, quantity: Quantity[F]) -> Array:
        """Return the entries on which every correct implementation must agree."""
        fit, mask = self.base.fit, np.ones(self.base.get_value(quantity).shape, bool)
        if quantity.mask:
            mask &= quantity.mask(fit)
        for axis, letter in enumerate(quantity.axes):
            if letter in "pnu":
                np.moveaxis(mask, axis, 0)[~labels.get_determined_mask(fit, letter)] = False
        return mask

    def get_variant(self, key: Hashable, make: Callable[[], Reference[F]]) -> Reference[F]:
        """Return the variant cached under `key`, calling `make` the first time."""
        if key not in self.variants:
            self.variants[key] = make()
        return self.variants[key]

    def with_overrides(self, key: Hashable, overrides: Overrides[F]) -> Reference[F]:
        return self.get_variant(key, lambda: self.make_variant(self.case, overrides))

    def make_variant(self, case: Case, overrides: Overrides[F] | None = None) -> Reference[F]:
        """Return the fit to `case` with the base fit's decisions, and by default with the same overrides."""
        overrides = self.overrides if overrides is None else overrides
        base = self.base.fit
        if isinstance(base, LinearFit):
            fit, decisions = make_linear_fit(case), LINEAR_DECISIONS
        else:
            fit, decisions = make_mixed_fit(case), MIXED_DECISIONS
        overridden = apply_overrides(fit, {**_share_properties(base, decisions), **overrides})
        return Reference(case, overridden, overrides, self.base)


def _share_properties[F: (LinearFit, MixedFit)](source: F, descriptors: Sequence[Property]) -> Overrides[F]:
    """Return overrides that read `descriptors` from `source`."""

    def read_source(descriptor: Property, fit: F) -> object:
        return get_property(source, descriptor)

    return {descriptor: partial(read_source, descriptor) for descriptor in descriptors}


def fix_ratios(reference: Reference[MixedFit], ratios: Sequence[Array]) -> Reference[MixedFit]:
    """Return the mixed model at the variance `ratios`. It shares the optimum that `reference` finds."""
    shared = _share_properties(reference.fit, OPTIMUM_PROPERTIES)
    return Reference(reference.case, apply_overrides(make_mixed_fit(reference.case, ratios), shared))
