"""Speed and memory of reading: `uv run python benchmarks/reading.py [CASE]...`

Each case runs in a process of its own. The OSIE case needs `gazewalk fetch osie`, or ../shared/data/osie.
"""

import gzip
import multiprocessing
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import SHARED, measured
from PIL import Image

import gazewalk as gw
from gazewalk.data.pictures import open_picture
from gazewalk.data.public.osie import fixation_table

SETTINGS = {"position_unit": "px", "duration_unit": "ms", "size_px": (800, 600), "pixels_per_degree": 24}
OSIE = [Path("osie/download/data/eye/fixations.mat"), SHARED / "data/osie/fixations.mat"]


def write_fixations(path: Path, count: int, per_trial: int = 25) -> None:
    rng = np.random.default_rng(0)
    trial, index = np.divmod(np.arange(count), per_trial)
    x, y = (rng.beta(3, 3, (count, 2)) * SETTINGS["size_px"]).round(1).T
    duration = rng.gamma(5, 55, count).astype(int)
    table = {"subject": trial // 1000, "image": trial % 1000, "index": index + 1, "x": x, "y": y, "duration": duration}
    pd.DataFrame(table | {"pupil": rng.normal(1000, 100, count).round(1)}).to_csv(path, index=False)


def an_hour_of_gaze() -> pd.DataFrame:
    """At 1000 Hz, in trials of 10 s, with a saccade every 300 ms and a blink every 4 s."""
    rng = np.random.default_rng(0)
    clock = np.arange(3_600_000)
    knots = (np.arange(0, len(clock), 300)[:, None] + [0, 260]).ravel()
    targets = np.repeat(rng.beta(3, 3, (len(knots) // 2, 2)) * SETTINGS["size_px"], 2, axis=0)
    x, y = (np.interp(clock, knots, axis) + rng.normal(0, 0.2, len(clock)) for axis in targets.T)
    table = pd.DataFrame({"subject": 1, "image": clock // 10_000, "time": clock, "x": x.round(1), "y": y.round(1)})
    table.loc[clock % 4000 > 3850, ["x", "y"]] = np.nan
    return table


def write_asc(path: Path) -> None:
    with path.open("w", newline="") as file:
        for image, trial in an_hour_of_gaze().groupby("image"):
            start, end = trial["time"].iloc[[0, -1]]
            file.write(f"MSG {start} TRIALID {image}\nSTART {start} LEFT\nMSG {start} !V IMGLOAD FILL {image}.png\n")
            samples = trial[["time", "x", "y"]].assign(pupil=900.0, flags="...")
            file.write(samples.to_csv(sep="\t", header=False, index=False, na_rep=".") + f"END {end}\n")


def read(path: Path, **more: object) -> str:
    return f"{len(gw.read_fixations(path, **SETTINGS, **more)):,} fixations"


def detect(path: Path) -> str:
    return read(path, raw={})


def all_maps(path: Path) -> str:
    data = gw.read_fixations(path, **SETTINGS)
    gw.estimate_densities(data).at_fixations(data)
    return f"{len(data.trials):,} maps of {data.trials['image'].nunique()} images"


def write_osie(path: Path) -> None:
    if not (found := [each for each in OSIE if each.exists()]):
        sys.exit("The OSIE case needs its data. Run: gazewalk fetch osie")
    fixation_table(found[0]).to_csv(path, index=False)


CASES = {
    "million": (lambda path: write_fixations(path, 1_000_000), read),
    "ten-million": (lambda path: write_fixations(path, 10_000_000), read),
    "hour-csv": (lambda path: an_hour_of_gaze().to_csv(path, index=False), detect),
    "hour-asc": (write_asc, detect),
    "past-file-limit": (lambda path: path.write_bytes(gzip.compress(b"1,a,5,5,200\n" * 1_000_000) * 400), read),
    "past-pixel-limit": (lambda path: Image.new("1", (12_000, 12_000)).save(path, "png"), open_picture),
    "past-trial-limit": (lambda path: write_fixations(path, 100_001, 100_001), read),
    "osie": (write_osie, all_maps),
}


def write(case: str, path: Path) -> None:
    CASES[case][0](path)


def measure(case: str, path: Path) -> str:
    def outcome() -> str:
        try:
            return CASES[case][1](path)
        except gw.InputError as error:
            return "refused" if case.startswith("past") else str(error)

    seconds, cpu_seconds, peak_mb, result = measured(outcome)
    return f"{case:17} {seconds:6.2f} s  {cpu_seconds:6.2f} s of CPU  {peak_mb:6.0f} MB at the peak  {result}"


def main() -> None:
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    with fresh, tempfile.TemporaryDirectory() as folder:
        for case in sys.argv[1:] or CASES:
            fresh.submit(write, case, Path(folder, "input")).result()
            print(fresh.submit(measure, case, Path(folder, "input")).result(), flush=True)


if __name__ == "__main__":
    main()
