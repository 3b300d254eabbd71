"""LG-FedAvg (Liang et al., 2020). As in the paper, the head is shared; there is no FedAvg warm start."""

from fedloom.methods.fedper import FedPer


class LGFedAvg(FedPer):
    """FedPer whose `personal` setting defaults to the extractor."""
