"""The exercises that end each chapter. Their tasks and solutions are in exercises.toml."""

import tomllib
from dataclasses import dataclass
from importlib.resources import files

from parity_tests.harness.comparison.features import find_features
from parity_tests.harness.subjects.base import FEATURES
from parity_tests.reports.entries import get_reference


@dataclass(frozen=True)
class Exercise:
    chapter: str
    id: str  # of the quantity to compute
    task: str
    solution: str  # lines that leave the answer in `value`
    case: str = "worked-example"
    mutation: tuple[str, ...] = ()  # a substring of the solution, its wrong replacement, and the mutant id

    def render_file(self, body: str) -> str:
        """Return the text of answer.py, with `body` as the student's part."""
        fit = get_reference(self.case)
        required_features = ", ".join(
            f'"{feature}"' for feature in sorted(find_features(fit) & set(FEATURES))
        )
        imports = ["import numpy as np"]
        if "stats." in self.solution:
            imports.append("from scipy import stats")
        if required_features:
            imports.append("from parity_tests import supports")
        lines, returned = ["X, y = case.X, case.y", "n, p = X.shape"], f'"{self.id}": value'
        if fit.case.random:
            imports += ["from reference_impl import fit_mixed", "from reference_impl.mixed import Term"]
            lines += ["fit = fit_mixed(X, y, [Term(term.groups, term.Z) for term in case.random])"]
            lines += ["Z, G, sigma2 = fit.Z, fit.G_full, fit.sigma2"]
            returned = f'"lmm.G": fit.Gs, "lmm.sigma2": sigma2, {returned}'
        lines += [*body.strip().splitlines(), f"return {{{returned}}}"]
        decorators = [f"@supports({required_features})"] if required_features else []
        header = [*imports, "", *decorators, "def answer(case):"]
        return "\n".join([*header, *(f"    {line}" for line in lines)])

    @property
    def starter(self) -> str:
        return self.render_file("value = ...  # your formula")

    @property
    def command(self) -> str:
        return f"lmparity run --subject answer.py:answer --only {self.id} --case {self.case}"


_TEXT = files(__package__).joinpath("exercises.toml").read_text(encoding="utf-8")
EXERCISES = [
    Exercise(chapter, **{**item, "mutation": tuple(item.get("mutation", ()))})
    for chapter, items in tomllib.loads(_TEXT).items()
    for item in items
]
