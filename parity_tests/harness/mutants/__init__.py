"""Plausible wrong formulas: the faults that the suite must catch, and the explanations of a mismatch."""

from parity_tests.harness.mutants import linear, mixed
from parity_tests.harness.mutants.mutant import Mutant

MUTANTS: dict[str, Mutant] = {mutant.id: mutant for mutant in linear.MUTANTS}
MUTANTS |= {mutant.id: mutant for mutant in mixed.MUTANTS}
