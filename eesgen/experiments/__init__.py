"""The papers' other data sets, their metrics, and comparisons of methods."""
