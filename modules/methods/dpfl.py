"""D-PFL (Liu et al., ICLR 2025, Algorithm 2): C-PFL's local update, then u_i <- sum_j W_ij u_j.

The paper prints u_i inside that sum, which we read as a slip.
"""

from fedloom.methods.cpfl import CPFL
from fedloom.methods.gossip import Gossip


class DPFL(Gossip, CPFL):
    pass
