"""Records and utilities that every other package uses."""
