"""Designs for any stack: circuits propose and tune them, and the solver corrects and judges."""
