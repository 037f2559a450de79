"""Running fits on a Dask cluster."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from importlib.metadata import version
from threading import Event
from typing import Any

from gazewalk.errors import InputError, missing_extra
from gazewalk.fitting.fit import Fit, Outcome
from gazewalk.fitting.posterior import Posterior
from gazewalk.progress import Progress

_QUEUED = 128  # beyond the cluster's threads, so that one that grows on demand sees the demand
_ANSWER_SECONDS = 15
_RESTART_SECONDS = 30  # time enough for a worker that Dask restarts to come back


class ClusterError(ConnectionError):
    """The cluster can make no more fits. It ends the run, where a fit's own failure ends no other."""


def _run_on_worker(fit: Fit, wanted_version: str, identity: str) -> Posterior:
    if version("gazewalk") != wanted_version or fit.identity != identity:
        raise ClusterError(
            f"A worker has gazewalk {version('gazewalk')}, and its code differs from the run's ({wanted_version}) "
            "there or in a module that a mechanism imports, so install the same on both"
        )
    return fit.run()


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    # Dask would print a traceback for each call that a lost scheduler breaks.
    loggers = {each: each.level for each in map(logging.getLogger, ("distributed", "distributed.client", "tornado"))}
    # Without the first, xarray would ask the cluster for a lock on each file that we write here.
    settings = {"scheduler": "synchronous", "distributed.comm.timeouts.connect": f"{_ANSWER_SECONDS}s"}
    try:
        for logger in loggers:
            logger.setLevel(logging.CRITICAL + 1)
        try:
            client = Client(address, timeout=_ANSWER_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"No Dask scheduler answers at {address} ({error}). Check the address that `dask scheduler` printed."
            ) from None
        try:
            with dask.config.set(settings):
                yield client
        finally:
            with suppress(OSError):
                client.close(timeout=_ANSWER_SECONDS)
    finally:
        for logger, level in loggers.items():
            logger.setLevel(level)


class _Watch:
    """Counts the cluster's threads, and notices when it has gone."""

    def __init__(self, client: Any, address: str, progress: Progress) -> None:
        self._client, self._address, self._progress = client, address, progress
        self._last_seen: float | None = None
        self._has_waited = False

    def lost(self) -> ClusterError:
        return ClusterError(f"The Dask scheduler at {self._address} has stopped answering")

    def threads(self) -> int:
        try:
            if self._client.status != "running":
                raise self.lost()
            threads = sum(self._client.nthreads(callback_timeout=4 * _ANSWER_SECONDS).values())
        except (OSError, CancelledError):
            raise self.lost() from None
        if threads:
            self._last_seen = time.monotonic()
        elif self._last_seen is None and not self._has_waited:  # a batch queue may take hours to start the first
            self._has_waited = True
            self._progress(f"Waiting for a worker to join {self._address}", 0, None)
        elif self._last_seen and time.monotonic() - self._last_seen > _RESTART_SECONDS:
            raise ClusterError(f"The cluster at {self._address} has had no workers left for {_RESTART_SECONDS} s")
        return threads


def _outcome(future: Any, watch: _Watch) -> Outcome:
    from distributed import KilledWorker

    try:
        return future.result(timeout=4 * _ANSWER_SECONDS)
    except ClusterError:
        raise
    except KilledWorker:
        return InputError("Each worker that tried it died, perhaps for lack of memory.")
    except Exception as error:
        watch.threads()  # the fit is not to blame if the cluster has gone
        return error


def run_on_cluster(fits: Sequence[Fit], address: str, progress: Progress) -> Generator[tuple[int, Outcome]]:
    with _connected(address) as client:
        watch, waiting = _Watch(client, address, progress), list(enumerate(fits))[::-1]
        running: dict[Any, int] = {}
        has_news = Event()
        while waiting or running:
            for _ in range(min(watch.threads() + _QUEUED - len(running), len(waiting))):
                position, fit = waiting.pop()
                try:
                    future = client.submit(_run_on_worker, fit.packed(), version("gazewalk"), fit.identity, pure=False)
                except Exception:
                    watch.threads()
                    raise
                running[future] = position
                future.add_done_callback(lambda _: has_news.set())
            has_news.wait(timeout=1)
            has_news.clear()
            for future in [each for each in running if each.done()]:
                yield running.pop(future), _outcome(future, watch)
