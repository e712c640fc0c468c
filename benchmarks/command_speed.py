"""Each command on small and large inputs, and the default run beside statsmodels' own tests.

It imports no numerical library, because a child's peak memory counts what it inherits. See `make bench`.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
STATSMODELS_TESTS = [
    *(f"regression.tests.test_{name}" for name in ("regression", "robustcov", "predict", "lme")),
    *(f"stats.tests.test_{name}" for name in ("contrast", "anova", "influence", "diagnostic")),
]
FORMULAS = {"linear": "y ~ a + b + c + d + e", "mixed": "y ~ a + (a | g)"}
SUBJECT = """
import numpy as np
from parity_tests import parametrize

def fit(case):
    Q, R = np.linalg.qr(case.X)
    return {"lm.coef": np.linalg.solve(R, Q.T @ case.y)}

@parametrize(fit)
def test_parity(check):
    check()
"""
TABLE = """
import sys, numpy as np, pandas as pd
n, rng = int(sys.argv[1]), np.random.default_rng()
d = pd.DataFrame(rng.normal(size=(n, 5)), columns=list("abcde")).assign(g=np.arange(n) // 10)
effects = rng.normal(size=(n // 10, 2))[d.g]
d.assign(y=d.a + effects[:, 0] + effects[:, 1] * d.a + rng.normal(size=n)).to_csv("d.csv", index=False)
"""


def time_command(label, directory, program, *args, statuses=(0,)):
    start = time.perf_counter()
    child = subprocess.Popen([BIN / program, *args], cwd=directory, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    seconds, child.returncode = time.perf_counter() - start, status >> 8
    assert child.returncode in statuses, f"{label} exited with {child.returncode}"
    print(f"| {label} | {seconds:.2f} s | {usage.ru_maxrss / 1000:.0f} MB |", flush=True)
    return seconds


def main(directory):
    print("| Command | Time | Peak memory |\n|---|---|---|")
    suite = (
        "-q",
        "-p",
        "no:cacheprovider",
        "--pyargs",
        *(f"statsmodels.{name}" for name in STATSMODELS_TESTS),
    )
    statsmodels_seconds = time_command(
        "statsmodels' own tests of the same code", directory, "pytest", *suite, statuses=(0, 1)
    )
    ratio = statsmodels_seconds / time_command("`run`", directory, "lmparity", "run")
    Path(directory, "test_mine.py").write_text(SUBJECT)
    time_command(
        "`run` on a subject that gives `lm.coef`",
        directory,
        "lmparity",
        "run",
        "--subject",
        "test_mine.py:fit",
    )
    time_command("the same through pytest", directory, "pytest", "test_mine.py")
    for args in ("--help", "snapshot a.json", "diff a.json a.json", "explain lm.se", "book book.html"):
        time_command(f"`{args}`", directory, "lmparity", *args.split())

    Path(directory, "none.py").write_text("def fit(case): return {}")
    reference_only = {", reference only": ("--subject", "none.py:fit", "--json")}  # no subject values
    exact = {", `--exact`": ("--exact",)}
    variants_by_size = {
        100: (exact, exact),
        10_000: (exact, {}),
        100_000: (reference_only, reference_only),
        1_000_000: (reference_only, reference_only),
    }
    for n, variants_by_model in variants_by_size.items():
        subprocess.run([sys.executable, "-c", TABLE, str(n)], cwd=directory, check=True)
        for (kind, formula), variants in zip(FORMULAS.items(), variants_by_model, strict=True):
            default = {} if (kind, n) == ("mixed", 1_000_000) else {"": ()}  # MixedLM would take minutes
            for suffix, options in (default | variants).items():
                label = f"`check`, {kind}, {n:,} rows{suffix}"
                time_command(
                    label, directory, "lmparity", "check", "d.csv", formula, *options, statuses=(0, 1)
                )
    print(f"\nstatsmodels' own tests take {ratio:.1f} times as long as `lmparity run`.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(temporary_directory)
