"""The periodic method of moments, on arrays. `solve.solve` is the entry point."""
