"""The papers' bounds, as plain functions of their constants. Names follow the papers' symbols.

Stability: Liu et al., ICLR 2025, equations 8 to 11 and Table 2. Convergence: FedSimSup's equation 31.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from fedloom.methods.fading import mixing_fade


@dataclass(frozen=True)
class Constants:
    """Of the loss. A part that the model does not have keeps the defaults, which make its terms vanish."""

    U: float  # largest loss
    G: float  # largest gradient norm
    L_u: float = 1.0
    L_v: float = 1.0
    L_uv: float = 0.0
    sigma_u: float = 0.0
    sigma_v: float = 0.0
    delta_u: float = 0.0


@dataclass(frozen=True)
class Plan:
    """Of the training."""

    m: int  # clients
    n: int  # sampled a round
    S: float  # samples a client
    T: int  # rounds
    K_u: float = 0.0  # steps a round
    K_v: float = 0.0
    mu_u: float = 0.0  # base rates of the inverse schedule
    mu_v: float = 0.0

    @property
    def steps(self) -> float:
        return self.T * max(self.K_u, self.K_v)


def exponent(c: Constants, plan: Plan) -> float:
    """p, which the theorems need below 1."""
    return max(plan.mu_u * c.L_u, plan.mu_v * c.L_v)


def kappa(graph_lambda: float, alpha: float) -> float:
    """alpha is 1 - p. The formula is not monotone near 0, where Table 3 gives the value 0."""
    if graph_lambda == 0:
        return 0.0
    if graph_lambda >= 1 or not 0 < alpha < 1:
        return math.inf
    log = math.log(1 / graph_lambda)
    terms = (alpha / math.e) ** alpha / log**alpha + 2**alpha / ((1 - alpha) * math.e * log) + 2**alpha / log
    return terms / graph_lambda


def _growth(steps: float, tau: float, power: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float64(steps / tau) ** power)


def cpfl_bound_at(c: Constants, plan: Plan, tau: float) -> float:
    """Equation 8."""
    r_u = _growth(plan.T * plan.K_u, tau, plan.mu_u * c.L_u)
    r_v = _growth(plan.T * plan.K_v, tau, plan.mu_v * c.L_v)
    shared = r_u * 2 * c.G * (c.sigma_u + c.delta_u) / c.L_u
    personal = r_v * (1 + r_u * c.L_uv / c.L_u) * 2 * c.G * c.sigma_v / c.L_v
    return (plan.n * c.U * tau + shared + personal) / (plan.m * plan.S)


def cpfl_bound(c: Constants, plan: Plan) -> float:
    """Equation 9."""
    p = exponent(c, plan)
    noise = c.G * ((c.sigma_u + c.delta_u) / c.L_u + c.sigma_v / c.L_v)
    return 4 / (plan.m * plan.S) * noise ** (1 / (1 + p)) * (plan.n * c.U * plan.steps) ** (p / (1 + p))


def dpfl_bound_at(c: Constants, plan: Plan, graph_kappa: float, tau: float) -> float:
    """Equation 10. Its third term gets the G that the proof and equation 11 have and the print lacks."""
    p_u, p_v = plan.mu_u * c.L_u, plan.mu_v * c.L_v
    graph = 6 * math.sqrt(plan.m) * graph_kappa
    shared = (
        _growth(plan.T * plan.K_u, tau, p_u)
        * 2
        * c.G
        * (c.sigma_u + c.delta_u)
        * (1 + graph)
        / (plan.m * c.L_u)
    )
    coupled = (
        _growth(plan.T * plan.K_u, tau, p_v) * 2 * graph * c.G * c.sigma_v * c.L_uv / (plan.m * c.L_u * c.L_v)
    )
    personal = _growth(plan.T * plan.K_v, tau, p_v) * 2 * c.G * c.sigma_v / c.L_v
    return (c.U * tau + shared + coupled + personal) / plan.S


def dpfl_bound(c: Constants, plan: Plan, graph_kappa: float) -> float:
    """Equation 11."""
    p = exponent(c, plan)
    graph = 6 * math.sqrt(plan.m) * graph_kappa
    shared = (c.sigma_u + c.delta_u) * c.G * (1 + graph) / (c.L_u * plan.m)
    personal = c.sigma_v * c.G / c.L_v * (1 + graph * c.L_uv / (plan.m * c.L_u))
    return 4 / plan.S * (shared + personal) ** (1 / (1 + p)) * (c.U * plan.steps) ** (p / (1 + p))


def fl_bound_at(c: Constants, plan: Plan, tau: float) -> float:
    """Table 2, with the whole model as u."""
    drift = _growth(plan.steps, tau, plan.mu_u * c.L_u) * 2 * c.G * (c.sigma_u + c.delta_u) / c.L_u
    return (plan.n * c.U * tau + drift) / (plan.m * plan.S)


def local_bound_at(c: Constants, plan: Plan, tau: float) -> float:
    """Table 2, with the whole model as v."""
    return (c.U * tau + _growth(plan.steps, tau, plan.mu_v * c.L_v) * 2 * c.G * c.sigma_v / c.L_v) / plan.S


def at_best_tau(bound: Callable[[float], float], plan: Plan) -> float:
    """The minimum over tau in [1, TK]. A sum of powers of tau is convex in log tau, so there is one."""
    last = math.log(max(1.0, plan.steps))
    with np.errstate(all="ignore"):
        inner = minimize_scalar(lambda log: bound(math.exp(log)), bounds=(0, last), method="bounded").x
    return min(bound(math.exp(log)) for log in (last, inner, 0))


def excess_risk_order(stability: float, rounds: int, graph_lambda: float = 0.0) -> float:
    """Corollaries 1 and 2, up to unknown constants. A server counts as lambda = 0."""
    return stability + (math.inf if graph_lambda >= 1 else 1 / ((1 - graph_lambda) ** 2 * math.sqrt(rounds)))


@dataclass(frozen=True)
class FedSimSupTerms:
    L: float
    G: float
    sigma: float
    initial_gap: float  # first loss minus the loss's lower bound
    eta: float
    T: int
    r: float  # participation
    tau_s: float
    tau_theta: float
    lambda_i: float
    C: float
    gamma: float


def fedsimsup_bound(x: FedSimSupTerms) -> float:
    """Equation 31 with exact sums. It bounds the mean over rounds of |grad_s|^2 + 2 |grad_theta|^2."""
    if not (x.eta and x.tau_s and x.tau_theta):
        return math.inf
    drift = [mixing_fade(t, x.T, x.C, x.gamma) * (2 * t + 1) for t in range(x.T)]
    harmonic_steps = 2 / (1 / x.tau_s + 1 / x.tau_theta)
    absent = (1 - x.r) * x.G**2 / (2 * x.r)
    return (
        x.L * x.initial_gap / (2 * math.sqrt(x.T) * x.r * x.eta)
        + 3 * x.eta**2 * x.G**2 / (2 * x.T)
        + x.eta * x.sigma**2 / (math.sqrt(x.T) * harmonic_steps)
        + absent * x.lambda_i * sum(drift) / x.T
        + absent * (x.lambda_i * x.eta) ** 2 * sum(term**2 for term in drift) / (x.T**1.5 * x.L)
    )
