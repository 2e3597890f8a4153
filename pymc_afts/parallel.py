"""Run independent fits: in this process, on local workers, or on the user's executor."""

import signal
from collections.abc import Callable, Generator, Mapping
from concurrent.futures import Executor, Future, as_completed
from contextlib import closing
from functools import partial
from typing import Any

from loky import ProcessPoolExecutor, cpu_count
from tqdm import tqdm

from pymc_afts.inputs.validation import whole_number

# A worker takes seconds to start, in which this process fits about this many short series.
_FEW = 24
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

type Tasks = Mapping[Any, Callable[..., Any]]


def core_count(cores: int | None) -> int:
    """The number given, or else all that this process may use, within a container's quota."""
    if cores is not None:
        return whole_number(cores, "cores", 1, 4096)
    return cpu_count()


def run_all(tasks: Tasks, executor: Any, cores: int | None, progressbar: bool) -> Generator:
    """Each task's key and its result or exception, as they finish. A task takes `cores=`."""
    if executor is not None and cores is not None:
        raise ValueError("An executor has its own number of workers: leave out cores=.")
    cores = core_count(cores)
    if executor is not None:
        results = _on_executor(tasks, _as_executor(executor))
    elif cores == 1 or len(tasks) < _FEW:
        results = ((key, _outcome(partial(task, cores=cores))) for key, task in tasks.items())
    else:
        results = _on_local_workers(tasks, min(cores, len(tasks)))
    with closing(results):
        yield from tqdm(results, "Fitting", len(tasks), leave=False, disable=not progressbar)


def _as_executor(executor: Any) -> Executor:
    if hasattr(executor, "get_executor"):
        return executor.get_executor(pure=False)
    if not isinstance(executor, Executor):
        raise TypeError("executor must be a concurrent.futures.Executor or a Dask client.")
    return executor


def _on_local_workers(tasks: Tasks, workers: int) -> Generator:
    # Unlike the standard pool, loky needs no `if __name__` guard, and takes notebook functions.
    pool = ProcessPoolExecutor(workers, env=_ONE_THREAD, initializer=_leave_interrupts_to_parent)
    try:
        yield from _finished(_submit(tasks, pool))
    finally:
        pool.shutdown(kill_workers=True)


def _leave_interrupts_to_parent() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _on_executor(tasks: Tasks, executor: Executor) -> Generator:
    futures = _submit(tasks, executor)
    try:
        yield from _finished(futures)
    finally:
        for future in futures:
            future.cancel()


def _submit(tasks: Tasks, executor: Executor) -> dict[Future, Any]:
    return {executor.submit(task, cores=1): key for key, task in tasks.items()}


def _finished(futures: dict[Future, Any]) -> Generator:
    return ((futures[future], _outcome(future.result)) for future in as_completed(futures))


def _outcome(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except Exception as error:
        return error
