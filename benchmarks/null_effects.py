"""False and true task effects through the whole pipeline: `python benchmarks/null_effects.py KIND [--studies N]`.

Each study has two tasks with maps of their own, which are estimated from its fixations. In the kind `null`, an
observer's parameters differ between tasks by chance alone. In `power`, `sigma_a` is a quarter smaller in one task.
In `noise`, the share of random targets is 0.05 in one task and 0.002 in the other.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import gazewalk as gw
from gazewalk.runs.correction import correction_of
from gazewalk.runs.effects import effects_of, with_durations
from gazewalk.study.recovery import simulate_groups

SIZE, CELLS = np.array([32.0, 24.0]), 32
MODEL = gw.model("scenewalk2023", timing="centered")
TYPICAL = {name: MODEL.parameters[name].default for name in MODEL.priors} | {"coupling": -0.05}
STUDY = f"""
data = {{ fixations = "fixations.csv", position_unit = "deg", duration_unit = "ms" }}
image.size_deg = {SIZE.tolist()}
fit = {{ models = ["scenewalk2023"], grid = {CELLS} }}
densities.maps.source = "fixations"
"""


def objects(rng, count, widths):
    x, y = ((np.arange(CELLS) + 0.5) / CELLS * extent for extent in SIZE)
    centers, sds = rng.beta(2, 2, (count, 2)) * SIZE, rng.uniform(*widths, (count, 1))
    across, down = (np.exp(-0.5 * ((axis - centers[:, [k]]) / sds) ** 2) for k, axis in enumerate((x, y)))
    summed = (down * rng.uniform(0.3, 1, (count, 1))).T @ across
    return summed / summed.sum()


def task_maps(rng, images):
    """Each task mixes the images' broad maps with small objects of its own, from none to nearly all."""
    broad, maps = [0.9 * objects(rng, 14, (1.5, 3)) + 0.1 / CELLS**2 for _ in range(images)], {}
    for task, share in ("a", rng.uniform(0, 0.3)), ("b", rng.uniform(0, 0.9)):
        count, width = rng.integers(3, 9), rng.uniform(0.6, 1.2)
        for image in range(images):
            maps[image, task] = (1 - share) * broad[image] + share * objects(rng, count, (width, 1.6 * width))
    return gw.densities_from_arrays(maps, by=["task"], grid=CELLS)


def simulated(kind, rng):
    """The fixations, whether the study's maps are by task, and its design in words."""
    observers, images = (20, 15) if kind != "null" else (rng.integers(10, 31), rng.integers(8, 16))
    is_between, lengths = kind == "null" and rng.random() < 0.3, {"a": 20, "b": 20}
    if kind == "null" and rng.random() < 0.5:
        lengths[rng.choice(["a", "b"])] = rng.integers(7, 16)
    tasks = [["a" if k < max(observers / 3, 5) else "b"] if is_between else ["a", "b"] for k in range(observers)]
    rows = [(k, task, image) for k in range(observers) for task in tasks[k] for image in range(images)]
    trials = pd.DataFrame(rows, columns=["subject", "task", "image"])
    trials[["x", "y"]] = rng.uniform(0.3, 0.7, (len(trials), 2)) * SIZE
    table = trials.merge(pd.DataFrame({"index": range(1, 21)}), how="cross").assign(duration=250)
    table = table[table["index"] <= table["task"].map(lengths)]
    template = gw.read_fixations(table, position_unit="deg", duration_unit="ms", size_deg=SIZE.tolist())

    truths, spread = template.trials[["subject", "task"]].drop_duplicates(), rng.uniform(0, 0.15)
    for name, value in TYPICAL.items():
        logs = rng.normal(0, spread, observers)[truths["subject"].astype(int)] + rng.normal(0, spread / 3, len(truths))
        truths[name] = value + logs if name == "log_rate" else value * np.exp(logs - 5 * spread**2 / 9)
    # With a coupling, the task with more peaked maps really has longer fixations.
    truths["coupling"] *= (is_coupled := rng.random() < 0.5)
    truths.loc[truths["task"] == "b", "sigma_a"] *= 0.75 if kind == "power" else 1
    noise = dict(zip("ab", rng.permutation([0.05, 0.002]), strict=True)) if kind == "noise" else {"a": 0, "b": 0}
    if kind == "noise":
        truths["log10_zeta"] += np.log10(truths["task"].map(noise)) - TYPICAL["log10_zeta"]
    data = simulate_groups(MODEL, template, task_maps(rng, images), truths, ["subject", "task"], rng)
    design = {"observers": observers, "between": is_between, "shortest": min(lengths.values()), "coupled": is_coupled}
    return data.export(), design | {"by_task": rng.random() < 0.7, "noise": noise["b"] - noise["a"]}


def effects(table, by_task, with_fits):
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "fixations.csv"), index=False)
        Path(folder, "study.toml").write_text(STUDY + 'densities.maps.by = ["task"]' * by_task)
        study = gw.load_study(Path(folder, "study.toml"))
        if with_fits:
            return gw.run_study(study, Path(folder, "results"), jobs=1, sections=lambda _: []).effects
        model = study.models["scenewalk2023"]
        estimates = correction_of(study, model, "maps", {}).run()
        return effects_of(study, with_durations(study, model, "maps", estimates))


def summarise(tests, kind):
    studies, tests = tests["study"].nunique(), tests[~tests["coupled"] | (tests["parameter"] != "mean_duration")]
    truth = np.where((tests["parameter"] == "sigma_a") & (kind == "power"), -0.25 * TYPICAL["sigma_a"], 0)
    truth += np.where(tests["parameter"] == "zeta", tests["noise"], 0)
    tests = tests.assign(holm=tests["p_holm"] < 0.05, covered=(tests["low"] < truth) & (truth < tests["high"]))
    columns = {"after_holm": ("holm", "sum"), "covered": ("covered", "mean"), "mean_t": ("t", "mean")}
    print(tests.groupby("parameter", sort=False).agg(**columns, sd_t=("t", "std"), se=("se", "median")).round(3))
    low, high = stats.binom.interval(0.99, studies, 0.05)
    false = tests[truth == 0].groupby("study")["holm"].any().sum()
    print(f"{false} of {studies} studies have a false effect after Holm; the binomial 99% range is {low:g} to {high:g}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kind", choices=["null", "power", "noise"])
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, help="The first study's seed.")
    parser.add_argument("--with-fits", action="store_true", help="Also make the observers' fits, as a run does.")
    parser.add_argument("--csv", help="Keeps every test, and is written after each study.")
    options, found = parser.parse_args(), []
    for seed in range(options.first, options.first + options.studies):
        table, design = simulated(options.kind, np.random.default_rng(seed))
        found.append(effects(table, design["by_task"], options.with_fits).assign(study=seed, **design))
        if options.csv:
            pd.concat(found).to_csv(options.csv, index=False)
    summarise(pd.concat(found, ignore_index=True), options.kind)


if __name__ == "__main__":
    main()
