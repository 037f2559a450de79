"""Simulated studies that run offline: a small one, and the paper's design."""

import io
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd

from gazewalk.arrays import Floats, generator
from gazewalk.data.delimited import to_csv
from gazewalk.data.reading import read_fixations
from gazewalk.data.scanpaths import Scanpaths
from gazewalk.density.supplied import densities_from_arrays
from gazewalk.models import catalogue
from gazewalk.progress import Progress, no_progress
from gazewalk.report import recovery
from gazewalk.runs.folder import ResultsFolder
from gazewalk.runs.results import Results
from gazewalk.study.recovery import long_truths, simulate_groups
from gazewalk.study.running import claim, run_as
from gazewalk.studyfile.study import load_study

_SIZE = (32.0, 24.0)
_FIXATIONS = 20
_MODEL = "scenewalk2023"
_BY = ["subject", "task"]

# Table 2 of Schwetlick et al. (2023): task-specific saliency, with the general model's t_alpha where it is misprinted.
TABLE_2 = pd.DataFrame(
    {
        "omega_a": [9.680, 11.815, 13.129, 11.184],
        "sigma_a": [7.832, 9.573, 11.060, 10.608],
        "sigma_f": [5.387, 7.910, 8.287, 9.283],
        "gamma": [0.961, 1.027, 0.943, 0.955],
        "log10_zeta": [-1.273, -1.585, -2.637, -2.622],
        "eta": [0.259, 0.177, 0.174, 0.181],
        "t_alpha": [3.964, 3.815, 3.926, 3.963],
        "t_beta": [-1.517, -1.280, -1.333, -1.307],
        "q": [5.222, 4.701, 4.786, 5.047],
    },
    index=["count_animals", "count_people", "guess_country", "guess_time"],
)
# Our choice: the SD between observers, of each parameter's logarithm. Observer × task variation is half of it.
_OBSERVER_SD = pd.Series([0.2, 0.15, 0.2, 0.1, 0.15, 0.3, 0.06, 0.12, 0.12], TABLE_2.columns)

_STUDY = """\
# A simulated study. Run it again with: gazewalk run study.toml
[data]
fixations = "fixations.csv"
position_unit = "deg"
duration_unit = "ms"

[image]
size_deg = [{width}, {height}]

[densities.task]  # the maps that made the data
source = "files"
folder = "maps/task"
by = ["task"]
"""
_OF_THE_PAPER = """
[densities.general]  # what the tasks' maps share
source = "files"
folder = "maps/general"

[contrasts.task]
guess_vs_count = { count_people = -0.5, count_animals = -0.5, guess_time = 0.5, guess_country = 0.5 }
people_vs_animals = { count_animals = -1, count_people = 1 }
time_vs_country = { guess_country = -1, guess_time = 1 }
"""


@dataclass(frozen=True)
class Design:
    observers: int
    images: int
    task_sets: tuple[tuple[str, ...], ...]  # an observer sees each image in one task of each set
    more_settings: str = ""

    @property
    def tasks(self) -> list[str]:
        return [task for tasks in self.task_sets for task in tasks]


SMALL = Design(5, 14, (("count_animals",), ("guess_time",)))
PAPER = Design(32, 30, (("count_animals", "count_people"), ("guess_country", "guess_time")), _OF_THE_PAPER)


def _objects(count: int, rng: np.random.Generator) -> Floats:
    """A map of Gaussian objects, more of them near the centre."""
    x, y = ((np.arange(128) + 0.5) / 128 * extent for extent in _SIZE)
    centers, widths = rng.beta(2, 2, (count, 2)) * _SIZE, rng.uniform(0.7, 2.2, (count, 1))
    across, down = (np.exp(-0.5 * ((axis - centers[:, [k]]) / widths) ** 2) for k, axis in enumerate((x, y)))
    summed = (down * rng.uniform(0.3, 1, (count, 1))).T @ across
    return summed / summed.sum()


def _template(design: Design, rng: np.random.Generator) -> Scanpaths:
    """Each trial's start, first duration and length."""
    trials = pd.DataFrame(
        [
            (observer, tasks[(image + observer // (k + 1)) % len(tasks)], image)
            for observer in range(1, design.observers + 1)
            for image in range(1, design.images + 1)
            for k, tasks in enumerate(design.task_sets)
        ],
        columns=["subject", "task", "image"],
    )
    trials[["x", "y"]] = rng.uniform(0.3, 0.7, (len(trials), 2)) * _SIZE
    rows = trials.assign(duration=rng.gamma(8, 0.03, len(trials))).merge(
        pd.DataFrame({"index": range(1, _FIXATIONS + 1)}), how="cross"
    )
    return read_fixations(rows, position_unit="deg", duration_unit="s", size_deg=_SIZE)


def _truths(design: Design, rng: np.random.Generator) -> pd.DataFrame:
    parts = []
    for observer in range(1, design.observers + 1):
        own = rng.standard_normal(len(_OBSERVER_SD)) + 0.5 * rng.standard_normal((len(design.tasks), len(_OBSERVER_SD)))
        values = TABLE_2.loc[design.tasks] * np.exp(own * _OBSERVER_SD.to_numpy())
        parts.append(values.rename_axis("task").reset_index().assign(subject=str(observer)))
    return pd.concat(parts, ignore_index=True)[[*_BY, *TABLE_2]]


def _npy(values: Floats) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, values)
    return buffer.getvalue()


def simulated_study(design: Design, seed: int) -> tuple[dict[str, bytes], pd.DataFrame]:
    """A study's files by name, and the true parameters."""
    rng, images = generator("demo", seed), range(1, design.images + 1)
    general = {image: (0.9 * _objects(14, rng) + 0.1 / 128**2).astype(np.float32) for image in images}
    maps = {
        (image, task): (0.7 * general[image] + 0.3 * _objects(4, rng)).astype(np.float32)
        for image in images
        for task in design.tasks
    }
    truths = _truths(design, rng)
    data = simulate_groups(
        catalogue.model(_MODEL), _template(design, rng), densities_from_arrays(maps, by=["task"]), truths, _BY, rng
    )
    files = {
        "study.toml": (_STUDY.format(width=_SIZE[0], height=_SIZE[1]) + design.more_settings).encode(),
        "fixations.csv": to_csv(data.export()).encode(),
        "truth.csv": to_csv(truths).encode(),
        **{f"maps/task/{task}/{image}.npy": _npy(values) for (image, task), values in maps.items()},
        **{f"maps/general/{image}.npy": _npy(values) for image, values in general.items() if design.more_settings},
    }
    return files, long_truths(truths, _BY, _MODEL, "task")


def run_demo(
    out: str | PathLike[str],
    design: Design = SMALL,
    *,
    seed: int = 1,
    jobs: int | None = None,
    device: str | None = None,
    progress: Progress = no_progress,
) -> tuple[Results, pd.DataFrame]:
    """Write a simulated study into `out/study`, and run it as any other. Returns the results and the recovery."""
    progress("Simulating (the first start also compiles)", 0, None)
    with ResultsFolder(Path(out)) as folder:
        claim(folder, "demo")
        files, truth = simulated_study(design, seed)
        folder.write({f"study/{name}": content for name, content in files.items()})
    study = load_study(Path(out) / "study" / "study.toml")
    results = run_as("demo", study, out, lambda *_: {"truth": truth}, jobs=jobs, device=device, progress=progress)
    return results, recovery.recovered(results)[1]
