"""FedRep (Collins et al., ICML 2021), or FedAlt (Pillutla et al., ICML 2022) with another personal part.

The authors' final tuning of all heads is left out.
"""

from fedloom.methods.cpfl import CPFL


class FedRep(CPFL):
    """C-PFL whose settings default to two head epochs and a mean weighted by size."""
