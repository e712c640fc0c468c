import pandas as pd
import pyfixest as pf

from parity_tests import supports

VCOV = {"nonrobust": "iid", "cluster": {"CRV1": "g"}}


@supports("weights", "HC1", "HC2", "HC3", "cluster")
def fit(case):
    columns = [f"x{j}" for j in range(case.has_constant, len(case.names))]
    data = pd.DataFrame(case.X[:, case.has_constant :], columns=columns)
    data = data.assign(y=case.y, w=case.weights, g=case.clusters)
    formula = "y ~ " + " + ".join([*columns, str(int(case.has_constant))])
    weights = None if case.weights is None else "w"
    fit = pf.feols(formula, data, weights=weights, vcov=VCOV.get(case.cov_type, case.cov_type))
    return {
        "lm.coef": fit.coef(),
        "lm.se": fit.se(),
        "lm.t": fit.tstat(),
        "lm.pvalue": fit.pvalue(),
        "lm.ci": fit.confint(),
        "lm.resid": fit.resid(),
    }
