"""Known defects: those of the libraries that lmparity checks, and those that users declare of their code."""
