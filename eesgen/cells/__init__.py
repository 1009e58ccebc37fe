"""The cell: its octant code, its class and its geometry."""
