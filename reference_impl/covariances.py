"""The types of covariance that `fit_linear` offers, and the options of each.

`basis_cov`, in `linear/covariance.py`, calls each type's formula.
"""

from dataclasses import dataclass, replace


@dataclass(frozen=True, eq=False)
class CovarianceType:
    name: str  # as `cov_type` takes it
    option: str | None = None  # the argument of `fit_linear` that it requires
    classical: bool = False  # it takes the errors to be equal and independent
    grouped: bool = False  # its tests take their degrees of freedom from a number of groups
    has_row_df: bool = False  # each l'b, for l a row, has its own degrees of freedom
    max_cluster_dimensions: int = 1  # how many labels each row may have in `clusters`
    panel: tuple[str, ...] = ()  # the arguments that can lay out its panel, of which it requires one
    corrections: tuple[str, ...] = ("none",)  # its small-sample factors, with the default first

    @property
    def serial(self) -> bool:
        """Whether it has lags and a kernel. The order of the rows is then part of the model."""
        return self.option == "maxlags"

    def __reduce__(self) -> tuple[object, tuple[str]]:
        """Types are compared by identity, so a copied or unpickled fit must get the same record."""
        return get_type, (self.name,)


NONROBUST = CovarianceType("nonrobust", classical=True)
FIXED_SCALE = CovarianceType("fixed scale", "scale", classical=True)
HC0 = CovarianceType("HC0")
HC1 = CovarianceType("HC1")
HC2 = CovarianceType("HC2")
HC3 = CovarianceType("HC3")
CLUSTER = CovarianceType(
    "cluster", "clusters", grouped=True, max_cluster_dimensions=2, corrections=("cluster", "none")
)
CR2 = CovarianceType("CR2", "clusters", grouped=True, has_row_df=True)
CR3 = CovarianceType("cluster-crv3", "clusters", grouped=True, corrections=("jackknife", "none"))
JACKKNIFE = replace(CR3, name="cluster-jk")
HAC = CovarianceType("HAC", "maxlags", corrections=("none", "hac"))
PANEL = CovarianceType(
    "hac-panel", "maxlags", grouped=True, panel=("clusters", "time"), corrections=("hac", "none", "cluster")
)
DRISCOLL_KRAAY = CovarianceType(
    "hac-groupsum", "maxlags", grouped=True, panel=("time",), corrections=("cluster", "none", "hac")
)

HC = (HC0, HC1, HC2, HC3)
TYPES = {
    covariance.name: covariance
    for covariance in (NONROBUST, FIXED_SCALE, *HC, CLUSTER, CR2, CR3, JACKKNIFE, HAC, PANEL, DRISCOLL_KRAAY)
}


def get_type(name: str) -> CovarianceType:
    return TYPES[name]
