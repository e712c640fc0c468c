"""The known defects of each library. A subject is matched only against those of the library that it names."""

from functools import cache
from importlib.metadata import version

from packaging.specifiers import SpecifierSet

from parity_tests.harness.defects import r, statsmodels
from parity_tests.harness.defects.defect import Defect

# A key is the library's distribution name. Only an installed distribution's defects can have `versions`.
DEFECTS_BY_LIBRARY: dict[str, list[Defect]] = {"statsmodels": statsmodels.DEFECTS, "r": r.DEFECTS}
DEFECTS = {defect.id: defect for defects in DEFECTS_BY_LIBRARY.values() for defect in defects}


@cache
def get_installed_defects(library: str) -> list[Defect]:
    """Return the defects of the installed version of `library`."""
    return [
        defect
        for defect in DEFECTS_BY_LIBRARY.get(library, [])
        if not defect.versions or SpecifierSet(defect.versions).contains(version(library), prereleases=True)
    ]
