"""Converts the user's formula to one for statsmodels.

patsy evaluates a formula as Python, so it is given only column names, arithmetic, C() and I().
"""

import re

import pandas as pd

from parity_tests.core.model import Case

NAME = r"[^\W\d]\w*"
RANDOM_TERM = r"\+?\s*\([^()]*\|[^()]*\)"
LARGE_POWER = r"(\*\*|\^)(?!\s*\d\b(?!\s*(\*\*|\^)))"


def is_safe_formula(text: str, table: pd.DataFrame) -> bool:
    names = set(re.findall(NAME, text)) - {"C", "I"}
    return (
        bool(re.fullmatch(r"[\w +*:/^()-]+", text))
        and names <= set(table)
        and not re.search(LARGE_POWER, text)
    )


def extract_fixed_terms(case: Case, table: pd.DataFrame) -> str | None:
    """Return the right-hand side without its random terms, or None if patsy must not evaluate it."""
    fixed = re.sub(RANDOM_TERM, "", str(case.formula).partition("~")[2]).strip(" +") or "1"
    fixed = re.sub(r"\bfactor\(", "C(", fixed)
    return fixed if is_safe_formula(fixed, table) else None
