"""Small inputs that many tests share."""

import io
import subprocess
import sys

import numpy as np
import pandas as pd
from typer.testing import CliRunner

import gazewalk as gw
from gazewalk.cli import app
from gazewalk.data.scanpaths import Scanpaths

SIZE = (32.0, 24.0)


def blob_map(rng, cells=128, blobs=6):
    x = (np.arange(cells) + 0.5) / cells
    spots = zip(rng.random(blobs), rng.random(blobs), rng.uniform(0.03, 0.12, blobs), strict=True)
    summed = 0.02 + sum(np.exp(-((x - a) ** 2 + (x[:, None] - b) ** 2) / (2 * width**2)) for a, b, width in spots)
    return summed / summed.sum()


def one_trial(x, y, duration, size=SIZE, index=None):
    """Straight from arrays, past the reader's checks that a table as a whole is plausible."""
    fixations = pd.DataFrame(
        {"index": np.arange(len(x)) + 1 if index is None else index, "x": x, "y": y, "duration": duration}
    )
    trials = pd.DataFrame({"subject": ["1"], "image": ["a"], "trial": ["1"]})
    return Scanpaths(trials, np.array([size], float), np.array([len(x)]), fixations, np.array([False]))


def random_table(rng, subjects=3, images=4, fixations=8, **conditions):
    """A fixation table in degrees and ms, with every combination of the given levels."""
    levels = {"subject": subjects, **conditions, "image": images, "index": fixations}
    levels = {name: range(1, each + 1) if isinstance(each, int) else each for name, each in levels.items()}
    table = pd.MultiIndex.from_product(levels.values(), names=levels).to_frame(index=False)
    table[["x", "y"]] = (rng.beta(3, 3, (len(table), 2)) * SIZE).round(2)
    return table.assign(duration=rng.gamma(5, 55, len(table)).round())


def read(source, **settings):
    return gw.read_fixations(source, **({"position_unit": "deg", "duration_unit": "ms", "size_deg": SIZE} | settings))


STUDY = """
[data]
fixations = "fixations.csv"
position_unit = "deg"
duration_unit = "ms"

[image]
size_deg = [32, 24]
"""

# A model with two free parameters on a small grid, whose fits take a moment.
QUICK = """
[models.quick]
base = "scenewalk2023"
fixed = { omega_a = 10, sigma_f = 4, gamma = 1, eta = 0.5, log10_zeta = -2 }
timing = "constant"

[analysis]
bootstrap = 20

[fit]
models = ["density", "quick"]
grid = 16
"""


def write_study(folder, table, more="", study=STUDY):
    folder.mkdir(exist_ok=True)
    table.to_csv(folder / "fixations.csv", index=False)
    (folder / "study.toml").write_text(study + more, encoding="utf-8")
    return folder / "study.toml"


def command(*arguments):
    return [sys.executable, "-m", "gazewalk", *map(str, arguments)]


def gazewalk(*arguments, **options):
    """Run the command in a process of its own."""
    return subprocess.run(command(*arguments), capture_output=True, text=True, encoding="utf-8", check=False, **options)


def invoke(*arguments):
    """Run the command in this process. Bad input raises, and anything else must succeed."""
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


def printed_table(*arguments):
    return pd.read_csv(io.StringIO(invoke(*arguments).stdout), dtype=dict.fromkeys(["subject", "image", "trial"], str))


def files_in(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def run_quietly(path, out=None, **resources):
    """Without the report's figures, which take most of the time."""
    return gw.run_study(gw.load_study(path), out or path.parent / "results", sections=lambda _: [], **resources)


def random_trial(rng, size=SIZE, count=7):
    """With very short fixations, one on the pre phase's threshold, and positions off the image."""
    x, y = (rng.uniform(-0.15, 1.15, count) * extent for extent in size)
    duration = np.where(
        rng.random(count) < 0.4,
        rng.choice([0.001, 0.03, 0.06, 0.1, 0.16, 0.161, 3.0], count),
        rng.gamma(4, 0.07, count),
    )
    return one_trial(x, y, duration, size, index=np.cumsum(1 + (rng.random(count) < 0.15)))
