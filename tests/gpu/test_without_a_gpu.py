import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from builders import blob_map, one_trial

import gazewalk as gw
from gazewalk.models import batches, gpu

DATA, MAPS = one_trial([3, 9, 20], [3, 9, 5], [0.2] * 3), {"a": blob_map(np.random.default_rng(1))}


def test_no_gpu_is_an_error_and_never_a_fallback(monkeypatch):
    model = gw.model("scenewalk2023")
    with pytest.raises(gw.InputError, match=r"no device 'gpu'.*cpu, cuda"):
        model.score(DATA, MAPS, device="gpu")
    monkeypatch.setattr(gpu, "find_spec", lambda _: None)
    with pytest.raises(gw.InputError, match='needs the extra "gpu"'):
        gw.fit(model, DATA, MAPS, seed=1, device="cuda")
    monkeypatch.undo()
    pytest.importorskip("numba_cuda")
    monkeypatch.setattr("gazewalk.models.kernel.cuda.launching.has_gpu", lambda: False)
    with pytest.raises(gw.InputError, match="needs an NVIDIA GPU"):
        model.log_likelihood(DATA, MAPS, device="cuda")


@gw.factor(left=0.5)
def leftward(target, step, p):
    return np.exp(-p.left * target.cos_direction * np.exp(-step.duration))


def test_the_kernel_compiles_to_ptx(monkeypatch):
    pytest.importorskip("numba_cuda")
    from gazewalk.models.kernel.cuda import launching

    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: SimpleNamespace(compute_capability=(8, 0)))
    model, maps, values = gw.model("scenewalk_plus", mechanisms=[leftward]).resolved(DATA, MAPS, None)
    trials, hooks = (
        batches.kernel_trials(gw.model("density"), DATA, maps),
        batches.kernel_hooks(gw.model("density"), values, 1, False),
    )
    batch = launching.Batch(
        trials,
        trials.saliency.ravel(),
        batches.kernel_settings(model, values, 1),
        hooks,
        batches.all_pairs(1, trials),
        trials.x,
    )
    function = launching.kernel_for(
        128, "subtractive", [(each.function, tuple(each.parameters)) for each in model.factors], 0
    )
    ptx, _ = launching.cuda.compile_ptx(function, (launching.typeof(batch),), cc=(8, 0), launch_bounds=512)
    assert all(each in ptx for each in (".entry", "bar.sync", "lg2.approx"))


def test_the_simulator_matches_the_oracle():
    pytest.importorskip("numba_cuda")
    folder = Path(__file__).parent
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-n0",
        "-p",
        "simulated_gpu",
        "-m",
        "small",
        folder / "test_on_a_gpu.py",
    ]
    environment = os.environ | {
        "NUMBA_ENABLE_CUDASIM": "1",
        "PYTEST_XDIST_WORKER": "",
        "PYTHONPATH": str(folder.parent),
    }
    done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600, check=False)
    assert "4 passed" in done.stdout, done.stdout[-3000:] + done.stderr[-1000:]
