"""Small frozen records that the other packages exchange."""
