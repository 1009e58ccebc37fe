"""Running the solver over a batch: pieces, workers and resume."""
