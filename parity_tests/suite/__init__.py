"""The parity tests. Each topic's tests show a formula in numpy, statsmodels' call, and the comparison.

`assert_parity` compares a value with that of `reference_impl`, within the tolerance that
`parity_tests/harness/comparison/tolerance.py` defines.
"""
