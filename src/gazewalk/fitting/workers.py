"""Running fits side by side."""

from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from threading import Event

from gazewalk.fitting.cluster import Cluster
from gazewalk.fitting.fit import serial_linear_algebra
from gazewalk.fitting.joint import AnyFit, Outcome
from gazewalk.fitting.posterior import Posterior
from gazewalk.models.batches import available_cores


def _run_on_threads(fits: Sequence[AnyFit], cores: int) -> Generator[tuple[int, Outcome]]:
    waiting, stop = list(enumerate(fits))[::-1], Event()
    running: dict[Future[list[Posterior]], int] = {}
    with serial_linear_algebra(), ThreadPoolExecutor(cores) as pool:
        try:
            while waiting or running:
                for _ in range(min(cores - len(running), len(waiting))):
                    position, fit = waiting.pop()
                    running[pool.submit(fit.run, max(cores // len(fits), 1), stop)] = position
                # Without a timeout, Windows would not deliver Ctrl-C.
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    try:
                        outcome: Outcome = future.result()
                    except Exception as error:
                        outcome = error
                    yield running.pop(future), outcome
        finally:
            stop.set()


def run_fits(
    fits: Sequence[AnyFit], jobs: int | None = None, cluster: Cluster | None = None
) -> Generator[tuple[int, Outcome]]:
    """Yield each fit's position and its result or error, as they end. Only a few fits' maps are held at a time."""
    return cluster.run(fits) if cluster else _run_on_threads(fits, jobs or available_cores())
