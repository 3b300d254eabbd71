"""Claims that a study tests."""

from typing import Annotated

from pydantic import Field

from fedloom.settings.base import Section, one_of

CLAIM_METRICS = (
    "test_accuracy",
    "test_accuracy_by_client",
    "test_loss",
    "train_accuracy",
    "train_loss",
    "validation_accuracy",
    "generalization_gap",
    "generalization_gap_error",
    "parameter_distance",
    "parameter_distance_shared",
    "parameter_distance_personal",
    "parameter_distance_relative",
    "loss_difference",
    "loss_difference_max",
    "consensus_distance",
    "bytes_sent",
    "busiest_node_bytes",
)


class Comparison(Section):
    model_config = Section.model_config | {"coerce_numbers_to_str": True}

    metric: Annotated[str, one_of(*CLAIM_METRICS)] = Field(description="A column of `history.csv`")
    higher: str = Field(description="The run where the claim expects the higher value")
    lower: str = Field(description="The run where it expects the lower value")
    over: Annotated[str, one_of("last_round", "all_rounds")] = Field(
        "last_round",
        description="Compare the `last_round`, or the mean over `all_rounds` (for speed of convergence)",
    )

    @property
    def needs_twin(self) -> bool:
        return self.metric.startswith(("parameter_distance", "loss_difference"))


class Claim(Section):
    statement: str = Field(description="The claim in words")
    expect: tuple[Comparison, ...] = Field(min_length=1, description="The comparisons that must all hold")
