"""FedBN (Li et al., ICLR 2021): FedAvg whose normalisation layers, statistics included, stay personal."""

from fedloom.methods.base import Method
from fedloom.models.parts import Part


class FedBN(Method):
    def personal_part(self) -> Part:
        return self.part("norm")
