"""FedPer (Arivazhagan et al., 2019), or FedSim (Pillutla et al., ICML 2022) with another personal part.

Both parts train together, and only the shared one is averaged.
"""

from fedloom.methods.base import Method
from fedloom.models.parts import Part


class FedPer(Method):
    def personal_part(self) -> Part:
        return self.part(*self.settings.personal)
