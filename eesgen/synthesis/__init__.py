"""Designs for any stack: a circuit proposes, a model tunes, and the solver corrects and judges."""
