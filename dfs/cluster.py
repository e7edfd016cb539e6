"""Living with a distributed cluster, which may lose its workers or its scheduler, or gain the wrong workers."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from operator import methodcaller
from queue import Empty, Queue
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
def watched(client: Any, submit: Callable[[], Sequence[Any]]) -> Iterator["Work"]:
    """Some work, for a body that waits for it. A failure releases it, and is put in the user's terms."""
    from distributed import KilledWorker

    if client not in _builds or not _builds[client].agree:  # which may have been put right since
        _builds[client] = asked(client, Builds)
    _builds[client].check()
    if client not in _had_workers or client.status != "running":
        _count_workers(client)
    futures: Sequence[Any] = ()
    try:
        futures = submit()
        if (started := _started.get()) is not None:
            started.update(futures)
        yield Work(client, futures)
        _builds[client].check()
    except BaseException as error:
        _release(futures)
        if isinstance(error, InputError | ClusterError) or not isinstance(error, Exception):
            raise
        _count_workers(client)  # a lost scheduler explains any error, and so does another dfs
        _builds[client].check()
        if isinstance(error, KilledWorker):
            raise ClusterError(
                f"Workers died {error.allowed_failures + 1} times while running {key_split(error.task)}, most likely "
                "for lack of memory. Give each thread more, or lower dfs.block-cells in Dask's configuration."
            ) from error
        if isinstance(error, CancelledError):
            raise ClusterError("The cluster dropped this work, as it does when restarted. Run it again.") from error
        raise


def asked(client: Any, question: Callable[[Any], T]) -> T:
    """`question(client)`, which is given up if the scheduler never answers."""
    lost = ClusterError("The connection to the scheduler is lost. Start a new client, and run this again.")
    if client.status != "running":
        raise lost
    try:
        return _on_thread(question, client).result(_PATIENCE_AT_FIRST * _patience())
    except (OSError, TimeoutError, CancelledError) as error:
        raise lost from error


@dataclass(frozen=True)
class Work:
    """Futures to wait for. Where Dask would wait for ever, this raises."""

    client: Any
    futures: Sequence[Any]

    def wait(self) -> None:
        """Until all are finished, or the first has failed."""
        from distributed import as_completed

        ended, listener = as_completed(self.futures, loop=self.client.loop).queue, progress.listener.get()
        for done in range(1, len(self.futures) + 1):
            if (future := self._next(ended)).status != "finished":
                future.result()
            if listener:
                listener.advance(done, len(self.futures))

    def results(self) -> list[Any]:
        self.wait()
        ended: Queue[Future[list[Any]]] = Queue()  # the workers may yet be lost while the results are fetched
        _on_thread(self.client.gather, self.futures).add_done_callback(ended.put)
        return self._next(ended).result()

    def _next(self, ended: Queue[T]) -> T:
        last_seen = time.monotonic()
        while True:
            _builds[self.client].check()
            with suppress(Empty):
                return ended.get(timeout=_SECONDS_BETWEEN_LOOKS)
            if _count_workers(self.client):
                last_seen = time.monotonic()
            else:
                self._check_patience(time.monotonic() - last_seen)

    def _check_patience(self, seconds: float) -> None:
        progress.note("waiting for a worker")
        if self.client in _had_workers and seconds > _patience():
            raise ClusterError(f"Every worker is gone, and none has joined in {seconds:.0f} s. {_LONGER}")
        if seconds > _PATIENCE_AT_FIRST * _patience():
            raise ClusterError(f"The cluster has no workers, and none has joined in {seconds:.0f} s. {_LONGER}")


def _on_thread(function: Callable[[Any], T], argument: Any) -> Future[T]:
    """Not a pool's, which Python would wait for at its exit."""
    answer: Future[T] = Future()

    def run() -> None:
        try:
            answer.set_result(function(argument))
        except BaseException as error:
            answer.set_exception(error)

    threading.Thread(target=run, name="dfs-ask", daemon=True).start()
    return answer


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
