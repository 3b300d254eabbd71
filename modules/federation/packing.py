"""Deals clients to workers and stacks.

A client's gradients differ in their last bits with the width of its stack, so this is a pure function of
sizes and counts, never of timing.
"""

import heapq
import itertools
import math
from collections.abc import Sequence

# Costs beyond the samples themselves, in samples, for each sample of a stack's largest client.
STEP_COST = 0.35  # Python's work a step, which the stack shares
ALONE_COST = 0.5  # steps at width 1, where no other client shares the calls
MOST_CLIENTS_TO_REFINE = 24  # with more, the greedy deal is even enough

THREADS_COST = 1.2  # of a large model's work, each time that the threads of one operation double

Stack = list[int]


def too_uneven(lanes: list[list[Stack]], sizes: Sequence[int]) -> bool:
    """Whether a large model is done sooner with all threads on one client at a time."""
    loads = [sum(sizes[member] for stack in lane for member in stack) for lane in lanes]
    return max(loads) * len(loads) > sum(loads) * THREADS_COST ** math.log2(len(loads))


def pack(sizes: Sequence[int], kinds: Sequence[int], workers: int, width: int) -> list[list[Stack]]:
    """For each worker its stacks, as positions in `sizes`. A stack is of one kind, largest client first."""

    def stacks(members: list[int]) -> list[Stack]:
        ordered = sorted(members, key=lambda member: (kinds[member], -sizes[member], member))
        result = []
        for _, group in itertools.groupby(ordered, key=kinds.__getitem__):
            alike = list(group)
            count = -(-len(alike) // width)
            result += [alike[len(alike) * k // count : len(alike) * (k + 1) // count] for k in range(count)]
        return result

    def cost(members: list[int]) -> float:
        total = 0.0
        for stack in stacks(members):
            largest, second = sizes[stack[0]], sizes[stack[1]] if len(stack) > 1 else 0
            total += (
                sum(sizes[member] for member in stack) + STEP_COST * largest + ALONE_COST * (largest - second)
            )
        return total

    lanes: list[list[int]] = [[] for _ in range(workers)]
    loads = [(0, worker) for worker in range(workers)]
    for member in sorted(range(len(sizes)), key=lambda member: -sizes[member]):
        load, worker = loads[0]
        lanes[worker].append(member)
        heapq.heapreplace(loads, (load + sizes[member], worker))

    while workers > 1 and len(sizes) <= MOST_CLIENTS_TO_REFINE:
        lanes.sort(key=cost)
        light, heavy = lanes[0], lanes[-1]
        trades = [
            (
                [member for member in light if member not in taken] + [given],
                [member for member in heavy if member != given] + taken,
            )
            for given in heavy
            for taken in [[], *([member] for member in light)]
        ]
        best = min(trades, key=lambda trade: max(map(cost, trade)), default=(light, heavy))
        if max(map(cost, best)) >= cost(heavy):
            break
        lanes[0], lanes[-1] = best
    return [stacks(lane) for lane in lanes]
