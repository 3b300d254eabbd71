"""Ordered parallel work with bounded memory."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from typing import TypeVar

Job = TypeVar("Job")
Tag = TypeVar("Tag")
Result = TypeVar("Result")

# Each worker holds an interpreter of about 50 MB, and all together must stay under 2 GB.
MAX_WORKERS = 24


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, MAX_WORKERS)


def _follow_parent() -> None:
    """Ctrl-C is the parent's to handle, and a parent that is killed must leave no workers behind."""

    def exit_with_parent() -> None:
        parent = multiprocessing.parent_process()
        assert parent is not None
        parent.join()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


def in_order(
    work: Callable[[Job], Result], jobs: Iterable[tuple[Job, Tag]], workers: int
) -> Iterator[tuple[Job, Tag, Result]]:
    """Unlike Executor.map, this takes only a few jobs ahead of the results. Tags stay in this process."""
    if workers == 1:
        yield from ((job, tag, work(job)) for job, tag in jobs)
        return
    pending: deque[tuple[Job, Tag, Future[Result]]] = deque()
    # A forked worker would inherit the parent's lock and its threads' state.
    with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _follow_parent) as pool:
        for job, tag in jobs:
            pending.append((job, tag, pool.submit(work, job)))
            if len(pending) > 2 * workers:
                oldest, its_tag, future = pending.popleft()
                yield oldest, its_tag, future.result()
        yield from ((job, tag, future.result()) for job, tag, future in pending)
