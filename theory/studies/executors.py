"""Where long work runs: here, on all local cores, or on any `concurrent.futures` executor."""

import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

import loky
from threadpoolctl import ThreadpoolController

from theory.base import inputs, memory
from theory.base.errors import InputError
from theory.base.progress import progress_bar

_WORTH_A_POOL = 4.0  # seconds of work; starting the processes takes about one
_WORKER_BYTES = 2e8


def as_finished(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    executor: Any,
    seconds: float,
    bytes_each: float,
) -> Generator[tuple[Any, Any], None, None]:
    """Each task with its result, in any order. `seconds` estimates all of them on one core.

    `executor` is None (all local cores that memory allows, if the work is long), a number of
    local processes, an Executor, or a Dask client.
    """
    with (
        _executor(executor, len(tasks), seconds, bytes_each) as pool,
        progress_bar(total=len(tasks), unit="task") as bar,
    ):
        if pool is None:
            results = ((task, _on_one_thread(function, task)) for task in tasks)
        else:
            results = _submitted(pool, function, tasks)
        for result in results:
            bar.update()
            yield result


def _submitted(pool: Any, function: Any, tasks: Sequence[Any]) -> Any:
    pending = {pool.submit(_on_one_thread, function, task): task for task in tasks}
    try:
        for future in futures.as_completed(pending):
            yield pending.pop(future), future.result()
    finally:
        for future in pending:
            future.cancel()


@contextmanager
def _executor(choice: Any, tasks: int, seconds: float, bytes_each: float) -> Iterator[Any]:
    if hasattr(choice, "get_executor"):
        yield choice.get_executor(pure=False)
        return
    if hasattr(choice, "submit"):
        yield choice
        return
    if not (choice is None or isinstance(choice, int)):
        raise InputError(f"executor must be a number of processes or an Executor, not {choice!r}")
    memory.require_memory(bytes_each, "one trial")
    wanted = loky.cpu_count() if seconds > _WORTH_A_POOL else 1
    wanted = wanted if choice is None else inputs.count("executor", choice)
    workers = min(wanted, tasks, int(memory.free_memory() / (bytes_each + _WORKER_BYTES)))
    if workers < 2:
        yield None
        return
    # loky starts workers that need no `if __name__ == "__main__"`, and that work in a notebook.
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    pool = loky.get_reusable_executor(workers, env=one_thread)
    try:
        yield pool
    except BaseException:
        pool.shutdown(wait=False, kill_workers=True)
        raise


class _OneThread:
    """Holds BLAS to one thread while any task runs, so that sums round alike on every executor."""

    def __init__(self) -> None:
        self._lock, self._running, self._limit = threading.Lock(), 0, ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._running:
                self._limit.enter_context(_controller().limit(limits=1))
            self._running += 1

    def __exit__(self, *error: object) -> None:
        with self._lock:
            self._running -= 1
            if not self._running:
                self._limit.close()


_controller = cache(ThreadpoolController)
_ONE_THREAD = _OneThread()


def _on_one_thread(function: Callable[[Any], Any], task: Any) -> Any:
    with _ONE_THREAD:
        return function(task)
