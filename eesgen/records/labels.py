"""The user's own labels: /label is an index into the attribute `label_names`."""

UNLABELLED = 255
