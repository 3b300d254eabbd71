"""Ditto (Li et al., ICML 2021): FedAvg, and beside it a personal model pulled to the received one."""

import dataclasses

from fedloom.federation.clients import Clients
from fedloom.federation.messages import Upload
from fedloom.federation.state import State
from fedloom.methods.base import Method, Setup


class Ditto(Method):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self.personal = self.whole  # a second model, so both parts are whole

    def initial_state(self) -> State:
        return self.state_with(on_server=self.whole, on_clients=self.whole)

    def local_update(self, clients: Clients) -> Upload:
        epochs = self.settings.personal_epochs
        length = {} if epochs is None else {"epochs": epochs}
        clients.train(self.phase(self.whole, pull=self.settings.pull, anchor=clients.received, **length))

        copies = dataclasses.replace(clients, weights=dict(clients.weights))
        copies.receive(self.whole)
        return super().local_update(copies)
