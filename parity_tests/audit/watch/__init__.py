"""Check the fits made by a script that `lmparity watch` runs, or by tests under `pytest --check-fits`.

These modules load before the user's code, so they import no numerical library until there is a fit.
"""
