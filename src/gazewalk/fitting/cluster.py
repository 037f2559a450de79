"""Running fits on a Dask cluster."""

import logging
import time
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from importlib.metadata import version
from threading import Event
from typing import Any

from gazewalk.errors import InputError, missing_extra
from gazewalk.fitting.joint import AnyFit, Outcome
from gazewalk.fitting.posterior import Posterior
from gazewalk.progress import Progress

_QUEUED = 128  # beyond the cluster's threads, so that one that grows on demand sees the demand
_ANSWER_SECONDS = 15
_BUSY_SECONDS = 60  # how long a scheduler may be silent
_RESTART_SECONDS = 30  # time enough for a worker that Dask restarts to come back


class ClusterError(ConnectionError):
    """The cluster can make no more fits. It ends the run, where a fit's own failure ends no other."""


def _run_on_worker(fit: AnyFit, wanted_version: str, identity: str) -> list[Posterior]:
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


class Cluster:
    """One connection for all the stages of a run, made when the first fit needs it."""

    def __init__(self, address: str, progress: Progress) -> None:
        self._address, self._progress, self._exits = address, progress, ExitStack()
        self._had_workers = False
        self._empty_since: float | None = None

    def close(self) -> None:
        self._exits.close()

    @cached_property
    def _client(self) -> Any:
        return self._exits.enter_context(_connected(self._address))

    def _lost(self) -> ClusterError:
        return ClusterError(f"The Dask scheduler at {self._address} has stopped answering")

    def _threads(self) -> int:
        """Raises once the scheduler or the last worker has gone."""
        client, now = self._client, time.monotonic()
        try:
            if client.status != "running":
                raise OSError
            threads = sum(client.sync(client.scheduler.ncores, callback_timeout=_BUSY_SECONDS).values())
        except OSError, CancelledError, AttributeError:  # a client that is closing loses its `scheduler`
            raise self._lost() from None
        if threads:
            self._had_workers, self._empty_since = True, None
        elif self._empty_since is None:
            self._empty_since = now
            self._progress(f"Waiting for a worker to join {self._address}", 0, None)
        elif self._had_workers and now - self._empty_since > _RESTART_SECONDS:  # the first may sit in a queue for hours
            raise ClusterError(f"The cluster at {self._address} has had no workers left for {_RESTART_SECONDS} s")
        return threads

    def _submit(self, fit: AnyFit) -> Any:
        try:
            return self._client.submit(_run_on_worker, fit.packed(), version("gazewalk"), fit.identity, pure=False)
        except Exception:
            self._threads()
            raise

    def _outcome(self, future: Any) -> Outcome | None:
        """None where the result went with its worker, so that Dask makes it again."""
        from distributed import KilledWorker

        self._had_workers = True
        try:
            return future.result(timeout=_ANSWER_SECONDS)
        except ClusterError:
            raise
        except CancelledError:  # as Dask does to every task when its connection breaks, even if it comes back
            raise self._lost() from None
        except KilledWorker:
            return InputError("Each worker that tried it died, perhaps for lack of memory.")
        except Exception as error:
            self._threads()  # the fit is not to blame if the cluster has gone
            return None if isinstance(error, TimeoutError) and future.status != "error" else error

    def run(self, fits: Sequence[AnyFit]) -> Generator[tuple[int, Outcome]]:
        waiting, has_news = list(enumerate(fits))[::-1], Event()
        running: dict[Any, int] = {}
        while waiting or running:
            for _ in range(min(self._threads() + _QUEUED - len(running), len(waiting))):
                position, fit = waiting.pop()
                running[future := self._submit(fit)] = position
                future.add_done_callback(lambda _: has_news.set())
            has_news.wait(timeout=1)
            has_news.clear()
            for future in [each for each in running if each.done()]:
                if (outcome := self._outcome(future)) is not None:
                    yield running.pop(future), outcome
