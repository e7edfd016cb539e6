"""Living with a distributed cluster, which may lose its workers or its scheduler, or gain the wrong workers."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from operator import methodcaller
from typing import Any, TypeVar
from weakref import WeakKeyDictionary, WeakSet

import dask.config
from dask.utils import key_split, parse_timedelta

from dfs import progress
from dfs.builds import Builds
from dfs.errors import ClusterError, InputError

T = TypeVar("T")

_SECONDS_BETWEEN_LOOKS = 1.0
_PATIENCE_AT_FIRST = 20  # times the usual, for workers that wait in a queue, and for a scheduler that is only busy
_LONGER = "To wait longer, set dfs.worker-timeout in Dask's configuration, as DASK_DFS__WORKER_TIMEOUT=10m does."

_builds: WeakKeyDictionary[Any, Builds] = WeakKeyDictionary()
_had_workers: WeakSet[Any] = WeakSet()
_started: ContextVar[WeakSet[Any] | None] = ContextVar("dfs_started", default=None)


@contextmanager
def leaving_nothing() -> Iterator[None]:
    """After an error or Ctrl-C, drop all that was started inside. The traceback would keep it running and held."""
    futures: WeakSet[Any] = WeakSet()
    token = _started.set(futures)
    try:
        yield
    except BaseException:
        _release(list(futures))
        raise
    finally:
        _started.reset(token)
        if (outer := _started.get()) is not None:
            outer.update(futures)


@contextmanager
def watched(client: Any, submit: Callable[[], Sequence[Any]]) -> Iterator[Sequence[Any]]:
    """The futures of some work, for a body that waits for them. Where Dask would wait for ever, this raises."""
    from distributed import KilledWorker

    if client not in _builds or not _builds[client].agree:  # which may have been put right since
        _builds[client] = asked(client, Builds)
    _builds[client].check()
    if client not in _had_workers or client.status != "running":
        _count_workers(client)
    watch = _Watch(client)
    try:
        watch.futures = submit()
        if (started := _started.get()) is not None:
            started.update(watch.futures)
        watch.start()
        yield watch.futures
        _builds[client].check()
    except BaseException as error:
        _release(watch.futures)
        if isinstance(error, InputError | ClusterError) or not isinstance(error, Exception):
            raise
        if watch.error:
            raise watch.error from None
        _count_workers(client)  # a lost scheduler explains any error, and so does another dfs
        _builds[client].check()
        if isinstance(error, KilledWorker):
            raise ClusterError(
                f"Workers died {error.allowed_failures + 1} times while running {key_split(error.task)}, most likely "
                "for lack of memory. Give each thread more, or lower dfs.block-cells in Dask's configuration."
            ) from error
        raise
    finally:
        watch.done.set()


def asked(client: Any, question: Callable[[Any], T]) -> T:
    """`question(client)`, on a thread that is given up if the scheduler never answers."""
    lost = ClusterError("The connection to the scheduler is lost. Start a new client, and run this again.")
    if client.status != "running":
        raise lost
    answer: Future[T] = Future()

    def ask() -> None:
        try:
            answer.set_result(question(client))
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=ask, name="dfs-ask", daemon=True).start()
    try:
        return answer.result(_PATIENCE_AT_FIRST * _patience())
    except (OSError, TimeoutError, CancelledError) as error:
        raise lost from error


class _Watch(threading.Thread):
    """It cancels the futures, which ends any wait for them, when they can no longer be finished."""

    def __init__(self, client: Any) -> None:
        super().__init__(name="dfs-watch", daemon=True)
        self._client, self.done = client, threading.Event()
        self.futures: Sequence[Any] = ()
        self.error: Exception | None = None
        self._patience, self._listener = _patience(), progress.listener.get()

    def run(self) -> None:
        last_seen = time.monotonic()
        try:
            while not self.done.wait(_SECONDS_BETWEEN_LOOKS):
                _builds[self._client].check()
                if _count_workers(self._client):
                    last_seen = time.monotonic()
                else:
                    self._check_patience(time.monotonic() - last_seen)
        except (ClusterError, InputError) as error:
            self.error = error
            _cancel(self.futures)

    def _check_patience(self, seconds: float) -> None:
        if self._listener:
            self._listener.note("waiting for a worker")
        if self._client in _had_workers and seconds > self._patience:
            raise ClusterError(f"Every worker is gone, and none has joined in {seconds:.0f} s. {_LONGER}")
        if seconds > _PATIENCE_AT_FIRST * self._patience:
            raise ClusterError(f"The cluster has no workers, and none has joined in {seconds:.0f} s. {_LONGER}")


def _count_workers(client: Any) -> int:
    n_workers = len(asked(client, methodcaller("nthreads")))
    if n_workers:
        _had_workers.add(client)
    return n_workers


def _patience() -> float:
    return parse_timedelta(dask.config.get("dfs.worker-timeout", "30s"))


def _release(futures: Iterable[Any]) -> None:
    """Not `cancel`: for a held block that others were made from, the scheduler fails on that and drops the client."""
    for future in futures:
        future.release()


def _cancel(futures: Iterable[Any]) -> None:
    for client in {future.client for future in futures}:
        with suppress(Exception):  # a client that has lost its scheduler has nothing left to cancel
            client.cancel([future for future in futures if future.client is client])
