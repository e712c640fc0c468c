"""`fit_mixed`, which validates its arguments and the preconditions of `MixedFit`'s properties."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from reference_impl import arguments, design, linalg
from reference_impl.guards import Guarded, Precondition, index_preconditions
from reference_impl.mixed import Term, summaries
from reference_impl.mixed.model import MixedFit


def fit_mixed(
    X: ArrayLike,
    y: ArrayLike,
    terms: Sequence[Term],
    *,
    reml: bool = True,
    alpha: float = 0.05,
    R: ArrayLike | None = None,
    q: ArrayLike | None = None,
    X_new: ArrayLike | None = None,
) -> MixedFit:
    """Fit y on the columns of X, with a list of random terms.

    `Term(groups, np.ones((n, 1)))` is lme4's `(1 | groups)`. The groups may have any labels, and are taken in
    sorted order. Raises ValueError for input that makes no model, and its subclass `Unfittable` if the
    likelihood has no maximum. The arguments are copied. `GuardedMixedFit` lists the properties that only some
    models have.
    """
    X = arguments.convert_array("X", X, None, None)
    n, p = X.shape
    R, q = arguments.convert_hypothesis(R, q, p)
    fit = GuardedMixedFit(
        X=X,
        y=arguments.convert_array("y", y, n),
        terms=convert_random_terms(terms, n),
        reml=arguments.convert_flag("reml", reml),
        alpha=arguments.convert_alpha(alpha),
        hypothesis=R,
        q=q,
        X_new=arguments.convert_optional_array("X_new", X_new, None, p),
    )
    arguments.validate_estimable(fit.columns, R=fit.hypothesis, X_new=fit.X_new)
    _ = fit.best  # raises Unfittable now, rather than at the first property that is read
    return fit


def convert_random_terms(terms: Sequence[Term], n: int) -> list[Term]:
    """Return validated copies of `terms`, with each group's label replaced by its index in sorted order."""
    if isinstance(terms, Term) or not isinstance(terms, Iterable):
        raise ValueError(f"terms must be a list of Term(groups, Z); got a single {type(terms).__name__}")
    converted = []
    for index, term in enumerate(terms):
        if not (hasattr(term, "groups") and hasattr(term, "Z")):
            raise ValueError(f"terms[{index}] must be a Term(groups, Z); got {type(term).__name__}")
        labels = arguments.convert_labels(f"terms[{index}].groups", term.groups, n).reshape(n)
        Z = arguments.convert_array(f"terms[{index}].Z", term.Z, n, None)
        converted.append(Term(np.unique(labels, return_inverse=True)[1], Z))
    return converted


def has_unambiguous_group_sizes(fit: MixedFit) -> bool:
    """Whether all the terms that tie for the fewest groups have the same `group_sizes`."""
    m = min(term.m for term in fit.terms)
    return len({tuple(summaries.group_sizes(term.groups)) for term in fit.terms if term.m == m}) == 1


class GuardedMixedFit(Guarded, MixedFit):
    """The result of `fit_mixed`. A property raises ValueError if its formula does not hold for the model."""

    preconditions = index_preconditions(
        Precondition[MixedFit](
            "a single random term that is an intercept; Gs and sigma2 have the variances of any model",
            lambda fit: len(fit.terms) == 1 and fit.terms[0].k == 1 and (fit.terms[0].Z == 1).all(),
            (MixedFit.icc,),
        ),
        Precondition[MixedFit](
            "a single factor with the fewest groups", has_unambiguous_group_sizes, (MixedFit.group_sizes,)
        ),
        Precondition[MixedFit](
            "an optimum inside the boundary; this fit is singular",
            lambda fit: fit.given_ratios is not None or not fit.best.singular,
            (MixedFit.G_se,),
        ),
        Precondition[MixedFit](
            "a negative definite Hessian; read se, satterthwaite_pvalue and satterthwaite_ci instead",
            lambda fit: linalg.is_positive_definite(-fit.hessian),
            (
                *(MixedFit.cov_joint, MixedFit.se_joint, MixedFit.z, MixedFit.pvalue, MixedFit.ci),
                *(MixedFit.contrast_se, MixedFit.wald, MixedFit.wald_pvalue),
            ),
        ),
        Precondition[MixedFit]("a fit by REML", lambda fit: fit.reml, (MixedFit.kenward_roger_adjustment,)),
        Precondition[MixedFit](
            "linearly independent rows in R",
            lambda fit: design.has_independent_rows(fit.hypothesis_rows),
            (MixedFit.wald, MixedFit.wald_pvalue),
        ),
    )
