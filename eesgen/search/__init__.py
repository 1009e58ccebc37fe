"""Meeting a spec: proposals, their improvement on the solver, and the final check."""
