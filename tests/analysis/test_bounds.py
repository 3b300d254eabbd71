import dataclasses
import math
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from fedloom.analysis import bounds
from fedloom.analysis.bounds import Constants, FedSimSupTerms, Plan
from fedloom.analysis.constants import Objective, combine, estimate_locally

# p_u = 1/2 and p_v = 1/4; at tau = 4, R_u = 16 and R_v = 1.
C = Constants(U=3, G=2, L_u=5, L_v=10, L_uv=15, sigma_u=1, sigma_v=5, delta_u=4)
PLAN = Plan(m=4, n=2, S=100, T=4, K_u=16, K_v=1, mu_u=0.1, mu_v=0.025)


def test_stability_bounds_by_hand():
    assert bounds.cpfl_bound_at(C, PLAN, 4) == pytest.approx((24 + 4 * 4 + 1 * 13 * 2) / 400)
    assert bounds.cpfl_bound(C, PLAN) == pytest.approx(0.01 * 3 ** (2 / 3) * 384 ** (1 / 3))
    # kappa = 1/2 makes 6 sqrt(m) kappa = 6.
    assert bounds.dpfl_bound_at(C, PLAN, 0.5, 4) == pytest.approx((12 + 4 * 7 + 2 * 9 + 2) / 100)
    assert bounds.dpfl_bound(C, PLAN, 0.5) == pytest.approx(0.04 * (3.5 + 5.5) ** (2 / 3) * 192 ** (1 / 3))
    assert bounds.fl_bound_at(C, PLAN, 4) == pytest.approx((24 + 4 * 4) / 400)
    assert bounds.local_bound_at(C, PLAN, 4) == pytest.approx((12 + 2 * 2) / 100)


def test_kappa():
    assert bounds.kappa(1 / math.e, 0.5) == pytest.approx(
        math.sqrt(math.e / 2) + 2 * 2**0.5 + math.e * 2**0.5
    )
    assert bounds.kappa(0, 0.5) == 0
    assert bounds.kappa(1, 0.5) == bounds.kappa(0.5, -1) == math.inf
    assert bounds.kappa(0.6, 0.5) < bounds.kappa(0.9, 0.5) < bounds.kappa(0.99, 0.5)


def test_excess_risk_orders():
    assert bounds.excess_risk_order(0.2, 100) == pytest.approx(0.3)
    assert bounds.excess_risk_order(0.2, 100, 0.5) == pytest.approx(0.6)
    assert bounds.excess_risk_order(0.2, 100, 1) == math.inf


@given(st.floats(0.001, 0.19), st.floats(0.01, 100), st.integers(1, 500))
@settings(max_examples=40, deadline=None, derandomize=True)
def test_best_tau_beats_a_grid_and_equation_9_covers_equation_8(rate, largest_loss, rounds):
    c = dataclasses.replace(C, U=largest_loss, L_uv=0)
    plan = dataclasses.replace(PLAN, T=rounds, mu_u=rate)
    bound = partial(bounds.cpfl_bound_at, c, plan)
    best = bounds.at_best_tau(bound, plan)
    assert best <= min(map(bound, np.geomspace(1, plan.steps, 50))) * (1 + 1e-9)
    p = bounds.exponent(c, plan)
    papers_tau = (6 / (2 * largest_loss)) ** (1 / (1 + p)) * plan.steps ** (p / (1 + p))
    if 1 <= papers_tau <= plan.steps:
        assert best <= bounds.cpfl_bound(c, plan)


def test_without_a_personal_part_cpfls_bound_is_fls():
    c, plan = Constants(U=3, G=2, L_u=5, sigma_u=1, delta_u=4), dataclasses.replace(PLAN, K_v=0, mu_v=0)
    assert bounds.cpfl_bound_at(c, plan, 7) == pytest.approx(bounds.fl_bound_at(c, plan, 7))


def test_fedsimsup_bound_by_hand():
    terms = FedSimSupTerms(
        L=2,
        G=1,
        sigma=3,
        initial_gap=1,
        eta=0.5,
        T=4,
        r=0.5,
        tau_s=2,
        tau_theta=6,
        lambda_i=0.5,
        C=0.5,
        gamma=1,
    )
    # beta is 1, 1, 1, 4/9, so the drifts are 1, 3, 5, 28/9.
    expected = 2 + 3 / 32 + 0.75 + (9 + 28 / 9) / 16 + (35 + (28 / 9) ** 2) / 512
    assert bounds.fedsimsup_bound(terms) == pytest.approx(expected)


def quadratic(samples):
    """f(u, v; z) = u.A.u / 2 + u.B.v + v.D.v / 2 + z.(u, v) + 1, at the origin."""
    a, d = torch.tensor([[2.0, 1], [1, 2]]), torch.diag(torch.tensor([1.0, -5]))
    b, z = torch.tensor([[0.0, 4], [1, 0]]), torch.tensor(samples)

    def losses(u, v, chosen):
        return u @ a @ u / 2 + u @ b @ v + v @ d @ v / 2 + z[chosen] @ torch.cat([u, v]) + 1

    return Objective(torch.zeros(2), torch.zeros(2), losses, len(z))


def test_estimates_on_a_quadratic_with_known_constants():
    first = quadratic([[3.0, 0, 0, 4], [-3.0, 0, 0, -4]])
    second = quadratic([[0.0, 2, 1, 0], [0.0, 2, 1, 0]])
    found = combine([[estimate_locally(client, batch_size=4) for client in (first, second)]])
    known = Constants(U=1, G=5, L_u=3, L_v=5, L_uv=4, sigma_u=3 / 2, sigma_v=4 / 2, delta_u=1)
    assert vars(found) == pytest.approx(vars(known), rel=2e-3)


def test_smoothness_of_softmax_regression_at_zero_weights():
    """There the Hessian is (I - J/C)/C times the inputs' second moment, as a Kronecker product."""
    inputs = torch.randn(40, 6, generator=torch.Generator().manual_seed(0)) * torch.arange(1, 7)
    labels = torch.arange(40) % 3

    def losses(u, v, chosen):
        return torch.nn.functional.cross_entropy(
            inputs[chosen] @ v.view(6, 3), labels[chosen], reduction="none"
        )

    found = combine([[estimate_locally(Objective(torch.zeros(0), torch.zeros(18), losses, 40), 1)]])
    assert found.L_v == pytest.approx(float(torch.linalg.eigvalsh(inputs.T @ inputs / 40)[-1]) / 3, rel=1e-2)
    assert pytest.approx(math.log(3)) == found.U
    assert pytest.approx(float(inputs.norm(dim=1).max()) * math.sqrt(2 / 3)) == found.G
    assert (found.sigma_u, found.delta_u) == (0, 0)
