"""The data types that all packages share."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from difflib import get_close_matches
from enum import Flag, StrEnum, auto
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

type Array = NDArray[Any]
type SubjectValues = Mapping[str, Any]  # quantity id -> value, or a callable without arguments


class InputError(ValueError):
    """Bad usage or input. The message is one line that names the cause."""


def suggest_name(word: object, choices: Iterable[str]) -> str:
    """Return the "did you mean" clause of an error message about `word`."""
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = get_close_matches(str(word).lower(), by_lower, n=1, cutoff=0)
    return f"did you mean {by_lower[nearest[0]]!r}?"


@dataclass(frozen=True)
class Term:
    """Adjacent columns of X that are tested together. The intercept is the term with no variables."""

    name: str
    columns: tuple[int, ...]
    variables: frozenset[str]


@dataclass(frozen=True, eq=False)
class RandomTerm:
    """`(Z | groups)`: each group draws one effect per column of Z, with a free covariance matrix."""

    name: str  # of the grouping factor
    groups: Array  # per row, a code from 0 to the number of groups - 1, with none unused
    Z: Array  # n x k
    names: tuple[str, ...]  # of the columns of Z
    labels: Array | None = None  # per code, the group's name, if it has one

    @property
    def labelled(self) -> Array:
        """Per row, the name of its group, or else the code."""
        return self.groups if self.labels is None else self.labels[self.groups]


@dataclass(frozen=True, eq=False)
class Invocation:
    """Which of statsmodels' equivalent calls fit a case, and the further inputs of those calls."""

    route: str = "arrays"
    method: str | None = None  # the argument of fit()
    variables: Mapping[str, Array] | None = None  # those of the case's formula, on the complete rows
    new_table: pd.DataFrame | None = None  # the variables from which the formula makes X_new


@dataclass(frozen=True, eq=False)
class Scope:
    """What is compared on a case, if not simply every quantity that applies."""

    excluded: tuple[str, ...] = ()  # the ids that mean something else in a user's fit
    fixed_ratios: tuple[Array, ...] | None = None  # per random term, G / sigma^2 to use instead of the best
    transformation: str | None = None  # compared in addition; see cases/transformations.py


DEFAULT_INVOCATION, DEFAULT_SCOPE = Invocation(), Scope()


def _make_array_metadata(axes: str, real: bool = True) -> dict[str, object]:
    """Return the metadata of an array field. In `axes`, n is the rows, p the columns, and . any other."""
    return {"axes": axes, "real": real}


_REAL = {"real": True}


@dataclass(frozen=True, eq=False)
class Case:
    """Data, options and questions. docs/subjects.md describes each field."""

    name: str
    X: Array = field(metadata=_make_array_metadata("np"))
    y: Array = field(metadata=_make_array_metadata("n"))
    names: tuple[str, ...]
    has_constant: bool  # X has a constant column
    terms: tuple[Term, ...] = ()  # in column order, covering every column; if empty, one per column

    # The errors' covariance, and how it is estimated.
    weights: Array | None = field(default=None, metadata=_make_array_metadata("n"))
    # GLS: a vector of variances, or an n x n matrix
    sigma: Array | None = field(default=None, metadata=_make_array_metadata("n"))
    cov_type: str = "nonrobust"
    # a label per row; n x 2 for two-way clustering
    clusters: Array | None = field(default=None, metadata=_make_array_metadata("n", real=False))
    maxlags: int | None = None
    # the known variance, with cov_type "fixed scale"
    scale: float | None = field(default=None, metadata=_REAL)
    use_t: bool = True
    alpha: float = 0.05

    # Mixed models.
    random: tuple[RandomTerm, ...] = ()
    reml: bool = True

    # Questions beyond the fit. Each is optional.
    R: Array | None = field(default=None, metadata=_make_array_metadata(".p"))  # the hypothesis R beta = q
    q: Array | None = field(default=None, metadata=_make_array_metadata("."))
    X_new: Array | None = field(default=None, metadata=_make_array_metadata(".p"))  # rows to predict
    # per row, for the weighted mean of predictions
    mean_weights: Array | None = field(default=None, metadata=_make_array_metadata("n"))
    trial_coef: Array | None = field(
        default=None, metadata=_make_array_metadata("p")
    )  # parameters away from the optimum
    trial_scale: float | None = field(default=None, metadata=_REAL)
    # per random term, a triangular L with L L' = G / sigma^2
    trial_factors: tuple[Array, ...] | None = field(default=None, metadata=_REAL)

    # The data as a DataFrame, and the formula that builds the model from it.
    table: pd.DataFrame | None = None  # its complete rows are the case's, in order
    formula: str | None = None

    # Further settings of the covariance.
    time: Array | None = field(
        default=None, metadata=_make_array_metadata("n", real=False)
    )  # periods of a panel
    kernel: str = "bartlett"
    correction: str | None = None  # if not the type's default
    df_correction: bool = True

    # For the harness alone. A user's subject needs neither.
    invocation: Invocation = DEFAULT_INVOCATION
    scope: Scope = DEFAULT_SCOPE

    def __post_init__(self) -> None:
        if not self.terms:
            constant = np.argmin(np.ptp(self.X.astype(float), axis=0)) if self.has_constant else None
            variables = [frozenset([] if j == constant else [f"{j}"]) for j in range(len(self.names))]
            terms = tuple(Term(name, (j,), variables[j]) for j, name in enumerate(self.names))
            object.__setattr__(self, "terms", terms)

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        """Print the name and size, not every array, in Hypothesis' report of a failure and in IPython."""
        printer.text(f"<Case {self.name!r}: n={len(self.y)}, p={len(self.names)}>")

    @property
    def outermost(self) -> Array | None:
        """The groups within which every random term is nested, or None if the terms are crossed."""
        top = min((term.groups for term in self.random), key=np.max)
        pairs = [np.unique(term.groups * len(top) + top) for term in self.random]
        nested = all(
            len(pair) == term.groups.max() + 1 for pair, term in zip(pairs, self.random, strict=True)
        )
        return top if nested else None

    @property
    def single_precision(self) -> bool:
        return np.float32 in (self.X.dtype, self.y.dtype)

    def with_rows(self, rows: Array) -> Case:
        """The case on these rows, in this order. It is matrices as plain arrays, whatever its route was."""
        selected = {name: getattr(self, name) for name, axes in ARRAY_FIELDS.items() if axes[0] == "n"}
        selected = {name: value[rows] for name, value in selected.items() if value is not None}
        if self.sigma is not None and self.sigma.ndim == 2:
            selected["sigma"] = self.sigma[np.ix_(rows, rows)]
        random = tuple(replace(term, groups=term.groups[rows], Z=term.Z[rows]) for term in self.random)
        return replace(self.as_arrays(), random=random, **selected)

    def with_columns(self, change: Callable[[Array], Array]) -> Case:
        """The case with X, and every other matrix whose rows are like X's, changed column by column."""
        matrices = {name: getattr(self, name) for name, axes in ARRAY_FIELDS.items() if axes[1:] == "p"}
        changed: dict[str, Any] = {name: change(A) for name, A in matrices.items() if A is not None}
        return replace(self.as_arrays(), **changed)

    @property
    def has_incomplete_rows(self) -> bool:
        """Whether its table has incomplete rows, which its arrays do not."""
        return self.table is not None and len(self.table) > len(self.y)

    def as_arrays(self) -> Case:
        """The case without the table and formula that its arrays came from."""
        route = "arrays" if self.invocation.route == "formula" else self.invocation.route
        invocation, scope = (
            Invocation(route, self.invocation.method),
            replace(self.scope, transformation=None),
        )
        return replace(self, table=None, formula=None, invocation=invocation, scope=scope)

    def with_invocation(self, **changes: Any) -> Case:
        return replace(self, invocation=replace(self.invocation, **changes))

    def copy(self) -> Case:
        """The same case with copied arrays, so that a subject can modify them."""
        return _copy_recursively(self)


ARRAY_FIELDS: dict[str, str] = {f.name: f.metadata["axes"] for f in fields(Case) if "axes" in f.metadata}
REAL_FIELDS = tuple(f.name for f in fields(Case) if f.metadata.get("real"))  # not labels, counts or choices


def _copy_recursively(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.copy(order="K")
    if isinstance(value, pd.DataFrame):
        return value.copy()
    if isinstance(value, Case | RandomTerm | Invocation):
        return replace(value, **{f.name: _copy_recursively(getattr(value, f.name)) for f in fields(value)})
    if isinstance(value, dict):
        return {key: _copy_recursively(item) for key, item in value.items()}
    return tuple(map(_copy_recursively, value)) if isinstance(value, tuple) else value


class Verdict(StrEnum):
    AGREES = "agrees"
    DIFFERS = "differs"
    KNOWN = "known"
    INCONCLUSIVE = "inconclusive"
    UNSUPPORTED = "unsupported"
    ERROR = "error"


class Tag(Flag):
    """A property that several quantities share. Code selects by tag, not by the spelling of an id."""

    NONE = 0
    CORE = auto()  # a main result: a known defect in it fails a strict check
    COVARIANCE = auto()  # changes with `cov_type`
    DISTRIBUTION = auto()  # changes with `use_t`
    WALD_TEST = auto()  # can be computed by inverting a block of the coefficients' covariance
    DATA_ONLY = auto()  # does not depend on the least-squares solution
    PER_TERM = auto()  # a subject may return it as a list with one array per random term


@dataclass(frozen=True)
class Comparator[F]:
    """Defines the relative error of a quantity: |actual - expected| / scale(fit, expected)."""

    scale: Callable[[F, Array], Array]
    transform: Callable[[Array], Array] = np.asarray  # applied to both values before they are subtracted
    is_dimensionless: bool = False
    # If set, returns the tolerance from the precision and the row count, and no tolerance is estimated.
    get_fixed_rtol: Callable[[float, int], float] | None = None


@dataclass(frozen=True)
class Quantity[F]:  # F is LinearFit or MixedFit
    """One number or array that can be compared."""

    id: str
    description: str
    getter: Callable[[F], object]  # the property of the fit that computes it
    formula: Callable[..., object]  # the function of `reference_impl` that the property calls
    comparator: Comparator[F]
    axes: str = ""  # one letter per axis, such as p for coefficients; see quantities/labels.py
    applies: Callable[[F], bool] = lambda fit: True
    mask: Callable[[F], Array] | None = None  # the entries to compare, among those that are estimable
    tags: Tag = Tag.NONE
    exponent: int = 0  # of the condition number in its tolerance: 1 if the usual formula squares that number

    @property
    def core(self) -> bool:
        return Tag.CORE in self.tags

    @property
    def is_mixed(self) -> bool:
        return self.id.startswith("lmm.")


@dataclass(frozen=True)
class Outcome:
    """One verdict, with its evidence. The numbers describe the entry that came nearest to failing."""

    case: str
    quantity: str
    verdict: Verdict
    gap: float = np.nan  # the relative error
    allowance: float = np.nan  # the relative tolerance
    diagnosis: str = ""
    entry: str = ""
    reference: float = np.nan
    value: float = np.nan
    compared: int = 0  # entries
    ruling: str = ""  # the oracle's count of correct digits, as a sentence
    digits: float = np.nan  # the correct digits of the subject's value, by the oracle
    defects: tuple[str, ...] = ()  # the ids of the known defects that match it
    mistakes: tuple[str, ...] = ()  # the ids of the mutants that give the subject's value
    call: str = ""  # which of the subject's other calls gave the value, if it was not the usual one
    known: int | None = None  # the index of the subject's own known defect that matches it
    largest_gap: float = np.nan  # among all the entries that are beyond their tolerance
    offered: bool = True  # False if the subject does not support the case at all

    @property
    def failed(self) -> bool:
        return self.verdict in (Verdict.DIFFERS, Verdict.ERROR)

    @property
    def is_wrong(self) -> bool:
        """Whether the value is beyond its tolerance or raised, even if a known defect explains that."""
        return self.failed or self.verdict is Verdict.KNOWN or bool(self.defects)

    @property
    def decided(self) -> bool:
        return self.verdict not in (Verdict.INCONCLUSIVE, Verdict.UNSUPPORTED)
