"""The covariance of the coefficients, of each type, and the degrees of freedom that go with it."""

from functools import cached_property

import numpy as np

from reference_impl import clusters, covariances, inference, linalg, robust, series
from reference_impl.arguments import require_argument
from reference_impl.linalg import Matrix, Scalar, Vector
from reference_impl.linear.least_squares import ROUNDING, LeastSquares


class Covariance(LeastSquares):
    """Standard errors. The formulas are in `robust`, `clusters` and `series`."""

    @cached_property
    def se(self) -> Vector:
        return inference.standard_errors(self.cov)

    @cached_property
    def cov(self) -> Matrix:
        r"""$$ C = s^2 (X'X)^{-1} $$"""  # under the classical type; `basis_cov` has the others
        R_inverse = self.transform_to_basis(linalg.identity(self.p, self.y))
        return self.columns.expand(robust.sandwich(R_inverse, self.basis_cov), axes=(0, 1))  # as b = R⁻¹Q'y

    @cached_property
    def basis_cov(self) -> Matrix:
        """The covariance of Q'y, which is the meat of the sandwich. Q' stands for A in each formula."""
        if self.has_single_cluster:
            return linalg.identity(self.p, self.y) * np.nan
        match self.covariance:
            case covariances.NONROBUST | covariances.FIXED_SCALE:
                return self.sigma2 * linalg.identity(self.p, self.y)
            case covariances.HC0:
                return robust.hc0(self.Q.T, self.e)
            case covariances.HC1:
                return robust.hc1(self.Q.T, self.e, self.n, self.p)
            case covariances.HC2:
                return robust.hc2(self.Q.T, self.e, self.h)
            case covariances.HC3:
                return robust.hc3(self.Q.T, self.e, self.h)
            case covariances.CLUSTER if len(self.cluster_codes) == 1:
                return self.cluster_meats[0]
            case covariances.CLUSTER:
                return self.mask_if_perfect(robust.two_way_cluster(*self.cluster_meats))
            case covariances.CR2:
                return clusters.cr2(robust.cluster_sums(self.cr2_basis.T, self.e, self.cluster_codes[0]))
            case covariances.CR3:
                return self.correction_factor * clusters.cr3(self.cluster_shifts)
            case covariances.JACKKNIFE:
                G = self.cluster_counts[0]
                return self.correction_factor * clusters.jackknife(self.cluster_shifts, G)
            case covariances.HAC:
                meat = series.hac(self.Q.T * self.e, np.arange(len(self.y)), self.lag_weights)
            case covariances.PANEL:
                meat = series.panel_hac(self.Q.T, self.e, self.cluster_codes[0], self.lag_weights)
            case covariances.DRISCOLL_KRAAY:
                meat = series.driscoll_kraay(self.Q.T, self.e, self.cluster_codes[0], self.lag_weights)
            case _:
                raise NotImplementedError(f"basis_cov has no formula for cov_type {self.cov_type!r}")
        # The types with lags. In a perfect fit, the uniform kernel leaves a variance's sign to rounding.
        return self.correction_factor * (self.mask_if_perfect(meat) if self.kernel == "uniform" else meat)

    @cached_property
    def covariance(self) -> covariances.CovarianceType:
        return covariances.get_type(self.cov_type)

    @cached_property
    def C(self) -> Matrix:
        """The covariance of `b`: `cov` without the dropped columns."""
        return self.cov[np.ix_(self.columns.kept, self.columns.kept)]

    @cached_property
    def cov_sandwich(self) -> Matrix:
        r"""The same matrix as `cov`, which some programs also give after a classical fit.

        $$ C = A \Sigma A' $$
        """
        return self.cov

    # Degrees of freedom.

    @cached_property
    def df_f(self) -> float:
        """The denominator's degrees of freedom in an F test: n − p, or the number of groups less one."""
        if not (self.covariance.grouped and self.df_correction):
            return self.df_resid
        if self.covariance is covariances.DRISCOLL_KRAAY:  # each unit after the first makes the time decrease
            return int((np.diff(self.periods) < 0).sum())
        return min(self.cluster_counts) - 1

    @cached_property
    def df_t(self) -> float:
        """Those of a t test. The normal distribution is t on infinitely many."""
        return self.df_f if self.use_t else np.inf

    def compute_df(self, rows: Matrix) -> Vector | float:
        """Return the degrees of freedom of x'b for each row x on the basis. They differ only under CR2."""
        if not (self.covariance.has_row_df and self.use_t):
            return self.df_t
        basis, codes = self.cr2_basis, self.cluster_codes[0]
        df = [clusters.bell_mccaffrey_df(basis @ row, self.Q, codes) for row in np.atleast_2d(rows)]
        return np.array(df) if rows.ndim == 2 else df[0]

    @cached_property
    def df(self) -> Vector:
        """The degrees of freedom of each coefficient's test and interval."""
        rows = self.transform_to_basis(linalg.identity(self.p, self.y))
        return self.columns.expand(np.ones(self.p) * self.compute_df(rows))

    # The small-sample factor of a jackknife, or of a covariance with lags.

    @cached_property
    def correction_factor(self) -> Scalar:
        return self.compute_correction_factor(self.p)

    def compute_correction_factor(self, p: int) -> Scalar:
        """Return the factor that `correction` names, for `p` coefficients."""
        n = linalg.convert_number(self.n, self.y)
        match self.correction or self.covariance.corrections[0]:
            case "none":
                return 1
            case "hac":
                return n / (n - p)
            case "cluster":
                return robust.cluster_factor(self.cluster_counts[0], n, p)
            case "jackknife":
                return clusters.jackknife_factor(linalg.convert_number(self.cluster_counts[0], n))
            case unknown:
                raise ValueError(f"correction must be one of {self.covariance.corrections}; got {unknown!r}")

    # Clusters.

    @cached_property
    def cluster_codes(self) -> list[Vector]:
        """A number for each row's cluster, unit or period. Two labels add a third code, for the pair."""
        if self.covariance is covariances.DRISCOLL_KRAAY:
            return [self.periods]
        if self.covariance is covariances.PANEL and self.time is not None:
            # A unit starts wherever the time does not increase.
            return [series.number_runs(np.diff(self.periods) <= 0)]
        dimensions = require_argument("clusters", self.clusters).reshape(len(self.y), -1).T
        codes = [np.unique(labels, return_inverse=True)[1] for labels in dimensions]
        return codes if len(codes) == 1 else [*codes, codes[0] * len(self.y) + codes[1]]

    @cached_property
    def cluster_counts(self) -> list[int]:
        return [len(np.unique(codes[self.used])) for codes in self.cluster_codes]

    @cached_property
    def has_single_cluster(self) -> bool:
        """Whether the meat has a single cluster or period, whose sum is 0 by the normal equations.

        A panel of one unit does not count: its covariance is that of `HAC`.
        """
        is_grouped = self.covariance.grouped and self.covariance is not covariances.PANEL
        return is_grouped and min(self.cluster_counts) < 2

    @cached_property
    def cluster_sums(self) -> list[Matrix]:
        return [robust.cluster_sums(self.Q.T, self.e, codes) for codes in self.cluster_codes]

    @cached_property
    def cluster_meats(self) -> list[Matrix]:
        """The one-way clustered covariance of Q'y, for each entry of `cluster_codes`."""
        if self.correction == "none":
            return [u @ u.T for u in self.cluster_sums]
        dimensions = zip(self.cluster_sums, self.cluster_counts, strict=True)
        return [robust.cluster(u, G, self.n, self.p) for u, G in dimensions]

    @cached_property
    def leverage_tolerance(self) -> float:
        """An eigenvalue of a cluster's block of the hat matrix counts as 1 if it is this near to 1."""
        return max(1e-12, ROUNDING * self.columns.condition)

    @cached_property
    def cr2_basis(self) -> Matrix:
        return clusters.adjusted_basis(self.Q, self.cluster_codes[0], self.leverage_tolerance)

    @cached_property
    def saturated_cluster(self) -> bool:
        """Whether some cluster alone decides a coefficient, so that it cannot be left out."""
        return bool(1 - clusters.largest_leverage(self.Q, self.cluster_codes[0]) < self.leverage_tolerance)

    @cached_property
    def cluster_shifts(self) -> Matrix:
        shifts = clusters.deletion_shifts(self.Q, self.e, self.cluster_codes[0])
        return shifts * np.nan if self.saturated_cluster else shifts

    # Lags.

    @cached_property
    def lags(self) -> int:
        return series.automatic_lags(len(self.y)) if self.maxlags is None else self.maxlags

    @cached_property
    def periods(self) -> Vector:
        """The times, counted from 0."""
        time = require_argument("time", self.time).astype(np.int64)
        return time - time.min()

    @cached_property
    def lag_weights(self) -> list[Scalar]:
        longest = max(len(self.y), 0 if self.time is None else self.periods.max())
        return series.kernel_weights(self.kernel, self.lags, longest, self.y)
