"""Fits on a Dask cluster of this machine's own processes."""

import json
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from builders import QUICK, command, random_table, run_quietly, write_study

import gazewalk as gw
from gazewalk.fitting import cluster
from gazewalk.runs.cases import cases_of

distributed = pytest.importorskip("distributed")

TABLE = random_table(np.random.default_rng(0), subjects=6, images=4)
OWN_FILES = {
    "mine.py": """
import numpy as np
import gazewalk as gw
import helper

@gw.factor(left=gw.Prior(mean=0, sd=1, low=-5, high=5))
def leftward(target, step, p):
    return np.exp(-p.left * helper.half(target.cos_direction))
""",
    "helper.py": "import numba\n@numba.njit\ndef half(x):\n    return x / 2\n",
}


@pytest.fixture
def processes():
    started = []
    yield started
    for process in started:
        process.kill()
        process.wait()


@pytest.fixture
def start_cluster(tmp_path_factory, processes):
    """Gives the address. The scheduler is the first of `processes`, and the workers follow."""
    folder = tmp_path_factory.mktemp("cluster")

    def start(*arguments):
        line = [Path(sys.executable).with_name("dask"), *arguments, "--scheduler-file", "address.json"]
        line += ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        processes.append(subprocess.Popen(line, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    def started(workers):
        start("scheduler", "--port", "0")
        for _ in range(workers):
            start("worker", "--nthreads", "1", "--no-nanny")
        with distributed.Client(scheduler_file=folder / "address.json", timeout=60) as client:
            if workers:
                client.wait_for_workers(workers, timeout=60)
        return json.loads((folder / "address.json").read_text())["address"]

    return started


def killing(process, after=1):
    return lambda stage, done, total: done == after and process.kill()


def test_a_cluster_without_the_studys_files_gives_the_same_results_though_a_worker_dies(
    tmp_path, start_cluster, processes
):
    path = write_study(tmp_path / "study", TABLE, QUICK.replace("timing", 'mechanisms = ["mine.py:leftward"]\ntiming'))
    for name, text in OWN_FILES.items():
        path.with_name(name).write_text(text)
    study = gw.load_study(path)
    shutil.rmtree(path.parent)
    here = gw.run_study(study, tmp_path / "here", sections=lambda _: [])
    address = start_cluster(workers=2)
    there = gw.run_study(
        study, tmp_path / "there", sections=lambda _: [], scheduler=address, progress=killing(processes[1])
    )
    assert processes[1].poll() is not None
    assert not there.failures
    assert [name for name, table in here.tables.items() if not table.equals(there.tables[name])] == []


@pytest.mark.parametrize("after", [1, 6], ids=["in a stage", "between stages"])
def test_losing_the_last_worker_ends_the_run_and_keeps_its_fits(after, tmp_path, start_cluster, processes, monkeypatch):
    monkeypatch.setattr(cluster, "_RESTART_SECONDS", 1)
    path, address = write_study(tmp_path, TABLE, QUICK), start_cluster(workers=1)
    with pytest.raises(ConnectionError, match="no workers left"):
        run_quietly(path, scheduler=address, progress=killing(processes[1], after))
    assert after <= len(list(tmp_path.glob("results/posteriors/*.nc")))
    assert not (tmp_path / "results/scores.csv").exists()


def test_a_lost_scheduler_gives_one_message(tmp_path, start_cluster, processes):
    line = command("run", write_study(tmp_path, TABLE, QUICK), "--scheduler", start_cluster(workers=0))
    processes.append(run := subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE, text=True))
    assert any("Waiting for a worker" in said for said in run.stderr)
    processes[0].kill()
    (message,) = run.stderr.read().splitlines()
    assert "has stopped answering" in message
    assert run.wait() == 1
    assert not (tmp_path / "results/scores.csv").exists()


def test_a_worker_with_other_code_makes_no_fit(tmp_path):
    (case, *_) = cases_of(study := gw.load_study(write_study(tmp_path, TABLE, QUICK)), {"quick": study.model("quick")})
    with pytest.raises(ConnectionError, match="install the same on both"):
        cluster._run_on_worker(case.fit.packed(), version("gazewalk"), "the identity that other code gives")
