"""A fit's identity changes with everything that its mechanisms' results depend on, and with nothing else."""

import os
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from builders import random_table, read, run_quietly, write_study

import gazewalk as gw
from gazewalk.models import families, plus, timers
from gazewalk.models.custom import MechanismFiles

FILES = {
    "mine.py": """
import pathlib
import numpy as np
import gazewalk as gw
import helper
from lab.units import SCALE

WEIGHTS = np.load(pathlib.Path(__file__).with_name("weights.npy"))

def make(k):
    @gw.factor(a=gw.Prior(mean=0, sd=1, low=-5, high=5))
    def pull(target, step, p):
        return np.exp(p.a * k * helper.shape(target.amplitude) * WEIGHTS[0] / SCALE)
    return pull

weak, strong = make(0.1), make(3.0)

def steady(step, p):
    return 0.2, 0.3

normal, logistic = gw.timer("log-normal")(steady), gw.timer("log-logistic")(steady)
""",
    "helper.py": """
import numba
from deeper import POWER

@numba.njit(cache=True)
def shape(r):
    return r**POWER / 10
""",
    "deeper.py": "POWER = 1\n",
    "lab/units.py": "SCALE = 2.0\n",
}
DATA = read(random_table(np.random.default_rng(0), subjects=1, images=1))
MAPS = gw.densities_from_arrays({1: np.ones((8, 8))}, grid=8)


def write_files(folder):
    (folder / "lab").mkdir(parents=True)
    for name, text in FILES.items():
        (folder / name).write_text(text)
    np.save(folder / "weights.npy", [1.0])
    return folder


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    return write_files(tmp_path)


def model_in(folder, factor="weak", timer="normal"):
    files = MechanismFiles(folder)
    return gw.model("density", mechanisms=[files.load(f"mine.py:{factor}")], timing=files.load(f"mine.py:{timer}"))


def edit(path, old, new):
    """At the same length and time, which hides it from Python's and Numba's caches."""
    status = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def slope(model):
    """Of the log map against amplitude."""
    x, y = np.meshgrid((np.arange(8) + 0.5) * 4 - DATA.column("x")[0], (np.arange(8) + 0.5) * 3 - DATA.column("y")[0])
    return np.polyfit(np.hypot(x, y).ravel(), np.log(model.predict(DATA, MAPS, {"a": 1})[0]).ravel(), 1)[0]


def test_closure_values_and_the_timers_family_count(folder):
    identities = [model_in(folder, *names).identity for names in ((), ("strong",), ("weak", "logistic"))]
    assert len(set(identities)) == 3


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: edit(folder / "helper.py", "/ 10", "/ 20"),
        lambda folder: edit(folder / "deeper.py", "1", "2"),
        lambda folder: edit(folder / "lab/units.py", "2.0", "4.0"),
        lambda folder: np.save(folder / "weights.npy", [2.0]),
    ],
    ids=["a module", "its own import", "a package", "a data file"],
)
def test_whatever_the_file_imports_or_reads_counts(folder, change):
    before = model_in(folder).identity
    change(folder)
    assert model_in(folder).identity != before


def test_an_edited_module_runs_as_edited_and_stays_out_of_other_imports(folder):
    assert slope(model_in(folder)) == pytest.approx(0.1 / 10 / 2, rel=1e-3)
    edit(folder / "helper.py", "/ 10", "/ -5")
    assert slope(model_in(folder)) == pytest.approx(0.1 / -5 / 2, rel=1e-3)
    assert not {"helper", "deeper", "lab"} & set(sys.modules)


def test_a_model_keeps_its_identity_in_another_folder_and_in_a_process_without_its_files(folder, tmp_path_factory):
    model = model_in(folder)
    assert model_in(write_files(tmp_path_factory.mktemp("other"))).identity == model.identity
    models = pickle.dumps([model, gw.model("scenewalk_plus")])
    code = "import pickle, sys; print(*(each.identity for each in pickle.load(sys.stdin.buffer)))"
    printed = subprocess.run([sys.executable, "-c", code], input=models, capture_output=True, check=True).stdout
    assert printed.decode().split() == [model.identity, gw.model("scenewalk_plus").identity]


def test_a_run_fits_again_after_an_imported_module_changes(folder, fits_made):
    settings = '[models.mine]\nbase = "density"\nmechanisms = ["mine.py:strong"]\n[fit]\nmodels = ["mine"]\ngrid = 16\n'
    path = write_study(folder, random_table(np.random.default_rng(1), fixations=20), settings + 'sampler = "map"')
    first = run_quietly(path).parameters["mean"]
    edit(folder / "helper.py", "/ 10", "/-10")
    np.testing.assert_allclose(run_quietly(path).parameters["mean"], -first, atol=0.01)
    assert (abs(first) > 0.1).any()
    assert len(fits_made) == 6


@pytest.mark.parametrize(("module", "constant"), [(plus, "_WIDEST_LOG2"), (families, "_STRAY_WIDTH")])
def test_built_in_constants_count(monkeypatch, module, constant):
    def identity():
        model = gw.model("scenewalk_plus")
        timer = replace(model.timer, family=replace(model.timer.family))  # copies, which have yet to be hashed
        return replace(model, factors=tuple(map(replace, model.factors)), timer=timer).identity

    before = identity()
    assert identity() == before
    monkeypatch.setattr(module, constant, 7)
    assert identity() != before


def test_built_in_code_counts():
    model = gw.model("density", timing="centered")
    rewritten = replace(model.timer.mechanism, function=timers.TIMERS["constant"].mechanism.function)
    changed = replace(model, timer=replace(model.timer, mechanism=rewritten))
    assert changed.settings() == model.settings()
    assert changed.identity != model.identity
