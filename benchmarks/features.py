"""Every feature on made-up studies of several shapes, through Python and through the command."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from measuring import OFF_DEFAULT, best_seconds, measured, plain_evaluation
from PIL import Image
from synthetic import SIZE, synthetic_study

import gazewalk as gw
from gazewalk.data.delimited import to_csv

STUDY = f"""
[data]
fixations = "fixations.csv"
position_unit = "deg"
duration_unit = "ms"
[image]
size_deg = {list(SIZE)}
"""
# Two cheap parameters, so that the work around the fits shows.
CHEAP = """
[models.cheap]
base = "density"
timing = "constant"
[fit]
models = ["density", "cheap"]
"""
POOLED = '[fit]\npooling = "partial"'


class Report:
    """Prints each time also as evaluations of plain_model.py on a paper-sized fit's 209 fixations."""

    def __init__(self):
        (self.unit,) = best_seconds(plain_evaluation(*synthetic_study()))

    def __call__(self, name, work, fixations=None, own_memory=True):
        found = measured(work, own_memory)
        each = f"{found.seconds / fixations * 1e6:8.1f} µs a fixation" if fixations else ""
        print(
            f"{name:52} {found.seconds:8.3f} s {found.seconds / self.unit:8.1f} plain {found.peak_mb:6.0f} MB {each}",
            flush=True,
        )
        return found.result


def written(folder, data, more=""):
    (folder / "fixations.csv").write_text(to_csv(data.export()), encoding="utf-8")
    (folder / "study.toml").write_text(STUDY + more, encoding="utf-8")
    return folder / "study.toml"


def in_python():
    report, model = Report(), gw.model("scenewalk2023")
    gw.fit(model, *synthetic_study(trials=1), seed=0, sampler="laplace")  # so that nothing below compiles
    for trials, fixations, grid in (
        (10, 20, 128),
        (2000, 3, 128),
        (20, 300, 128),
        (300, 20, 64),
        (300, 20, 128),
        (100, 20, 256),
    ):
        data, maps = synthetic_study(observers=10, trials=trials // 10, fixations=fixations, grid=grid)
        shape, count = f"{trials} trials of {fixations}, {grid}²", data.position_scored.sum()
        report(
            f"densities, {shape}",
            lambda data=data, grid=grid: gw.estimate_densities(data, grid=grid).check(data),
            count,
        )
        report(f"score, {shape}", lambda data=data, maps=maps: model.score(data, maps, OFF_DEFAULT, jobs=1), count)
        report(
            f"simulate, {shape}",
            lambda data=data, maps=maps: model.simulate(data, maps, OFF_DEFAULT, seed=1, jobs=1),
            count,
        )
        one = data.select(subject=0)
        report(
            f"maps, a tenth of {shape}",
            lambda one=one, maps=maps: model.predict(one, maps, OFF_DEFAULT, jobs=1),
            len(one),
        )

    data, maps = synthetic_study(trials=5, seed=1)
    for sampler in ("laplace", "map", "importance", "dream"):
        report(
            f"fit by {sampler}, 5 trials", lambda sampler=sampler: gw.fit(model, data, maps, seed=1, sampler=sampler)
        )
    data, maps = synthetic_study(observers=5, trials=12, seed=2)
    for jobs in (1, 2):
        report(
            f"one pooled fit of 60 trials, {jobs} thread(s)",
            lambda jobs=jobs: gw.fit(model, data, maps, seed=1, jobs=jobs),
        )

    with tempfile.TemporaryDirectory() as folder:
        for observers, trials in (3, 4), (12, 8):
            data, shape = synthetic_study(observers, trials, seed=5)[0], f"{observers} observers, {trials} images"
            study, out = gw.load_study(written(Path(folder), data)), Path(folder, shape)
            report(f"statistics with their report, {shape}", partial(gw.describe_study, study, out / "statistics"))
            report(f"run with its report, {shape}", partial(gw.run_study, study, out))
            report(f"the same from stored fits, {shape}", partial(gw.run_study, study, out))
            report(f"reopening its results, {shape}", partial(gw.load_results, out))
            report(f"its report again, {shape}", partial(gw.write_report, out))
            pooled = gw.load_study(written(Path(folder), data, POOLED))
            report(f"then the hierarchical fit, {shape}", partial(gw.run_study, pooled, out))
            figure = gw.draw_scanpaths({"observed": data.select(image=0)})
            report(f"a figure of scanpaths, {shape}", partial(figure.savefig, out / "scanpaths.png"))


def at_scale():
    """The paper's 32 observers and 30 images, and ten times each."""
    report = Report()
    for observers, images in (32, 30), (320, 30), (32, 300):
        data, shape = synthetic_study(observers, images, seed=3)[0], f"{observers} observers, {images} images"
        with tempfile.TemporaryDirectory() as folder:
            study = report(
                f"load, {shape}",
                lambda data=data, folder=folder: gw.load_study(written(Path(folder), data, CHEAP)),
                len(data),
            )
            results = report(
                f"run with its report, {shape}",
                lambda study=study, folder=folder: gw.run_study(study, Path(folder, "out")),
                len(data),
            )
            report(f"reopening, {shape}", partial(gw.load_results, Path(folder, "out")), len(data))
            report(f"mixed models of gains, {shape}", lambda results=results: gw.gain_models(results.scores), len(data))
            print(f"report.html has {Path(folder, 'out/report.html').stat().st_size / 2**20:.1f} MB")


def by_command():
    report = Report()
    with tempfile.TemporaryDirectory() as folder:

        def command(line):
            arguments = [sys.executable, "-m", "gazewalk", *line.split()]
            report(
                f"gazewalk {line}"[:52],
                lambda: subprocess.run(arguments, cwd=folder, check=True, capture_output=True),
                own_memory=False,
            )

        command("--help")
        command("models")
        for observers, trials in (3, 4), (60, 40):
            written(Path(folder), synthetic_study(observers, trials, seed=4)[0], CHEAP)
            print(f"{observers} observers, {trials} images")
            command(f"init fixations.csv --out {observers}.toml")
            for line in (
                "check study.toml",
                "score study.toml --model scenewalk2023",
                "simulate study.toml --model scenewalk2023",
                "stats study.toml",
                "run study.toml",
                "report results",
                "score study.toml --posterior results",
            ):
                command(line)
        written(Path(folder), synthetic_study(4, 8, seed=5)[0])
        pixels = np.random.default_rng(0).integers(256, size=(600, 800, 3), dtype=np.uint8)
        Image.fromarray(pixels).save(Path(folder, "scene.png"))
        for line in (
            *(f"{name} study.toml" for name in ("run", "markov", "identify", "recover", "draw", "animate")),
            "ablate study.toml --mechanism cross",
            "plan study.toml --parameter sigma_a --effect 1 --observer-sd 1 --interaction-sd 0.5 --trials 4 --fits 10",
            "predict scene.png",
            "stimuli scene.png --pixels-per-degree 30 --gamma 2.2",
        ):
            command(line)
        written(Path(folder), synthetic_study(4, 8, seed=5)[0], POOLED)
        command("run study.toml")
        command("demo")
