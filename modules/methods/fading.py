def mixing_fade(finished_rounds: int, rounds: int, c: float, gamma: float) -> float:
    """FedSimSup's beta_t (equation 60), which its mixing and its convergence bound share."""
    threshold = c * rounds**gamma
    if finished_rounds < threshold:
        return 1.0
    return (threshold / finished_rounds) ** 2 if threshold else 0.0
