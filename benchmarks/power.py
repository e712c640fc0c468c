"""Mutation test: swaps one operator at a time in a temporary copy of statsmodels, and runs the default run.

    python benchmarks/power.py [SAMPLE] [SEED]

The faults are drawn from every arithmetic operator in the functions that the default run calls. A case that
never reaches the faulty line cannot change, so only the others are rerun. Then it tries those of
regressions.py.
"""

import ast
import multiprocessing
import random
import shutil
import sys
import tempfile
from collections import Counter, defaultdict
from importlib.util import find_spec
from pathlib import Path

import regressions

from parity_tests.harness.run.plan import plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects import load_subject

FILES = [
    *(f"regression/{name}.py" for name in ("linear_model", "_prediction", "mixed_linear_model")),
    *(f"stats/{name}.py" for name in ("sandwich_covariance", "anova", "outliers_influence", "contrast")),
    *("base/model.py", "tools/tools.py"),
]
SWAPS = {ast.Add: ast.Sub, ast.Sub: ast.Add, ast.Mult: ast.Div, ast.Div: ast.Mult, ast.Pow: ast.Mult}
TIMEOUT_SECONDS = 300  # a mutant that takes longer counts as caught


def summarise_outcomes(outcomes):
    return [(o.quantity, o.verdict.value, repr(o.value)) for o in outcomes]


def trace_default_run(files):
    """Return the cases that reach each line, and each case's outcomes."""
    subject, reached, outcomes = load_subject("statsmodels"), defaultdict(list), {}
    for name in plan_cases(subject):
        lines = set()

        def record_line(frame, event, arg, lines=lines):
            if frame.f_code.co_filename in files:
                lines.add((frame.f_code.co_filename, frame.f_lineno))
                return record_line

        sys.settrace(record_line)
        run = Run(subject).add([name])
        sys.settrace(None)
        assert not any(outcome.failed for outcome in run.outcomes), f"{name} fails with no fault injected"
        outcomes[name] = summarise_outcomes(run.outcomes)
        for line in lines:
            reached[line].append(name)
    return reached, outcomes


def run_mutant(expected):
    try:
        subject, changed = load_subject("statsmodels"), set()
    except Exception:
        return "caught", "on import"
    for name, before in expected.items():
        outcomes = Run(subject).add([name]).outcomes
        if failed := [outcome.quantity for outcome in outcomes if outcome.failed]:
            return "caught", failed[0]
        changed |= {f"{id} {verdict}" for id, verdict, _ in set(summarise_outcomes(outcomes)) - set(before)}
    return (
        ("survived, values changed", ", ".join(sorted(changed)[:6]))
        if changed
        else ("survived, no value changed", "")
    )


def call_in_subprocess(function, *args):
    """Return `function(*args)` from a new process, which imports statsmodels again."""
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(function, args).get(TIMEOUT_SECONDS)


def find_mutation_sites(file, reached):
    """Return each operator in a function that was called, and the cases that reach it."""
    tree, sites = ast.parse(Path(file).read_text()), {}
    for function in ast.walk(tree):
        if isinstance(function, ast.FunctionDef):
            span = range(function.body[0].lineno, function.end_lineno + 1)
            if any((file, line) in reached for line in span):
                for node in (node for part in function.body for node in ast.walk(part)):
                    if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in SWAPS:
                        sites[node] = (file, tree, node, function.name, reached.get((file, node.lineno), []))
    return list(sites.values())


def main(sample=100, seed=0):
    with tempfile.TemporaryDirectory() as directory:
        copy = Path(directory, "statsmodels")
        shutil.copytree(
            Path(find_spec("statsmodels").origin).parent, copy, ignore=shutil.ignore_patterns("tests")
        )
        sys.path.insert(0, directory)
        sys.dont_write_bytecode = True
        files = [str(copy / file) for file in FILES]
        reached, outcomes = call_in_subprocess(trace_default_run, set(files))
        sites = [site for file in files for site in find_mutation_sites(file, reached)]
        results = Counter()
        for file, tree, node, function, names in random.Random(seed).sample(sites, min(sample, len(sites))):
            original, operator, before = Path(file).read_text(), node.op, ast.unparse(node)
            node.op = SWAPS[type(operator)]()
            Path(file).write_text(ast.unparse(tree))
            node.op = operator
            try:
                result = (
                    call_in_subprocess(run_mutant, {name: outcomes[name] for name in names})
                    if names
                    else ("not reached", "")
                )
            except multiprocessing.TimeoutError:
                result = "caught", "timeout"
            Path(file).write_text(original)
            results[result[0]] += 1
            if result[0] != "caught":
                print(
                    f"{result[0]}: {Path(file).name}:{node.lineno} {function}: {before[:70]}  {result[1]}",
                    flush=True,
                )
    print(f"Of {results.total()} faults drawn from {len(sites)}: {dict(results)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
    regressions.main()
