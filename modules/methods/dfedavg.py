"""DFedAvg and, with momentum, DFedAvgM (Sun, Li and Wang, TPAMI 2023). The quantized variant is left out."""

from fedloom.federation.clients import Clients
from fedloom.federation.phase import Phase
from fedloom.federation.state import State
from fedloom.methods.gossip import Gossip


class DFedAvg(Gossip):
    def phases(self, clients: Clients) -> list[Phase]:
        momentum = self.train.momentum if self.settings.momentum is None else self.settings.momentum
        return [self.phase(self.whole, momentum=momentum)]

    def other_models(self, state: State) -> dict[str, State]:
        return {"of_mean_model": State(self.mean_shared(state), {})}
