"""A file for each format or picture."""
