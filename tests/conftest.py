import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

import gazewalk as gw
from gazewalk.fitting.fit import Fit
from gazewalk.fitting.workers import MOST_ON_THREADS

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# A statistical test must not rest on a lucky seed. FRESH_SEED=7 changes every whole-number seed, the samplers' too.
if fresh := int(os.environ.get("FRESH_SEED", "0")):
    seeded = np.random.default_rng
    np.random.default_rng = lambda seed: seeded([fresh, seed] if isinstance(seed, int) else seed)

# A worker keeps to its share of the cores, since threads beyond that only wait for each other.
if (worker := os.environ.get("PYTEST_XDIST_WORKER")) and hasattr(os, "sched_setaffinity"):
    cores, count = sorted(os.sched_getaffinity(0)), int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cores[int(worker.removeprefix("gw")) % len(cores) :: count])


def pytest_collection_modifyitems(items):
    """The readers' many short files go last, so that both workers end together."""
    items.sort(key=lambda item: item.path.parent.name == "data")


@pytest.fixture(scope="session")
def shared():
    """Other people's recordings and reference values, which lie beside the checkout and never in it."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"CI must have {folder}")
        pytest.skip("needs the folder ../shared, with other people's data")
    return folder


@pytest.fixture(scope="session")
def potsdam(shared):
    return gw.load_study(shared / "data/potsdam/study.toml")


@pytest.fixture
def base_install(monkeypatch):
    """As if the extra "learned" were missing."""
    monkeypatch.setattr("gazewalk.density.learned.maps.find_spec", lambda _: None)


@pytest.fixture
def fits_made(monkeypatch):
    """Each fit that runs in this process, as opposed to being read from a folder."""
    monkeypatch.setitem(MOST_ON_THREADS, "cpu", 10_000)
    made, real = [], Fit.run
    monkeypatch.setattr(Fit, "run", lambda fit, *rest: made.append(fit) or real(fit, *rest))
    return made
