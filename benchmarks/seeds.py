"""The default run on statsmodels under many seeds: false positives, and the share of each verdict.

python benchmarks/seeds.py [FIRST] [COUNT]
"""

import sys
from collections import Counter

from parity_tests.harness.run.plan import plan_cases
from parity_tests.harness.run.runner import Run
from parity_tests.harness.subjects import load_subject


def main(first=0, count=200):
    subject, total, highest = load_subject("statsmodels"), Counter(), Counter()
    fixed = plan_cases(subject, 1)[:-1]
    fixed_outcomes = Run(subject).add(fixed).outcomes
    for seed in range(first, first + count):
        run = Run(subject, outcomes=list(fixed_outcomes)).add(
            plan_cases(subject, seed=seed, include_fixed=False)
        )
        counts = Counter(outcome.verdict.value for outcome in run.outcomes)
        total += counts + Counter(failed_runs=not run.passed)
        highest |= {
            verdict: round(verdict_count / counts.total(), 3) for verdict, verdict_count in counts.items()
        }
        for case in dict.fromkeys(outcome.case for outcome in run.outcomes if outcome.failed):
            failures = [o for o in run.outcomes if o.failed and o.case == case]
            print(f"seed {seed}: {case} {failures[0].quantity} and {len(failures) - 1} more", flush=True)
    print(f"Totals over {count} seeds: {dict(total)}\nHighest share in one run: {dict(highest)}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
