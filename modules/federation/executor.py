"""Spreads stacks of clients over threads and ranks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, TypeVar

import torch
from torch import Tensor, distributed

from fedloom.errors import UserError
from fedloom.federation.network import Network
from fedloom.federation.packing import pack, too_uneven
from fedloom.federation.runtime import Runtime
from fedloom.federation.state import size_in_bytes

if TYPE_CHECKING:
    from fedloom.settings.sections import ComputeSettings

Result = TypeVar("Result")

# Floats of activations and weights that one stack may hold, and the widest stack that still gains.
STACK_FLOATS = {"cpu": 8e6, "cuda": 1.5e9}
WIDEST = {"cpu": 16, "cuda": 128}


def stack_floats(network: Network, batch_size: int) -> int:
    """For one client: activations, and weights with their gradient and a working copy."""
    return network.activations * batch_size + 3 * size_in_bytes(network.tensors.values()) // 4


class Executor:
    def __init__(
        self, runtime: Runtime, networks: Sequence[Network], kinds: Sequence[int], compute: ComputeSettings
    ) -> None:
        self.runtime, self.networks, self.kinds = runtime, networks, kinds
        device = runtime.images.device
        self.rank, self.ranks = 0, 1
        if distributed.is_initialized():
            self.rank, self.ranks = distributed.get_rank(), distributed.get_world_size()
        # torch's count follows the cores that this process may use, and OMP_NUM_THREADS. A set number of
        # workers replaces it everywhere, since the threads of one operation also change its last bits.
        self._default_threads = torch.get_num_threads()
        self.cores = compute.workers or self._default_threads
        self.workers = compute.workers or (self.cores if device.type == "cpu" else 1)
        torch.set_num_threads(self.cores)
        floats = max(stack_floats(network, runtime.train.batch_size) for network in networks)
        self.large = device.type == "cpu" and floats > STACK_FLOATS["cpu"]
        self.width = compute.stack or max(
            1, min(WIDEST[device.type], int(STACK_FLOATS[device.type] / floats))
        )
        if not all(network.stackable for network in networks):
            self.workers = self.width = 1
        if self.ranks > 1:  # machines may differ, and every rank must deal the clients alike
            self.workers = self._gathered(self.workers)[0]
        self._pool = ThreadPoolExecutor(self.workers, thread_name_prefix="clients")

    def map(
        self, clients: Tensor, sizes: Sequence[int], job: Callable[[list[Tensor]], Result]
    ) -> list[Result]:
        """Calls `job` with each worker's stacks. Every rank gets all results, in the same order."""
        kinds = [self.kinds[client] for client in clients.tolist()]
        lanes = pack(sizes, kinds, self.workers * self.ranks, self.width)
        lanes = [lane for lane in lanes if lane]
        if self.large and self.ranks == 1 and too_uneven(lanes, sizes):
            lanes = pack(sizes, kinds, 1, self.width)
        own = [[clients[stack] for stack in lane] for lane in lanes[self.rank :: self.ranks]]
        threads = max(1, self.cores // max(1, len(own)))
        if self.ranks == 1:
            return self._run(job, own, threads)
        outcome: list[Result] | UserError
        try:
            outcome = self._run(job, own, threads)
        except UserError as error:  # passed on, so that every rank stops with the real cause
            outcome = error
        outcomes = self._gathered(outcome)
        for outcome in outcomes:
            if isinstance(outcome, UserError):
                raise outcome
        return [outcomes[lane % self.ranks][lane // self.ranks] for lane in range(len(lanes))]

    def _run(
        self, job: Callable[[list[Tensor]], Result], lanes: list[list[Tensor]], threads: int
    ) -> list[Result]:
        try:
            futures = [self._pool.submit(self._work, job, lane, threads) for lane in lanes]
            wait(futures, return_when=FIRST_EXCEPTION)
            failed = [future for future in futures if future.done() and future.exception()]
            return [future.result() for future in failed or futures]
        except BaseException:
            self.runtime.cancelled.set()
            raise
        finally:
            torch.set_num_threads(self.cores)

    def _work(self, job: Callable[[list[Tensor]], Result], lane: list[Tensor], threads: int) -> Result:
        # Thread count and current device are both per thread. Asking first makes torch apply its default
        # to a new thread now, and not later over this setting.
        torch.get_num_threads()
        torch.set_num_threads(threads)
        if self.runtime.images.device.type == "cuda":
            torch.cuda.set_device(self.runtime.images.device)
        return job(lane)

    def _gathered(self, item: object) -> list[Any]:
        everyone: list[Any] = [None] * self.ranks
        distributed.all_gather_object(everyone, item)
        return everyone

    def close(self) -> None:
        self._pool.shutdown()
        torch.set_num_threads(self._default_threads)
