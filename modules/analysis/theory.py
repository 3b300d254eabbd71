"""Sets the bound that covers a run beside what the run measured."""

import dataclasses
import math
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from fedloom.analysis import bounds
from fedloom.analysis.bounds import Constants, Plan
from fedloom.analysis.constants import LocalEstimate, Objective, combine, estimate_locally
from fedloom.analysis.trained_run import TrainedRun
from fedloom.federation.batching import batch_count
from fedloom.federation.state import State
from fedloom.methods.base import Method, Setup, label_counts
from fedloom.randomness import stream

CLIENTS, SAMPLES = 5, 64  # behind each estimate
STABILITY_THEOREMS = ("cpfl", "fedrep", "dpfl", "dfedavg", "fedavg", "local")


def client_objective(run: TrainedRun, client: int, state: State, personal: set[str]) -> Objective:
    model = run.model(client, state)
    rows = stream(run.models.seed, "constants", client).permutation(run.partition.train[client])[:SAMPLES]
    images, labels = run.images(rows), run.labels(rows)
    named = {name: value for name, value in model.named_parameters() if value.requires_grad}
    parts = [
        [name for name in named if (name.removeprefix("network.") in personal) == own]
        for own in (False, True)
    ]

    def losses(u: Tensor, v: Tensor, samples: slice) -> Tensor:
        weights = {
            name: piece.view_as(named[name])
            for names, flat in zip(parts, (u, v), strict=True)
            for name, piece in zip(names, flat.split([named[name].numel() for name in names]), strict=True)
        }
        logits = torch.func.functional_call(model, weights, (images[samples],))
        return functional.cross_entropy(logits, labels[samples], reduction="none")

    u, v = (torch.cat([images.new_empty(0), *(named[name].flatten() for name in names)]) for names in parts)
    return Objective(u, v, losses, len(rows))


def local_estimates(run: TrainedRun, method: Method, personal: set[str]) -> list[list[LocalEstimate]]:
    """At the first weights and at the kept ones."""
    clients = stream(run.models.seed, "constants").permutation(run.models.members)[:CLIENTS].tolist()
    batch_size = run.settings.train.batch_size
    return [
        [estimate_locally(client_objective(run, client, state, personal), batch_size) for client in clients]
        for state in (State(method.initial, {}), run.models.state())
    ]


def training_plan(run: TrainedRun, method: Method) -> Plan:
    sizes = method.sizes[: method.members].numpy()
    batches = float(batch_count(sizes, method.train.batch_size).mean())
    main = method.phase(method.whole)
    personal = method.personal_phase() if hasattr(method.settings, "personal_steps") else main
    steps_u, steps_v = (phase.steps or phase.epochs * batches for phase in (main, personal))
    plan = Plan(method.members, len(method.sample(1)), float(sizes.mean()), run.record["selected_round"])
    if method.shared:
        plan = dataclasses.replace(plan, K_u=steps_u, mu_u=main.lr)
    if method.personal:
        plan = dataclasses.replace(plan, K_v=steps_v, mu_v=personal.lr)
    return plan


def stability_bounds(c: Constants, plan: Plan, graph_lambda: float | None) -> dict[str, float]:
    best = partial(bounds.at_best_tau, plan=plan)
    if not plan.K_u:
        return {"Local (Table 2)": best(partial(bounds.local_bound_at, c, plan))}
    if graph_lambda is not None:
        kappa = bounds.kappa(graph_lambda, 1 - bounds.exponent(c, plan))
        return {
            "D-PFL (10)": best(partial(bounds.dpfl_bound_at, c, plan, kappa)),
            "D-PFL (11)": bounds.dpfl_bound(c, plan, kappa),
        }
    if not plan.K_v:
        return {"FL (Table 2)": best(partial(bounds.fl_bound_at, c, plan))}
    return {
        "C-PFL (8)": best(partial(bounds.cpfl_bound_at, c, plan)),
        "C-PFL (9)": bounds.cpfl_bound(c, plan),
    }


def _result(
    name: str, value: float, ceiling: float, conditions: dict[str, bool], **measured: Any
) -> dict[str, Any]:
    return {
        "name": name,
        "value": value if math.isfinite(value) else None,
        "vacuous": not value <= ceiling,
        "unmet": [condition for condition, met in conditions.items() if not met],
        **measured,
    }


def convergence_result(
    method: Method, c: Constants, plan: Plan, points: list[list[LocalEstimate]]
) -> dict[str, Any]:
    smoothness = max(c.L_u, c.L_v, c.L_uv)
    sizes = method.sizes[: method.members].sort().values
    most = float(sizes[-plan.n :].sum())
    terms = bounds.FedSimSupTerms(
        L=smoothness,
        G=c.G,
        sigma=max(c.sigma_u, c.sigma_v),
        initial_gap=max(estimate.loss for estimate in points[0]),  # cross-entropy is at least 0
        eta=plan.mu_u * smoothness,
        T=method.train.rounds,
        r=plan.n / plan.m,
        tau_s=plan.K_v,
        tau_theta=plan.K_u,
        lambda_i=most / (most + plan.n * float(sizes[0])),
        C=method.settings.C,
        gamma=method.settings.gamma,
    )
    conditions = {
        "train.lr_schedule: horizon": method.train.lr_schedule == "horizon",
        f"eta = lr x L below 1 (it is {terms.eta:.3g})": terms.eta < 1,
        "one rate for both phases": plan.mu_u == plan.mu_v,
    }
    squares = [float(own.gradient_v.square().sum() + 2 * own.gradient_u.square().sum()) for own in points[-1]]
    return _result(
        "FedSimSup (31)",
        bounds.fedsimsup_bound(terms),
        3 * c.G**2,  # what the bounded gradient gives by itself
        conditions,
        measured=float(np.mean(squares)),
        measured_name="squared gradient norm of the kept models",
    )


def bound_report(run: TrainedRun, figures: dict[str, float]) -> dict[str, Any]:
    """`results` is empty for a method that no theorem covers."""
    settings, saved = run.settings, run.models
    counts = label_counts(run.store.labels, run.partition.train, len(saved.data.classes))
    method: Method = saved.method_class(Setup(settings, saved.data, saved.seed, counts, run.partition.unseen))
    graph_lambda = figures.get("graph_lambda")
    plan, personal = training_plan(run, method), method.personal
    if graph_lambda == 1:  # Theorem 2 needs a connected graph; without one, every weight is personal
        steps, rate = max(plan.K_u, plan.K_v), max(plan.mu_u, plan.mu_v)
        plan, personal = dataclasses.replace(plan, K_u=0, mu_u=0, K_v=steps, mu_v=rate), method.whole
    points = local_estimates(run, method, set(personal))
    c = combine(points)
    absent = [name for name in ("u", "v") if not len(getattr(points[0][0], f"gradient_{name}"))]
    shown = {name: value for name, value in vars(c).items() if not set(name.partition("_")[2]) & set(absent)}
    results = []
    if settings.method.name == "fedsimsup":
        results.append(convergence_result(method, c, plan, points))
    elif settings.method.name in STABILITY_THEOREMS:
        shown["p"] = bounds.exponent(c, plan)
        conditions = {
            "stability.perturb: one_sample": settings.stability.perturb == "one_sample",
            "train.lr_schedule: inverse": settings.train.lr_schedule == "inverse",
            f"p = lr x L below 1 (it is {shown['p']:.3g})": shown["p"] < 1,
            "no momentum": not (settings.train.momentum or getattr(settings.method, "momentum", 0)),
        }
        values = stability_bounds(c, plan, graph_lambda)
        measured = {"measured": figures.get("loss_difference"), "measured_name": "loss_difference"}
        results = [_result(name, value, c.U, conditions, **measured) for name, value in values.items()]
        order = bounds.excess_risk_order(min(values.values()), plan.T, (graph_lambda or 0) * bool(plan.K_u))
        shown |= {"excess_risk_order": order} if math.isfinite(order) else {}
    return {"constants": shown, "results": results}
