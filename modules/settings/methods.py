"""Each method's own settings. They live apart from the methods so that checking them needs no torch."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from fedloom.settings.base import Count, Momentum, NonNegative, Positive, PositiveCount, Section, one_of
from fedloom.settings.sections import MODELS

TOPOLOGIES = ("full", "ring", "grid", "exponential", "regular", "random", "disconnected", "edges")


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Layers = Annotated[tuple[str, ...], BeforeValidator(_as_list)]
Weighting = Annotated[str, one_of("size", "uniform")]
Supervisor = Annotated[str, one_of(*MODELS, "none", importable=True)]
WEIGHTING = "Weight of a client in the server's mean: its training `size`, or `uniform`"
PERSONAL = "Layers that stay on the client: `head`, `extractor`, `norm`, `all`, or names of submodules"
PERSONAL_EPOCHS = "Epochs on the personal part, before the main phase"


class MethodSettings(Section):
    name: str = Field("cpfl", description="A built-in method, or `package.module:Class`")


class AveragingSettings(MethodSettings):
    weighting: Weighting = Field("size", description=WEIGHTING)


class PersonalPhaseSettings(MethodSettings):
    personal_epochs: Count = Field(1, description=PERSONAL_EPOCHS)
    personal_steps: PositiveCount | None = Field(None, description="Steps in place of `personal_epochs`")
    personal_lr: NonNegative | None = Field(None, description="Rate of that phase. Null: `train.lr`")


class SplitSettings(MethodSettings):
    personal: Layers = Field(("head",), description=PERSONAL)


class GossipSettings(MethodSettings):
    topology: Annotated[str, one_of(*TOPOLOGIES)] = Field(
        "regular", description=", ".join(f"`{name}`" for name in TOPOLOGIES)
    )
    neighbours: PositiveCount = Field(4, description="Degree of `regular` and `random`")
    edges: tuple[tuple[Count, Count], ...] = Field(
        (), description="Pairs of clients, counted from 0, for `topology: edges`"
    )


class CPFLSettings(PersonalPhaseSettings, SplitSettings):
    weighting: Weighting = Field("uniform", description=WEIGHTING)


class DPFLSettings(GossipSettings, PersonalPhaseSettings, SplitSettings):
    pass


class DFedAvgSettings(GossipSettings):
    momentum: Momentum | None = Field(None, description="0.9 gives DFedAvgM. Null: `train.momentum`")


class FedSimSupSettings(PersonalPhaseSettings):
    personal_epochs: Count = Field(2, description="Epochs on the supervisor, before the main phase")
    supervisor: Annotated[tuple[Supervisor, ...], BeforeValidator(_as_list), Field(min_length=1)] = Field(
        ("lenet5_small",), description="A model name, `none`, or a list of these dealt to the clients in turn"
    )
    architecture: Annotated[str, one_of("parallel", "serial")] = Field(
        "parallel",
        description="`parallel` sums two models' logits; `serial` feeds features to a personal head",
    )
    similarity: bool = Field(True, description="Weight sampled clients by label similarity. False: equally")
    C: NonNegative = Field(40.0, description="Mixing fades from round C x rounds^gamma")
    gamma: float = Field(3 / 7, ge=0, le=1, description="See `C`")


class FedProxSettings(AveragingSettings):
    mu: NonNegative = Field(1.0, description="Strength of the pull to the received model")


class FedPerSettings(AveragingSettings, SplitSettings):
    pass


class LGFedAvgSettings(FedPerSettings):
    personal: Layers = Field(("extractor",), description=PERSONAL)


class FedRepSettings(CPFLSettings):
    personal_epochs: Count = Field(2, description=PERSONAL_EPOCHS)
    weighting: Weighting = Field("size", description=WEIGHTING)


class FedBABUSettings(AveragingSettings):
    finetune_epochs: Count = Field(
        5, description="Epochs on a copy of the whole model before each evaluation"
    )


class DittoSettings(AveragingSettings):
    pull: NonNegative = Field(1.0, description="Lambda: the personal model's pull to the received one")
    personal_epochs: Count | None = Field(
        None, description="Epochs on the personal model. Null: as the main phase"
    )


class PerFedAvgSettings(MethodSettings):
    variant: Annotated[str, one_of("hessian_free", "first_order")] = Field(
        "hessian_free", description="`hessian_free` or `first_order`"
    )
    local_steps: PositiveCount = Field(4, description="Tau: meta steps a round, in place of `train.epochs`")
    inner_lr: NonNegative = Field(
        0.001, description="Alpha: the adaptation step. The outer one is `train.lr`"
    )
    delta: Positive = Field(0.001, description="Step of the finite difference for Hessian-vector products")
    finetune_epochs: Count = Field(3, description="Epochs on a copy of the model before each evaluation")
    finetune_lr: NonNegative | None = Field(None, description="Rate of that fine-tuning. Null: `train.lr`")
    weighting: Weighting = Field("uniform", description=WEIGHTING)


class FedProtoSettings(MethodSettings):
    alignment: NonNegative = Field(1.0, description="Lambda: weight of the distance to the class prototypes")


class FedPACSettings(PersonalPhaseSettings):
    personal_lr: NonNegative | None = Field(0.1, description="Rate of the head's phase. Null: `train.lr`")
    alignment: NonNegative = Field(1.0, description="Lambda: weight of the distance to the class centroids")
    combine_heads: bool = Field(True, description="Mix the sampled clients' heads. False: each keeps its own")


class PFedFDASettings(MethodSettings):
    ridge: Positive = Field(1.0, description="Rho: multiple of the identity added to local covariances")
    single_beta: bool = Field(False, description="One local weight for both means and covariance")
    beta: Annotated[float, Field(ge=0, le=1)] | None = Field(
        None, description="A fixed local weight. Null: fitted by cross-validation"
    )
    clean_pass: bool = Field(False, description="Estimate from one pass after training, not from its steps")


class FedASSettings(MethodSettings):
    alignment_epochs: Count = Field(
        1, description="Epochs that align the received extractor with the old one"
    )
    alignment_lr: NonNegative = Field(0.01, description="Rate of that alignment")
    alignment_batch_size: PositiveCount = Field(16, description="Batch size of that alignment")
    weighting: Annotated[str, one_of("fisher", "size")] = Field(
        "fisher", description="Weight of a client in the mean: its `fisher` trace, or its training `size`"
    )


# name -> (class in fedloom.methods.<name>, its settings)
METHODS: dict[str, tuple[str, type[MethodSettings]]] = {
    "cpfl": ("CPFL", CPFLSettings),
    "dpfl": ("DPFL", DPFLSettings),
    "fedsimsup": ("FedSimSup", FedSimSupSettings),
    "local": ("Local", MethodSettings),
    "fedavg": ("FedAvg", AveragingSettings),
    "dfedavg": ("DFedAvg", DFedAvgSettings),
    "fedprox": ("FedProx", FedProxSettings),
    "perfedavg": ("PerFedAvg", PerFedAvgSettings),
    "fedrep": ("FedRep", FedRepSettings),
    "fedproto": ("FedProto", FedProtoSettings),
    "fedpac": ("FedPAC", FedPACSettings),
    "pfedfda": ("PFedFDA", PFedFDASettings),
    "fedas": ("FedAS", FedASSettings),
    "fedper": ("FedPer", FedPerSettings),
    "fedbabu": ("FedBABU", FedBABUSettings),
    "lgfedavg": ("LGFedAvg", LGFedAvgSettings),
    "ditto": ("Ditto", DittoSettings),
    "fedbn": ("FedBN", AveragingSettings),
}


def method_path(name: str) -> str:
    """The import path of a built-in or a user's method."""
    return f"fedloom.methods.{name}:{METHODS[name][0]}" if name in METHODS else name
