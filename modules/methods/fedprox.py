"""FedProx (Li et al., MLSys 2020): FedAvg with a pull to the received model. Every client does full work."""

from fedloom.federation.clients import Clients
from fedloom.federation.phase import Phase
from fedloom.methods.base import Method


class FedProx(Method):
    def phases(self, clients: Clients) -> list[Phase]:
        return [self.phase(self.whole, pull=self.settings.mu, anchor=clients.received)]
