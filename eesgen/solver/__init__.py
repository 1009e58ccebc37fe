"""The periodic method of moments, on arrays. `solve.solve` is the entry point.

docs/theory.md has the equations that these modules cite by number.
"""

REVISION = 3
"""Rises whenever the same problem may get another answer. Kept results of another are redone."""
