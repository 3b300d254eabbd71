"""Evaluation, stability, bounds and class activation maps."""
