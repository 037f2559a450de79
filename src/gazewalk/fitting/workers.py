"""Running fits side by side."""

from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event

import loky
import numpy as np

from gazewalk.fitting.cluster import Cluster
from gazewalk.fitting.fit import Fit, serial_linear_algebra
from gazewalk.fitting.joint import AnyFit, Outcome
from gazewalk.fitting.posterior import Posterior
from gazewalk.models.batches import available_cores

# A fit holds Python's lock for some of its time, and on a GPU for most. More fits than this would wait for it.
MOST_ON_THREADS = {"cpu": 4, "cuda": 1}
Submit = Callable[[AnyFit, "Share"], Future[list[Posterior]]]


@dataclass
class Share:
    """How many threads each running fit may use just now. It lies in a file, so that other processes see it change."""

    path: Path

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return Share, (self.path,)

    @cached_property
    def _mapped(self) -> np.memmap:
        return np.memmap(self.path, np.int64, "r+", shape=1)

    def __call__(self) -> int:
        return int(self._mapped[0])

    def set(self, threads: int) -> None:
        self._mapped[0] = threads


@contextmanager
def _threads(count: int) -> Iterator[Submit]:
    stop = Event()
    with serial_linear_algebra(), ThreadPoolExecutor(count) as pool:
        try:
            yield lambda fit, share: pool.submit(fit.run, share, stop)
        finally:
            stop.set()


@contextmanager
def _processes(count: int) -> Iterator[Submit]:
    """Unlike the standard library's, loky's workers do not run the user's script again."""
    pool = loky.ProcessPoolExecutor(count, env=dict.fromkeys(["OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1"))
    try:
        yield lambda fit, share: pool.submit(fit.packed().run, share)
    finally:
        pool.shutdown(kill_workers=True)


def _run_here(fits: Sequence[AnyFit], cores: int) -> Generator[tuple[int, Outcome]]:
    waiting, count = list(enumerate(fits))[::-1], min(cores, max(len(fits), 1))
    running: dict[Future[list[Posterior]], int] = {}
    # Starting processes takes seconds, which only a sampler's work in space repays.
    costly = [fit for fit in fits if isinstance(fit, Fit) and fit.model.dynamics and fit.method.gives_draws]
    needs_processes = costly and min(cores, len(costly)) > MOST_ON_THREADS[costly[0].model.device]
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        (_processes if needs_processes else _threads)(count) as submit,
    ):
        share = Share(Path(folder, "threads"))
        share.path.write_bytes(bytes(8))
        while waiting or running:
            share.set(max(cores // (len(waiting) + len(running)), 1))
            for _ in range(min(count - len(running), len(waiting))):
                position, fit = waiting.pop()
                running[submit(fit, share)] = position
            # Without a timeout, Windows would not deliver Ctrl-C.
            for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                try:
                    outcome: Outcome = future.result()
                except loky.BrokenProcessPool:
                    raise ChildProcessError(
                        "A process that made fits has died. If memory ran out, lower --jobs"
                    ) from None
                except Exception as error:
                    outcome = error
                yield running.pop(future), outcome


def run_fits(
    fits: Sequence[AnyFit], jobs: int | None = None, cluster: Cluster | None = None
) -> Generator[tuple[int, Outcome]]:
    """Yield each fit's position and its result or error, as they end. Only a few fits' maps are held at a time."""
    return cluster.run(fits) if cluster else _run_here(fits, jobs or available_cores())
