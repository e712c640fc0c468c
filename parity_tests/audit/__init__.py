"""Checks of a user's own fits."""
