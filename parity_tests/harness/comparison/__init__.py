"""Compares a subject's values with the reference. docs/verdicts.md states the rule.

Read in this order: `reference` (expected values), `evaluation` (actual values), `engine` (the entry-wise
comparison), `tolerance` (the rule of `run`), and `outcomes` (the verdict).
"""
