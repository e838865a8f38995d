"""Where long work runs: here, on all local cores, or on any `concurrent.futures` executor."""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent import futures
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cache
from multiprocessing import resource_tracker
from queue import SimpleQueue
from typing import Any

import loky
import psutil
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
            results = _submitted(pool, function, tasks, ours=isinstance(executor, int | None))
        for result in results:
            bar.update()
            yield result


def _submitted(pool: Any, function: Any, tasks: Sequence[Any], ours: bool) -> Any:
    # An interrupt inside `submit` or `as_completed` can leave a lock taken, and the pool stuck.
    pending, done = {}, SimpleQueue[futures.Future]()
    try:
        for task in tasks:
            with _interrupts_held() if ours else nullcontext():
                pending[future := pool.submit(_on_one_thread, function, task)] = task
                future.add_done_callback(done.put)
        while pending:
            future = done.get()
            yield pending.pop(future), future.result()
    finally:
        if not ours:  # ours is killed, which loky cannot do once a future has been cancelled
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
    wanted = loky.cpu_count() if seconds > _WORTH_A_POOL else 1
    wanted = wanted if choice is None else inputs.count("executor", choice)
    if (workers := min(wanted, tasks)) > 1:
        workers = min(workers, int(memory.free_memory() / (bytes_each + _WORKER_BYTES)))
    if workers < 2:
        yield None
        return
    # loky starts workers that need no `if __name__ == "__main__"`, and that work in a notebook.
    one_thread = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
    with _interrupts_held():
        pool = loky.get_reusable_executor(
            workers, env=one_thread, initializer=_follow, initargs=(os.getpid(),)
        )
    try:
        yield pool
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """Puts off Ctrl-C and SIGTERM. Ctrl-C reaches every process of the terminal, but one that is
    started here never hears it, even before it can run any code of ours."""
    with ExitStack() as stack:
        held = stack.enter_context(ExitStack())  # closed last, once the handlers are back
        for number in signal.SIGINT, signal.SIGTERM:
            usual = signal.getsignal(number)
            if callable(usual) and threading.current_thread() is threading.main_thread():
                signal.signal(number, lambda n, _: held.callback(signal.raise_signal, n))
                stack.callback(signal.signal, number, usual)
        if sys.platform != "win32":
            resource_tracker.ensure_running()  # starting it later would lift the mask
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
            stack.callback(signal.pthread_sigmask, signal.SIG_SETMASK, mask)
        yield


def _follow(parent: int) -> None:
    """Make this worker end with its parent, which cannot see to that if it is killed."""

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(parent)
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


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
