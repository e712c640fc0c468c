"""The linear fit as the harness builds it: `LinearFit`, and the design that a case's formula generates."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from parity_tests.core.model import Array
from reference_impl import LinearFit, design
from reference_impl.arguments import require_argument


@dataclass(frozen=True, eq=False, repr=False)
class CaseFit(LinearFit):
    variables: Mapping[str, Array] | None = None  # those of the formula, if the subject is given one
    formula_terms: Sequence[Sequence[str]] = ()  # the names of each term's variables

    @cached_property
    def design(self) -> Array:
        r"""Each term gives a block of columns: a variable, a factor's indicators, or their products.

        $$ X = [1, X_1, X_2, \ldots] $$
        """
        return design.model_matrix(require_argument("variables", self.variables), self.formula_terms)
