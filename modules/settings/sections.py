"""The sections that say how a run trains and what is measured."""

from typing import Annotated

from pydantic import Field

from fedloom.settings.base import Count, Momentum, NonNegative, Positive, PositiveCount, Section, one_of

MODELS = ("lenet5", "lenet5_small", "resnet18", "vgg11")


class ModelSettings(Section):
    name: Annotated[str, one_of(*MODELS, importable=True)] = Field(
        "lenet5", description="`lenet5`, `lenet5_small`, `resnet18`, `vgg11` or `package.module:factory`"
    )
    norm: Annotated[str, one_of("batch", "group", "none")] = Field(
        "batch", description="Normalisation after each convolution: `batch`, `group` or `none`"
    )


class TrainSettings(Section):
    rounds: int = Field(30, ge=1, le=1_000_000, description="Communication rounds")
    participation: float = Field(
        0.2, gt=0, le=1, description="Share of clients sampled a round. Gossip methods train every client"
    )
    epochs: Count = Field(3, description="Local epochs of the main phase")
    steps: PositiveCount | None = Field(
        None, description="Local steps of the main phase, in place of `epochs`"
    )
    batch_size: PositiveCount = Field(
        32, description="Images a step. A last batch of one joins the one before"
    )
    lr: NonNegative = Field(0.1, description="SGD's learning rate")
    lr_schedule: Annotated[str, one_of("constant", "cosine", "exponential", "inverse", "horizon")] = Field(
        "constant",
        description="`constant`; `cosine` or `exponential` over rounds; `inverse`, lr / (tK + k + 1) "
        "at step k of K in round t; `horizon`, lr / (K sqrt(rounds))",
    )
    lr_decay: float = Field(0.998, gt=0, le=1, description="Factor a round of the `exponential` schedule")
    momentum: Momentum = Field(0.0, description="SGD's momentum, reset at each phase")
    weight_decay: NonNegative = Field(0.0, description="L2 penalty on the part being trained")
    augment: bool = Field(
        False, description="Random crop (padding an eighth of the side) and horizontal flip"
    )
    clip_norm: Positive | None = Field(
        10.0, description="Largest norm of a client's gradient. Null: no clipping"
    )
    eval_every: PositiveCount = Field(
        1, description="Rounds between evaluations. The last round always has one"
    )
    train_loss_every: PositiveCount | None = Field(
        None, description="Rounds between passes for the train loss and the gap. Null: as `eval_every`"
    )
    select_round: Annotated[str, one_of("last", "validation")] = Field(
        "last", description="Keep the models of the `last` round, or of the best one on `validation` data"
    )


class StabilitySettings(Section):
    perturb: Annotated[str, one_of("none", "control", "one_sample", "every_client")] = Field(
        "none",
        description="How a twin federation's data differs: `one_sample` in all, one on `every_client`, "
        "not at all (`control`), or `none` for no twin",
    )


class EvaluateSettings(Section):
    target_accuracy: float = Field(0.6, ge=0, le=1, description="Report the first round that reaches this")
    bounds: bool = Field(False, description="Estimate the theory's constants and evaluate its bounds")


class CamSettings(Section):
    images: int = Field(8, ge=0, le=64, description="Test images in the picture")
    show_images: bool = Field(
        True, description="`false` draws the maps alone, for images that you may not share"
    )
    scored_images: int = Field(200, ge=0, le=100_000, description="Test images behind the figures of merit")
    removed_fraction: float = Field(
        0.2, gt=0, lt=1, description="Share of hottest pixels removed to measure the fall in confidence"
    )


class ComputeSettings(Section):
    accelerator: Annotated[str, one_of("auto", "cpu", "cuda")] = Field(
        "auto", description="`cpu`, `cuda`, or `auto` for CUDA where there is one"
    )
    precision: Annotated[str, one_of("32", "bf16-mixed")] = Field("32", description="`32` or `bf16-mixed`")
    checkpoint_seconds: NonNegative = Field(
        60.0, description="Time between checkpoints, stretched if writing them would take over 4% of it"
    )
    workers: Annotated[int, Field(ge=1, le=1024)] | None = Field(
        None, description="Threads of a process. Null: one a core, or one a GPU"
    )
    stack: PositiveCount | None = Field(
        None, description="Most clients in one kernel. Null: chosen from the model's size. 1: one at a time"
    )
    devices: PositiveCount = Field(1, description="Processes (GPUs) a machine that share a round's clients")
    nodes: PositiveCount = Field(1, description="Machines that share a round's clients")


class PaperFigures(Section):
    test_accuracy: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="A published final accuracy, which the report sets beside the measured one"
    )
    rounds_to_target: PositiveCount | None = Field(
        None, description="Likewise for rounds to the target accuracy"
    )
