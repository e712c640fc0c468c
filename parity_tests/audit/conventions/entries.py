"""Finding an entry of a quantity by its name, as any program spells it."""

import re
from collections.abc import Sequence

from parity_tests.audit.conventions.analysis import Analysis
from parity_tests.harness.quantities import labels

INTERCEPTS = ("intercept", "(intercept)", "const", "constant", "(constant)", "_cons")
FACTOR = re.compile(r"\b(?:C|factor|as\.factor)\(((?:[^(),]|\([^()]*\))*)(?:,(?:[^()]|\([^()]*\))*)?\)")
SPLINE = re.compile(r"(\b(?:bs|cr)\((?:[^()]|\([^()]*\))*\))\[(\d{1,9})\]")


def normalise_name(name: str) -> tuple[str, ...]:
    """Remove program-specific spelling. `C(a, Sum)[S.q]`, `a[T.q]` and R's `aq` all name level q of a."""
    name = re.sub(r"""Q\((['"])(.*?)\1\)|[`\s]""", lambda match: "".join((match[2] or "").split()), name)
    name = SPLINE.sub(lambda match: f"{match[1]}{int(match[2]) + 1}", name)  # statsmodels' [0] is R's 1
    name = re.sub(r"\[(?:[TS]\.)?(.*?)\]", r"\1", FACTOR.sub(r"\1", name))
    name = name.replace("**", "^").replace("np.", "")
    return ("Intercept",) if name.lower() in INTERCEPTS else tuple(sorted(name.split(":")))


def find_name(name: str, names: Sequence[str]) -> int | None:
    if name in names:
        return names.index(name)
    normalised = normalise_name(name)
    indices = [i for i, other in enumerate(names) if normalise_name(other) == normalised]
    return indices[0] if len(indices) == 1 else None


def normalise_variance_name(effects: str, group: str) -> tuple[object, ...]:
    return sorted(map(normalise_name, effects.split("×"))), normalise_name(group)


def find_variance(name: str, names: Sequence[str]) -> int | None:
    """Find an entry of G, as `x | g`, as the group of a random intercept, or as lme4's `g.x`.

    The factors of a group may be in any order: R prints `b:a` for the inner term of `(1 | a/b)`.
    """
    effects, _, group = name.rpartition("|")
    candidates = [(effects or "Intercept", group)]
    candidates += [(name[dot.end() :], name[: dot.start()]) for dot in re.finditer(r"\.", name)]
    known = [normalise_variance_name(*other.rpartition("|")[::2]) for other in names]
    keys = (normalise_variance_name(*candidate) for candidate in candidates)
    return next((known.index(key) for key in keys if key in known), None)


def get_axis_labels(analysis: Analysis, axis: int) -> list[str]:
    return [
        labels.NAMES[analysis.quantity.axes[axis]](analysis.case, i)
        for i in range(analysis.value.shape[axis])
    ]


def _find_on_axis(analysis: Analysis, axis: int, name: str) -> int | None:
    letter, size = analysis.quantity.axes[axis], analysis.value.shape[axis]
    if letter in "nu.":
        number = re.fullmatch(r"(?:row)?\s*(\d{1,9})", name)
        return int(number[1]) - 1 if number and 0 < int(number[1]) <= size else None
    names = get_axis_labels(analysis, axis)
    if (position := find_name(name, names)) is not None:
        return position
    if letter == "p":  # a single-column term can also be selected by the term's name
        single_column_terms = [term for term in analysis.case.terms if len(term.columns) == 1]
        position = find_name(name, [term.name for term in single_column_terms])
        return None if position is None else single_column_terms[position].columns[0]
    return find_variance(name, names) if letter in "gs" else None


def find_entry(analysis: Analysis, entry: str) -> tuple[int, ...] | None:
    """Return the index of `entry` in the value, or None. A comma separates the labels of two axes."""
    if not entry:
        return (0,) * analysis.value.ndim if analysis.value.size == 1 else None
    splits: list[tuple[str, ...]] = []
    if analysis.value.ndim == 1:
        splits = [(entry,)]
    elif analysis.value.ndim == 2:
        splits = [(entry[: comma.start()], entry[comma.end() :]) for comma in re.finditer("[,:]", entry)]
    for names in splits:
        positions = [_find_on_axis(analysis, axis, name.strip()) for axis, name in enumerate(names)]
        if None not in positions:
            return tuple(position or 0 for position in positions)
    return None


def find_corresponding_entry(
    analysis: Analysis, other: Analysis, index: tuple[int, ...]
) -> tuple[int, ...] | None:
    """Return the index that corresponds to `index` in `other`, whose label a new coding has removed."""
    if analysis.quantity.axes[:1] != "p" or analysis.value.shape != other.value.shape:
        return None
    term = next(term for term in other.case.terms if index[0] in term.columns)
    position = find_name(term.name, [candidate.name for candidate in analysis.case.terms])
    if position is None or len(analysis.case.terms[position].columns) != len(term.columns):
        return None
    return (analysis.case.terms[position].columns[term.columns.index(index[0])], *index[1:])
