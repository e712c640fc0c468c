"""Parse the arguments of `--match`: numbers that another program printed."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from parity_tests.core.model import InputError
from parity_tests.inputs.cells import quote_text

type Claims = str | Iterable[str] | Mapping[str, str | float]
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d{1,3})?")


@dataclass(frozen=True)
class Claim:
    text: str  # the original argument
    name: str  # of the quantity
    entry: str
    number: float
    margin: float  # half a unit in the last decimal place
    digits: int  # number of significant digits
    error: str | None = None  # why `text` is not a claim; the other fields are then empty


def parse_claims(claims: Claims) -> list[Claim]:
    if isinstance(claims, Mapping):
        claims = [f"{key}={number}" for key, number in claims.items()]
    if isinstance(claims, str) or not isinstance(claims, Iterable):
        return [_parse_claim(claims)]
    parsed = list(map(_parse_or_keep_error, claims))
    require_one_valid([claim.error for claim in parsed])
    return parsed


def require_one_valid(errors: Sequence[str | None]) -> None:
    """Raise the first of `errors` if every claim has one. Otherwise each is reported beside the others."""
    if errors and all(errors):
        raise InputError(errors[0])


def _parse_or_keep_error(text: object) -> Claim:
    try:
        return _parse_claim(text)
    except InputError as error:
        return Claim(str(text), "", "", math.nan, math.nan, 0, str(error))


def _parse_claim(text: object) -> Claim:
    key, _, number_text = str(text).rpartition("=")
    name, _, entry = key.partition(":")
    if not name.strip():
        raise InputError(
            f"--match takes WHAT=NUMBER, such as se:x=0.1737 or aic=48.03, not {quote_text(text)}"
        )
    number_text = number_text.strip().replace("−", "-")
    if not NUMBER.fullmatch(number_text) or not math.isfinite(float(number_text)):
        raise InputError(
            f"--match needs a number such as 0.1737 or 1.4e-25 after the =, not {quote_text(number_text)}"
        )
    _, digits, exponent = Decimal(number_text).as_tuple()
    margin = float(f"5e{int(exponent) - 1}")
    return Claim(
        str(text), name.strip(), entry.strip(), float(number_text), margin, len(digits) * any(digits)
    )
