"""Notes and errors about the levels of a factor."""

import re
from collections import defaultdict
from unicodedata import normalize

import numpy as np

from parity_tests.core.model import Array, InputError
from parity_tests.inputs.cells import format_values, quote_text


def quote_column_name(name: str) -> str:
    """Return `name` as it is written in a formula."""
    return name if name.replace(".", "_").isidentifier() else f"`{quote_text(name)[1:-1]}`"


def describe_factor(name: str, levels: list[str]) -> str:
    note = f"{quote_text(name)} was taken as a factor with {len(levels):,} levels: {format_values(levels)}."
    if sum(bool(re.search(r"\d", level)) for level in levels) > len(levels) / 2:
        note += " If these are amounts or dates that should have one slope, write them as plain numbers."
    return note


def find_similar_levels(name: str, levels: list[str], codes: Array, reject_typos: bool) -> list[str]:
    """Return notes on levels that differ only in case or punctuation: low and Low, but also AA and Aa.

    A spelling that occurs once, beside one that repeats, is probably a typo.
    """
    codes_by_key, counts = defaultdict(list), np.bincount(codes)
    for code, level in enumerate(levels):
        codes_by_key[" ".join(normalize("NFKC", level).casefold().rstrip(".").split())].append(code)
    groups = [sorted(group, key=counts.__getitem__) for group in codes_by_key.values() if len(group) > 1]
    for rarest, *_, most_frequent in groups:
        if reject_typos and counts[rarest] == 1 < counts[most_frequent]:
            rare_level, frequent_level = quote_text(levels[rarest]), quote_text(levels[most_frequent])
            raise InputError(
                f"column {quote_text(name)} holds {rare_level} once, beside {frequent_level}; "
                "spell them alike if they are one level, "
                f"or write factor({quote_column_name(name)}) if they are two"
            )
    return [
        f"In {quote_text(name)}, these were kept as different levels: "
        f"{format_values([levels[code] for code in group])}."
        for group in groups[:3]
    ]
