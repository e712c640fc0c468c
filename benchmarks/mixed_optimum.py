"""Does the solver reach the best optimum that lme4 or statsmodels finds? Exits 1 if it ever falls short.

    python benchmarks/mixed_optimum.py [--seed N] [--fits N]

Every program's estimates are evaluated with the dense definition. Needs Rscript with lme4.
"""

import argparse
import subprocess
import sys
import tempfile
import time
import warnings
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from flint import arb, ctx
from statsmodels.regression.mixed_linear_model import MixedLM, VCSpec
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from reference_impl.linalg import Matrix, Vector
from reference_impl.mixed import Term, dense, solver

LOGLIK_TOLERANCE = 1e-6

# Per term, its factor and its covariates: 0 is the intercept. h nests in g, i nests in h, and c crosses them.
STRUCTURES = {
    "(1|g)": [("g", [0])],
    "(x|g)": [("g", [0, 1])],
    "(x||g)": [("g", [0]), ("g", [1])],
    "(x+w|g)": [("g", [0, 1, 2])],
    "(1|g/h)": [("g", [0]), ("h", [0])],
    "(1|g/h/i)": [("g", [0]), ("h", [0]), ("i", [0])],
    "(x|g)+(1|h)": [("g", [0, 1]), ("h", [0])],
    "(x|g/h)": [("g", [0, 1]), ("h", [0, 1])],
    "(1|g)+(1|c)": [("g", [0]), ("c", [0])],
    "(x|g)+(1|c)": [("g", [0, 1]), ("c", [0])],
}

LME4 = """
library(lme4)
for (path in readLines(commandArgs(TRUE))) {
  model <- readLines(paste0(path, ".model"))
  try(silent = TRUE, suppressMessages(suppressWarnings({
    fit <- lme4::lmer(as.formula(model[1]), read.csv(path), REML = as.logical(model[2]))
    blocks <- lme4::getME(fit, "Tlist")[order(names(lme4::getME(fit, "cnms")))]
    lines <- sapply(blocks, function(L) paste(sprintf("%.17g", tcrossprod(L)), collapse = " "))
    writeLines(lines, paste0(path, ".out"))
  })))
}
"""


class Problem(NamedTuple):
    structure: str
    X: Matrix
    y: Vector
    terms: list[Term]
    reml: bool


def encode_labels(labels: Vector) -> Vector:
    return np.unique(labels, return_inverse=True)[1]


def simulate_problem(rng: np.random.Generator, structure: str) -> Problem:
    """Unbalanced groups, some of one row, with variances from none to dominant and x in any units."""
    names = {name for name, _ in STRUCTURES[structure]}
    m = int(rng.choice([3, 4, 5, 6, 8, 12, 20, 30]))
    width = sum(len(columns) * {"h": 2, "i": 3}.get(name, 1) for name, columns in STRUCTURES[structure])
    sizes = 1 + rng.multinomial(
        m * (width + rng.integers(4)) + 8, rng.dirichlet(np.full(m, rng.choice([0.7, 3, 50])))
    )
    g = rng.permutation(np.repeat(np.arange(m), sizes))
    n = len(g)
    h = encode_labels(3 * g + rng.integers(2 if "i" in names else 3, size=n))
    factors = {"g": g, "h": h, "i": encode_labels(2 * h + rng.integers(2, size=n))}
    factors["c"] = encode_labels(rng.permutation(n) % rng.integers(3, 9))
    between = rng.choice([0, 1]) * rng.normal(size=(m, 2))[g]
    covariates = np.column_stack([np.ones(n), rng.normal(size=(n, 2)) + between])
    y = covariates @ rng.normal(size=3) + (rng.normal(size=n) if rng.random() < 0.7 else rng.standard_t(3, n))
    for name, columns in STRUCTURES[structure]:
        k = len(columns)
        L = rng.normal(size=(k, k)) * rng.choice(
            [0, 0.3, 1, 1, 3, 100], p=[0.15, 0.2, 0.2, 0.2, 0.2, 0.05], size=k
        )
        y += (covariates[:, columns] * (rng.normal(size=(n, k)) @ L.T)[factors[name]]).sum(axis=1)
    if rng.random() < 0.4:
        covariates[:, 1] = (covariates[:, 1] + rng.choice([0, 3, 30])) * 10.0 ** rng.integers(-3, 4)
        y = (y + rng.choice([0, 1000])) * 10.0 ** rng.integers(-3, 4)
    terms = [Term(factors[name], covariates[:, columns]) for name, columns in STRUCTURES[structure]]
    return Problem(structure, covariates[:, : rng.integers(2, 4)], y, terms, bool(rng.integers(2)))


def generate_problems(seed: int, count: int) -> list[Problem]:
    names = list(STRUCTURES)
    return [simulate_problem(np.random.default_rng([seed, i]), names[i % len(names)]) for i in range(count)]


def fit_lme4(batch: list[Problem]) -> list[list[Matrix] | None]:
    with tempfile.TemporaryDirectory() as directory:
        paths = [Path(directory, str(i)) for i in range(len(batch))]
        for path, (_, X, y, terms, reml) in zip(paths, batch, strict=True):
            table = {"y": y} | {f"x{j}": x for j, x in enumerate(X.T)}
            formula = "y ~ 0 + " + " + ".join(list(table)[1:])
            for t, term in enumerate(terms):
                covariates = {f"z{t}{j}": z for j, z in enumerate(term.Z.T)}
                table |= covariates | {f"g{t}": term.groups}
                formula += f" + (0 + {' + '.join(covariates)} | g{t})"
            np.savetxt(
                path, np.column_stack([*table.values()]), "%.17g", ",", header=",".join(table), comments=""
            )
            path.with_suffix(".model").write_text(f"{formula}\n{reml}\n")
        Path(directory, "paths").write_text("".join(f"{path}\n" for path in paths))
        Path(directory, "fit.R").write_text(LME4)
        subprocess.run(
            ["Rscript", f"{directory}/fit.R", f"{directory}/paths"], check=True, capture_output=True
        )
        return [read_ratios(path.with_suffix(".out")) for path in paths]


def read_ratios(path: Path) -> list[Matrix] | None:
    if not path.exists():
        return None
    entries = [np.array(line.split(), float) for line in path.read_text().splitlines()]
    return [flat.reshape(round(len(flat) ** 0.5), -1) for flat in entries]


def fit_statsmodels(problem: Problem, **options: object) -> list[Matrix] | None:
    """None if it raises, or cannot express the model: it has one free covariance, of the outermost factor."""
    _, X, y, terms, reml = problem
    crossed = "|c)" in problem.structure
    free, components = (None, terms) if crossed else (terms[0], terms[1:])
    if any(term.k > 1 for term in components):
        return None
    outer = np.zeros(len(y), int) if crossed else terms[0].groups
    rows = [outer == group for group in np.unique(outer)]
    mats = [
        [dense.random_design([Term(encode_labels(t.groups[r]), t.Z[r])]) for r in rows] for t in components
    ]
    labels = [[list(map(str, range(Z.shape[1]))) for Z in per_group] for per_group in mats]
    spec = VCSpec(list(map(str, range(len(mats)))), labels, mats) if mats else None
    try:
        with warnings.catch_warnings(action="ignore"):
            result = MixedLM(y, X, outer, free.Z if free else None, spec).fit(reml=reml, **options)
    except np.linalg.LinAlgError, ValueError, OverflowError:
        return None
    blocks = [np.array([[v]]) for v in result.vcomp]
    if free:
        blocks.insert(0, np.asarray(result.cov_re))
    return [block / result.scale for block in blocks]


def compute_loglik(problem: Problem, ratios: list[Matrix] | None, exact: bool = False) -> float:
    if ratios is None:
        return -np.inf
    y = np.array([arb(value) for value in problem.y]) if exact else problem.y
    with np.errstate(all="ignore"), ctx.workprec(1024):
        loglik = float(dense.Evaluation(problem.X, y, problem.terms, ratios, problem.reml).loglik)
    return loglik if np.isfinite(loglik) else -np.inf


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--fits", type=int, default=1000)
    arguments = parser.parse_args()
    batch = generate_problems(arguments.seed, arguments.fits)
    counts, failures, seconds = Counter[object](), [], []
    for i, (problem, lme4) in enumerate(zip(tqdm(batch, disable=None), fit_lme4(batch), strict=True)):
        started = time.perf_counter()
        try:
            fit = solver.fit(*problem[1:])
        except ValueError as error:
            failures.append(f"fit {i}, {problem.structure}, raised: {error}")
            continue
        seconds.append(time.perf_counter() - started)
        counts["singular"] += fit.singular
        estimates = {
            "lmparity": list(fit.ratios),
            "lme4": lme4,
            "statsmodels": fit_statsmodels(problem),
            "statsmodels, Powell": fit_statsmodels(problem, method="powell", ftol=1e-13, maxiter=2000),
        }
        scores = {program: compute_loglik(problem, ratios) for program, ratios in estimates.items()}
        if max(scores.values()) > scores["lmparity"] + LOGLIK_TOLERANCE:
            # Rounding in float64 may be the cause, so evaluate again in arbitrary precision.
            scores = {
                program: compute_loglik(problem, ratios, exact=True) for program, ratios in estimates.items()
            }
        for program, score in scores.items():
            shortfall = max(scores.values()) - score
            counts.update(
                [(program, "none")]
                if shortfall == np.inf
                else [(program, t) for t in (0, LOGLIK_TOLERANCE, 1e-3, 0.1) if shortfall >= t]
            )
        if not (shortfall := max(scores.values()) - scores["lmparity"]) <= LOGLIK_TOLERANCE:
            failures.append(f"fit {i}, {problem.structure}, fell short by {shortfall:.3g}")
    print(f"Seed {arguments.seed}: {len(batch)} fits, {counts['singular']} singular.", end=" ")
    print(f"Our median was {1000 * np.median(seconds):.1f} ms, our longest {1000 * max(seconds):.0f} ms.\n")
    print(
        "| Side | Fitted | Not fitted | Short of the best by 1e-6 | by 1e-3 | by 0.1 |\n" + "|---" * 6 + "|"
    )
    for program in estimates:
        print(
            "|",
            " | ".join(
                [program, *(str(counts[program, key]) for key in (0, "none", LOGLIK_TOLERANCE, 1e-3, 0.1))]
            ),
            "|",
        )
    print(*failures, sep="\n")
    return bool(failures)


if __name__ == "__main__":
    with threadpool_limits(1):
        sys.exit(main())
