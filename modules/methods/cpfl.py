"""C-PFL (Liu et al., ICLR 2025, Algorithm 1).

A sampled client updates its personal v with the shared u fixed, then u with the new v fixed. The server
takes the mean of u. Absent clients keep v and get the new u.
"""

from fedloom.federation.clients import Clients
from fedloom.federation.phase import Phase
from fedloom.methods.base import Method
from fedloom.models.parts import Part


class CPFL(Method):
    def personal_part(self) -> Part:
        return self.part(*self.settings.personal)

    def phases(self, clients: Clients) -> list[Phase]:
        return [self.personal_phase(), self.phase(self.shared)]
