"""Every client trains alone, in the rounds in which it is sampled, so step counts match the other methods."""

from fedloom.methods.base import Method
from fedloom.models.parts import Part


class Local(Method):
    def personal_part(self) -> Part:
        return self.whole
