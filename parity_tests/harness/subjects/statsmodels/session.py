"""What the tables of calls for linear and mixed models have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import pandas as pd

from parity_tests.core.model import Case
from parity_tests.harness.subjects.statsmodels import inputs


@dataclass
class Session:
    """A results object and its case. Subclasses cache the objects that several calls share."""

    fit: Any
    case: Case
    alpha_option: dict[str, Any]

    @cached_property
    def new_rows(self) -> dict[str, Any]:
        return inputs.get_prediction_arguments(self.fit, self.case)

    @cached_property
    def coefficient_labels(self) -> list[str]:
        return inputs.get_coefficient_labels(self.case, self.fit.model)


type Calls[S] = dict[str, Callable[[S], object]]  # by quantity id
# By quantity id, a function that rearranges the result of a call into the quantity's layout.
type Converters[S] = dict[str, Callable[[S, Any], object]]


def bind_calls[S](
    session: S, calls: Calls[S], converters: Converters[S] | None = None
) -> Mapping[str, Callable[[], object]]:
    def evaluate_call(quantity_id: str) -> object:
        value = calls[quantity_id](session)
        if converters and quantity_id in converters:
            return converters[quantity_id](session, value)
        return value

    return {quantity_id: partial(evaluate_call, quantity_id) for quantity_id in calls}


# Results on labelled data are selected by label, so that a wrong label gives a wrong number.


def select_coefficients(session: Session, values: pd.Series | pd.DataFrame) -> object:
    return values.loc[session.coefficient_labels]


def select_rows(session: Session, values: pd.Series) -> object:
    table = inputs.get_table(session.case)
    return values.loc[table.dropna().index if session.case.has_incomplete_rows else table.index]
