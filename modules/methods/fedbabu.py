"""FedBABU (Oh, Kim and Yun, ICLR 2022): the head keeps its initial values until a client fine-tunes."""

from fedloom.federation.clients import Clients
from fedloom.federation.phase import Phase
from fedloom.federation.state import Weights
from fedloom.methods.base import Method
from fedloom.models.parts import Part


class FedBABU(Method):
    def personal_part(self) -> Part:
        return self.part("head")

    def phases(self, clients: Clients) -> list[Phase]:
        return [self.phase(self.shared)]

    def personalize(self, clients: Clients) -> Weights:
        clients.train(self.phase(self.whole, epochs=self.settings.finetune_epochs))
        return clients.select(self.whole)
