"""Hold BLAS to one thread while any fit runs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller, _limit, _lock = ThreadpoolController(), ExitStack(), Lock()
_running = 0


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit belongs to the process, so the first fit to start sets it and the last lifts it."""
    global _running
    with _lock:
        if not _running:
            _limit.enter_context(_controller.limit(limits=1, user_api="blas"))
        _running += 1
    try:
        yield
    finally:
        with _lock:
            _running -= 1
            if not _running:
                _limit.close()
