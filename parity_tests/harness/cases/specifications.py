"""A specification is a few options, sizes and a seed. Written out, it is the name that rebuilds a case."""

from collections.abc import Iterator
from collections.abc import Set as Features

from parity_tests.core.model import Case, InputError, suggest_name
from parity_tests.harness.cases import linear, mixed
from parity_tests.harness.cases.family import Choice, Family, Level, Specification

LINEAR, MIXED = linear.FAMILY, mixed.FAMILY
MAX_SEED = 2**63


def get_family(specification: Specification) -> Family:
    return MIXED if "structure" in specification else LINEAR


def get_supported_options(family: Family, features: Features[str]) -> dict[str, dict[Level, Choice]]:
    """Return the levels of each option that may be drawn for a subject with `features`."""
    return {
        option: {
            level: choice for level, choice in levels.items() if set(choice.features.split()) <= features
        }
        for option, levels in family.options.items()
    }


def get_simplest(family: Family) -> dict[str, Level]:
    levels = {option: next(iter(levels)) for option, levels in family.options.items()}
    return levels | {name: size.minimum for name, size in family.sizes.items()} | {"seed": 0}


def format_name(specification: Specification) -> str:
    """Return the first option, and every other setting that is not at its default."""
    defaults = get_simplest(get_family(specification))
    keys = [key for index, key in enumerate(defaults) if index == 0 or specification[key] != defaults[key]]
    return ",".join(f"{key}={specification[key]}" for key in keys)


def parse_name(name: str) -> Specification:
    settings = dict(part.partition("=")[::2] for part in name.split(","))
    family = get_family(settings)
    specification = get_simplest(family)
    for key, text in settings.items():
        if key not in specification:
            raise InputError(f"a case has no option {key!r}; {suggest_name(key, specification)}")
        minimum, _, maximum = family.sizes.get(key, (0, 0, MAX_SEED))
        specification[key] = int(text) if text.isdecimal() else text
        if key in family.options and specification[key] not in family.options[key]:
            raise InputError(f"{key} cannot be {text!r}; {suggest_name(text, map(str, family.options[key]))}")
        if key not in family.options and not (text.isdecimal() and minimum <= int(text) <= maximum):
            raise InputError(f"{key} must be an integer from {minimum} to {maximum}, not {text!r}")
    return specification


def make_case(specification: Specification) -> Case:
    return get_family(specification).make_case(format_name(specification), specification)


def generate_simpler(specification: Specification) -> Iterator[Specification]:
    """Yield specifications that are one step simpler or smaller, for shrinking a failure."""
    family = get_family(specification)
    simplest = get_simplest(family)
    for key, default in simplest.items():
        candidates = (
            list_smaller_sizes(family.sizes[key].minimum, specification[key])
            if key in family.sizes
            else [default]
        )
        yield from ({**specification, key: value} for value in candidates if value != specification[key])
    smallest = {name: simplest[name] for name in family.sizes if name != "columns"}
    if smallest.items() - specification.items():  # a data-dependent fault can appear under another seed
        yield from ({**specification, **smallest, "seed": seed} for seed in range(20))


def list_smaller_sizes(minimum: int, size: int) -> list[Level]:
    """Return `size` less the whole distance to `minimum`, half of it, a quarter, and so on down to 1/32."""
    return sorted({size - (size - minimum >> shift) for shift in range(6)})
