import os
import time
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from builders import blob_map, random_table, read

import gazewalk as gw
from gazewalk.fitting import workers
from gazewalk.fitting.fit import Fit, checked_fit
from gazewalk.fitting.method import Method


@pytest.fixture
def fits():
    rng, fixed = np.random.default_rng(1), {"omega_a": 10, "sigma_f": 4, "gamma": 1, "eta": 0.5, "log10_zeta": -2}
    model, data = gw.model("scenewalk2023", timing="none", fixed=fixed), read(random_table(rng, subjects=2, images=2))
    maps = gw.densities_from_arrays({image: blob_map(rng, 16) for image in (1, 2)}, grid=16)
    return [checked_fit(model, data.select(subject=each), maps, Method()) for each in (1, 2)]


def test_processes_give_what_threads_do(fits, monkeypatch):
    on_threads = dict(workers.run_fits(fits, jobs=2))
    monkeypatch.setitem(workers.MOST_ON_THREADS, "cpu", 1)
    monkeypatch.setattr(workers, "_threads", None)
    in_processes = dict(workers.run_fits(fits, jobs=2))
    for k in 0, 1:
        pd.testing.assert_frame_equal(in_processes[k][0].draws, on_threads[k][0].draws, check_exact=True)


def test_a_process_that_dies_ends_the_run_with_a_message(fits, monkeypatch):
    monkeypatch.setitem(workers.MOST_ON_THREADS, "cpu", 1)
    monkeypatch.setattr(Fit, "packed", lambda _: SimpleNamespace(run=lambda _: os._exit(1)))
    with pytest.raises(ChildProcessError, match="has died"):
        list(workers.run_fits(fits, jobs=2))


def test_the_last_fit_gets_the_cores_that_the_others_leave():
    def slow(share, stop):
        first, limit = share(), time.monotonic() + 60
        seen.append(first)
        while share() < 4 and time.monotonic() < limit:
            time.sleep(0.01)
        return [first, share()]

    def quick(share, stop):
        while not seen:
            time.sleep(0.01)

    seen = []
    assert dict(workers.run_fits([SimpleNamespace(run=each) for each in [slow] + [quick] * 5], jobs=4))[0] == [1, 4]
