"""The parsed formula that a statsmodels model keeps."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from formulaic import ModelSpec
    from patsy import DesignInfo


def get_formula_spec(model_data: object) -> DesignInfo | ModelSpec | None:
    """`model_data` is the `data` of a model. statsmodels 0.15 renamed the attribute."""
    attributes = vars(model_data)
    return attributes.get("model_spec") or attributes.get("design_info")
