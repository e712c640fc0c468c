"""Times REML fits beside statsmodels, lme4, mixedlm and mixedlm-rs, on one thread, as a Markdown table.

    python benchmarks/mixed_speed.py [--seed N] [--only TEXT] [--sweep]

`--sweep` times many structures, each at two sizes, beside lme4 alone. Times are CPU times.
Each timed fit is of data that the side has not seen, except InstEval, and ends with the coefficients and
their covariance. Peers that take a formula are timed from a data frame, the others from arrays.
Exits 1 if a peer finds a higher likelihood than lmparity, or if InstEval's criterion is not lme4's.
"""

import argparse
import importlib.util
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from reference_impl.mixed import Term, solver

LOGLIK_TOLERANCE = 1e-6
INSTEVAL_CRITERION = 237733.83413
SLOPES, CROSSED = "y ~ x + (x | g)", "y ~ service + (1 | s) + (1 | d) + (1 | dept)"

type Factors = dict[str, np.ndarray]

LME4 = """
suppressMessages(library(lme4))
arguments <- commandArgs(TRUE)
invisible(vcov(lmer(Reaction ~ Days + (Days | Subject), sleepstudy)))
for (path in arguments[-1]) {
  frame <- read.csv(path)
  started <- sum(proc.time()[1:2])
  fit <- lmer(as.formula(arguments[1]), frame)
  covariance <- vcov(fit)
  cat(sprintf("%.9f %.17g", sum(proc.time()[1:2]) - started, logLik(fit)), fill = TRUE)
}
"""


class Job(NamedTuple):
    name: str
    formula: str
    frames: list[pd.DataFrame]


def parse_formula(formula: str) -> tuple[list[str], list[tuple[list[str], str]]]:
    """The fixed covariates, and each bracket's covariates and factor. Every part has an intercept."""
    brackets = re.findall(r"\((.*?) \| (\w+)\)", formula)
    fixed = formula.removeprefix("y ~ ").partition(" + (")[0]
    return re.findall(r"[a-z]+", fixed), [(re.findall(r"[a-z]+", left), name) for left, name in brackets]


def build_arrays(formula: str, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, list[Term]]:
    def design(names: list[str]) -> np.ndarray:
        return np.column_stack([np.ones(len(frame)), *(frame[name] for name in names)])

    fixed, brackets = parse_formula(formula)
    terms = [Term(pd.factorize(frame[factor])[0], design(names)) for names, factor in brackets]
    return design(fixed), frame["y"].to_numpy(float), terms


def simulate_slopes(rng: np.random.Generator, m: int) -> pd.DataFrame:
    g, x = np.arange(m).repeat(10), rng.normal(size=10 * m)
    b = rng.normal(size=(m, 2)) @ [[1, 0.2], [0, 0.7]]
    return pd.DataFrame({"g": g, "x": x, "y": 1 + b[g, 0] + (2 + b[g, 1]) * x + rng.normal(size=10 * m)})


def simulate(
    rng: np.random.Generator, formula: str, factors: Factors, effect_sds: list[float]
) -> pd.DataFrame:
    """Normal covariates, and a response in which a bracket's effects have these standard deviations."""
    n = len(factors["g"])
    frame = pd.DataFrame(factors | {name: rng.normal(size=n) for name in "xwuvty"})
    X, y, terms = build_arrays(formula, frame)
    for term in terms:
        y = y + (term.Z * (rng.normal(size=(term.m, term.k)) * effect_sds[: term.k])[term.groups]).sum(axis=1)
    return frame.assign(y=y + X.sum(axis=1))


def generate_sweep_jobs(rng: np.random.Generator) -> Iterator[Job]:
    """Each structure at two sizes, the second with ten times the rows."""

    def make_nested_factors(n: int) -> Factors:
        return {"g": np.arange(n) // 40, "h": np.arange(n) // 8}

    def make_within_group_factors(n: int) -> Factors:
        return {
            "g": np.arange(n) // 10,
            "a": np.arange(n) // 5,
            "b": np.arange(n) // 10 * 2 + np.arange(n) % 2,
        }

    def make_fully_crossed_factors(n: int) -> Factors:
        return {"g": np.arange(n) // 40, "c": np.arange(n) % 40}

    def make_site_factors(n: int) -> Factors:
        return {"g": np.arange(n) // 20, "c": np.arange(n) // 600 * 20 + np.arange(n) % 20}

    def make_random_crossed_factors(n: int) -> Factors:
        return {"g": np.arange(n) // 10, "c": rng.integers(n // 40, size=n)}

    def make_unequal_factors(n: int) -> Factors:
        return {"g": np.sort((n // 10 * rng.random(n) ** 6).astype(int))}

    def make_equal_factors(n: int) -> Factors:
        return {"g": np.arange(n) // 20}

    def make_large_group_factors(n: int) -> Factors:
        return {"g": np.arange(n) % 6}

    regular_sds, singular_sds = [1, 0.7, 0.5, 0.5, 0.4, 0.4], [1, 0.3, 0, 0, 0, 0]
    for name, brackets, factors, effect_sds, rows in [
        ("Nested", "(1 | g) + (1 | h)", make_nested_factors, regular_sds, 2000),
        ("Nested slopes", "(x | g) + (x | h)", make_nested_factors, regular_sds, 2000),
        (
            "Crossed within groups",
            "(x | g) + (1 | a) + (1 | b)",
            make_within_group_factors,
            regular_sds,
            2000,
        ),
        ("Crossed, 40 items", "(1 | g) + (1 | c)", make_fully_crossed_factors, regular_sds, 2400),
        ("Crossed slopes, 40 items", "(x | g) + (x | c)", make_fully_crossed_factors, regular_sds, 2400),
        (
            "Maximal, 40 items",
            "(x + w + u | g) + (x + w + u | c)",
            make_fully_crossed_factors,
            regular_sds,
            2400,
        ),
        (
            "Maximal, singular",
            "(x + w + u | g) + (x + w + u | c)",
            make_fully_crossed_factors,
            singular_sds,
            2400,
        ),
        ("Crossed at random", "(1 | g) + (1 | c)", make_random_crossed_factors, regular_sds, 2000),
        ("Crossed slopes at random", "(x | g) + (x | c)", make_random_crossed_factors, regular_sds, 1000),
        ("Five slopes", "(x + w + u + v + t | g)", make_equal_factors, regular_sds, 1000),
        ("Five slopes, singular", "(x + w + u + v + t | g)", make_equal_factors, singular_sds, 1000),
        ("Six huge groups", "(x | g)", make_large_group_factors, regular_sds, 20_000),
        ("Very unequal groups", "(x | g)", make_unequal_factors, regular_sds, 5000),
        ("Crossed slopes within sites", "(x | g) + (x | c)", make_site_factors, regular_sds, 3000),
        ("Nested slopes, singular", "(x + w | g) + (x + w | h)", make_nested_factors, singular_sds, 2000),
        (
            "Crossed slopes, singular",
            "(x + w | g) + (x + w | c)",
            make_random_crossed_factors,
            singular_sds,
            1000,
        ),
        (
            "Crossed within groups, singular",
            "(x + w | g) + (1 | a) + (1 | b)",
            make_within_group_factors,
            singular_sds,
            2000,
        ),
    ]:
        formula = f"y ~ x + w + u + {brackets}"
        for n in (rows, 10 * rows):
            yield Job(f"{name}, {n:,} rows", formula, [simulate(rng, formula, factors(n), effect_sds)])


def run_r_script(code: str, *arguments: str) -> str:
    with tempfile.TemporaryDirectory() as directory:
        with open(f"{directory}/script.R", "w") as script:
            script.write(code)
        return subprocess.run(
            ["Rscript", script.name, *arguments], check=True, capture_output=True, text=True
        ).stdout


def load_insteval() -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as directory:
        run_r_script(
            "write.csv(lme4::InstEval, commandArgs(TRUE), row.names = FALSE)", f"{directory}/data.csv"
        )
        return pd.read_csv(f"{directory}/data.csv")[["y", "service", "s", "d", "dept"]]


def fit_reference(X: np.ndarray, y: np.ndarray, terms: list[Term]) -> tuple[float, object]:
    fit = solver.fit(X, y, terms)
    return fit.loglik, fit.cov


def fit_statsmodels(X: np.ndarray, y: np.ndarray, terms: list[Term]) -> tuple[float, object]:
    result = importlib.import_module("statsmodels.api").MixedLM(y, X, terms[0].groups, terms[0].Z).fit()
    return result.llf, result.cov_params()


def fit_mixedlm_rs(X: np.ndarray, y: np.ndarray, terms: list[Term]) -> tuple[float, object]:
    result = importlib.import_module("mixedlm_rs").MixedLM(y, X, terms[0].groups, terms[0].Z).fit()
    return result.llf, result.cov_params()


def fit_mixedlm(formula: str, frame: pd.DataFrame) -> tuple[float, object]:
    result = importlib.import_module("mixedlm").lmer(formula, frame)
    return -result.deviance / 2, result.vcov()


def time_fits(
    fit: Callable[..., tuple[float, object]], prepare: Callable[..., tuple], job: Job
) -> np.ndarray:
    """Seconds and log-likelihood for each frame, after one small fit to load the code."""
    rows = []
    for formula, frame in [
        (SLOPES, simulate_slopes(np.random.default_rng(0), 12)),
        *((job.formula, f) for f in job.frames),
    ]:
        inputs = prepare(formula, frame)
        started = time.process_time()
        loglik, _ = fit(*inputs)
        rows.append((time.process_time() - started, loglik))
    return np.array(rows[1:])


def time_lme4(job: Job) -> np.ndarray:
    with tempfile.TemporaryDirectory() as directory:
        paths = [f"{directory}/{i}.csv" for i in range(len(job.frames))]
        for path, frame in zip(paths, job.frames, strict=True):
            frame.to_csv(path, index=False)
        return np.array(run_r_script(LME4, job.formula, *paths).split(), float).reshape(-1, 2)


def format_duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run the rows whose name holds this text")
    parser.add_argument("--sweep", action="store_true", help="time many structures beside lme4")
    arguments = parser.parse_args()
    rng, failed = np.random.default_rng(arguments.seed), False
    has_lme4 = bool(shutil.which("Rscript")) and run_r_script('cat(requireNamespace("lme4"))') == "TRUE"
    peers = {  # name: installed, takes crossed factors of this size, how to run it
        "statsmodels": (
            importlib.util.find_spec("statsmodels"),
            False,
            partial(time_fits, fit_statsmodels, build_arrays),
        ),
        "lme4": (has_lme4, True, time_lme4),
        "mixedlm": (
            importlib.util.find_spec("mixedlm"),
            True,
            partial(time_fits, fit_mixedlm, lambda *pair: pair),
        ),
        "mixedlm-rs": (
            importlib.util.find_spec("mixedlm_rs"),
            False,
            partial(time_fits, fit_mixedlm_rs, build_arrays),
        ),
    }
    jobs = [
        Job(f"`(x \\| g)`, {m:,} groups of 10", SLOPES, [simulate_slopes(rng, m) for _ in range(repeats)])
        for m, repeats in ((18, 31), (1000, 7), (10_000, 3))
    ]
    jobs += [Job("InstEval, three crossed factors", CROSSED, [load_insteval()])] if has_lme4 else []
    if arguments.sweep:
        jobs, peers = list(generate_sweep_jobs(rng)), {"lme4": peers["lme4"]}
    print(f"| Work | lmparity | {' | '.join(peers)} |\n{'|---' * (2 + len(peers))}|")
    for job in (job for job in jobs if arguments.only in job.name):
        seconds, logliks = time_fits(fit_reference, build_arrays, job).T
        cells = [job.name, format_duration(np.median(seconds))]
        if job.formula == CROSSED and not abs(-2 * logliks[0] - INSTEVAL_CRITERION) < 1e-5:
            failed, cells[1] = True, f"{cells[1]}, wrong criterion {-2 * logliks[0]:.5f}"
        for installed, supports_crossed, run in peers.values():
            if not installed or (job.formula == CROSSED and not supports_crossed):
                cells.append("one factor only" if installed else "not installed")
                continue
            peer_seconds, peer_logliks = run(job).T
            peer_median = np.median(peer_seconds)
            cells.append(f"{format_duration(peer_median)} ({peer_median / np.median(seconds):.3g}×)")
            if failure_count := np.count_nonzero(~(logliks - peer_logliks < 1e-3)):
                cells[-1] += f", short of the optimum in {failure_count} of {len(peer_logliks)}"
            if (peer_logliks > logliks + LOGLIK_TOLERANCE).any():
                failed, cells[-1] = True, cells[-1] + ", above our optimum"
        print(f"| {' | '.join(cells)} |", flush=True)
    print("\nMedians, and each peer's time over lmparity's. Log-likelihoods match to 1e-3 unless noted.")
    if not has_lme4 and not arguments.sweep:
        print("InstEval was not run: its data come from lme4.")
    return failed


if __name__ == "__main__":
    for library in ("OPENBLAS", "OMP", "MKL", "RAYON"):  # for R, and for the peers, which load later
        os.environ[f"{library}_NUM_THREADS"] = "1"
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        sys.exit(main())
