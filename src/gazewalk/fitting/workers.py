"""Running fits side by side, on this machine's threads or on a Dask cluster."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from importlib.metadata import version
from threading import Event

from gazewalk.errors import InputError, missing_extra
from gazewalk.fitting.fit import Fit, serial_linear_algebra
from gazewalk.fitting.posterior import Posterior
from gazewalk.models.batches import available_cores

Submit = Callable[[Fit], Future[Posterior]]
_QUEUED_ON_A_CLUSTER = 128  # beyond its threads, so that one that grows on demand sees the demand
_CONNECT_SECONDS = 15


@contextmanager
def _threads(jobs: int | None, count: int) -> Iterator[tuple[Submit, Callable[[], int]]]:
    cores, stop = jobs or available_cores(), Event()
    with serial_linear_algebra(), ThreadPoolExecutor(cores) as pool:
        try:
            yield lambda fit: pool.submit(fit.run, max(cores // count, 1), stop), lambda: cores
        finally:
            stop.set()


def _run_on_worker(fit: Fit, wanted_version: str) -> Posterior:
    if version("gazewalk") != wanted_version:
        raise InputError(
            f"A worker has gazewalk {version('gazewalk')}, but the run has {wanted_version}. Install the same on both."
        )
    return fit.run()


@contextmanager
def _cluster(address: str) -> Iterator[tuple[Submit, Callable[[], int]]]:
    try:
        import dask
        from distributed import Client
    except ImportError:
        raise missing_extra("--scheduler", "cluster") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Check the address that `dask scheduler` printed."
        ) from None
    # xarray would otherwise ask the cluster for a lock on each file that we write here.
    with client, dask.config.set(scheduler="synchronous"):
        executor = client.get_executor(pure=False)
        yield (
            lambda fit: executor.submit(_run_on_worker, fit.packed(), version("gazewalk")),
            lambda: sum(client.nthreads().values()) + _QUEUED_ON_A_CLUSTER,
        )


def run_fits(
    fits: Sequence[Fit], jobs: int | None = None, scheduler: str | None = None
) -> Generator[tuple[int, Posterior | Exception]]:
    """Yield each fit's position and its result or error, as they end. Only a few fits' maps are held at a time."""
    if not fits:
        return
    with _cluster(scheduler) if scheduler else _threads(jobs, len(fits)) as (submit, capacity):
        waiting = list(enumerate(fits))[::-1]
        running: dict[Future[Posterior], int] = {}
        while waiting or running:
            for _ in range(min(capacity() - len(running), len(waiting))):
                position, fit = waiting.pop()
                running[submit(fit)] = position
            # Without a timeout, Windows would not deliver Ctrl-C.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                try:
                    outcome: Posterior | Exception = future.result()
                except Exception as error:
                    outcome = error
                yield running.pop(future), outcome
