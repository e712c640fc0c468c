"""Read users' tables and formulas, and build cases from them."""
