"""The records for a convention, its choices, and the evidence that a program makes each choice."""

from collections.abc import Callable, Iterable, Mapping, Set
from dataclasses import dataclass, replace
from functools import wraps
from typing import Literal, NamedTuple

from parity_tests.audit.conventions.analysis import Analysis


class Citation(NamedTuple):
    program: str  # with the command or option that makes the choice
    evidence: Literal["run", "manual"]
    source: str  # where the run's output is stored, or the manual's URL
    condition: Callable[[Analysis], bool] | None = None  # if the program makes the choice only sometimes

    def applies_to(self, analysis: Analysis) -> bool:
        return self.condition is None or self.condition(analysis)


def cite_r_run(call: str) -> Citation:
    return Citation(f"R's {call}", "run", "fixtures/conventions.R")


def cite_stata_run(command: str) -> Citation:
    return Citation(f"Stata's {command}", "run", "Stata's output in statsmodels' own tests")


def cite_statsmodels_run(call: str) -> Citation:
    return Citation(f"statsmodels' {call}", "run", "lmparity's tests")


def cite_manual(program: str, url: str, condition: Callable[[Analysis], bool] | None = None) -> Citation:
    return Citation(program, "manual", url, condition)


class Variant(NamedTuple):
    analysis: Analysis
    detail: str = ""  # the choice's parameters on these data, such as the number of lags


type VariantGenerator = Callable[[Analysis], Iterable[Variant]]


@dataclass(frozen=True)
class Choice:
    id: str
    description: str  # a sentence
    generate_variants: VariantGenerator  # empty if the choice does not apply
    citations: tuple[Citation, ...] = ()


@dataclass(frozen=True)
class Convention:
    title: str
    text: str  # the difference, and what lmparity itself does
    quantity_ids: Set[str]  # of the quantities that a choice can change
    choices: tuple[Choice, ...]  # statsmodels' or lmparity's own comes first

    def applies_to(self, analysis: Analysis) -> bool:
        return analysis.quantity_id in self.quantity_ids


def keep_analysis(analysis: Analysis) -> list[Variant]:
    return [Variant(analysis)]


def restrict_to_quantities(quantity_ids: Set[str]) -> Callable[[VariantGenerator], VariantGenerator]:
    """Return a decorator for a choice that applies to only some of its convention's quantities."""

    def decorate(generate_variants: VariantGenerator) -> VariantGenerator:
        @wraps(generate_variants)
        def generate_restricted(analysis: Analysis) -> Iterable[Variant]:
            return generate_variants(analysis) if analysis.quantity_id in quantity_ids else []

        return generate_restricted

    return decorate


def substitute_quantity(substitutes: Mapping[str, str]) -> VariantGenerator:
    """Return a choice that reports the quantity `substitutes[id]` under the name `id`, for each key."""

    @restrict_to_quantities(substitutes.keys())
    def generate_variants(analysis: Analysis) -> list[Variant]:
        return [Variant(replace(analysis, quantity_id=substitutes[analysis.quantity_id]))]

    return generate_variants
