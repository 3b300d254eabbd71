"""FedAvg (McMahan et al., AISTATS 2017): sampled clients train the whole model, and the server averages."""

from fedloom.methods.base import Method


class FedAvg(Method):
    """The base class's defaults, unchanged."""
