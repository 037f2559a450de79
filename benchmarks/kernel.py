"""The kernel and the default sampler against plain_model.py, on the Potsdam data."""

import os
import subprocess
import sys

import numpy as np
from measuring import OFF_DEFAULT, SHARED, best_seconds, measured, plain_evaluation

import gazewalk as gw

AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx2,+avx,+fma,+bmi,+bmi2,+sse4.2"}


def potsdam():
    return gw.load_study(SHARED / "data/potsdam/study.toml")


@gw.factor(left=gw.Prior(mean=0, sd=1, low=-5, high=5))
def early_leftward(target, step, p):
    """The manual's mechanism."""
    return np.exp(-p.left * target.cos_direction / step.number)


@gw.factor(meaning=gw.Prior(mean=0, sd=2, low=-8, high=8))
def seeks_meaning(target, step, p):
    """The manual's mechanism with a further map and a column."""
    return target.maps.meaning ** (p.meaning * step.trial.image / 30)


def scoring(others=True):
    study = potsdam()
    data, model = study.data.recorded, gw.model("scenewalk2023")
    maps = gw.densities_from_arrays({image: study.densities().map(image=image, subject="") for image in range(1, 31)})
    sample = data.take(np.arange(0, len(data.trials), 40))
    works = {
        "plain_model.py": plain_evaluation(sample, maps),
        "score, one thread": lambda: model.score(data, maps, OFF_DEFAULT, jobs=1),
    }
    if others:
        plus, own = study.prepared(gw.model("scenewalk_plus")), model.variant(mechanisms=[early_leftward])
        works |= {
            "score, two threads": lambda: model.score(data, maps, OFF_DEFAULT, jobs=2),
            "simulate": lambda: model.simulate(data, maps, OFF_DEFAULT, seed=1, jobs=1),
            "score scenewalk_plus": lambda: plus.score(
                data, maps, OFF_DEFAULT | dict.fromkeys(plus.factors[0].parameters, 0.1), jobs=1
            ),
            "score with the manual's mechanism": lambda: own.score(data, maps, OFF_DEFAULT | {"left": 0.5}, jobs=1),
            "score with a map and a column": lambda: model.variant(mechanisms=[seeks_meaning]).score(
                data, maps.with_maps(meaning=maps), OFF_DEFAULT | {"meaning": 0.5}, jobs=1
            ),
        }
    seconds = np.array(best_seconds(*works.values()))
    each = seconds / [len(sample) - len(sample.trials), *[data.position_scored.sum()] * (len(works) - 1)]
    for name, own_time in zip(works, each, strict=True):
        print(
            f"{name:36} {own_time * 1e6:7.2f} µs a fixation  {each[0] / own_time:6.1f} "
            f"× plain  {own_time / each[1]:6.2f} × score's time"
        )
    error = model.score(sample.take([0]), maps, OFF_DEFAULT)["spatial_bits"][1:] - works["plain_model.py"]()[0]
    print(f"largest difference from plain_model.py: {error.abs().max():.1e} bit", flush=True)


def scoring_with_avx2():
    subprocess.run([sys.executable, __file__], env=os.environ | AVX2, check=True)


def paper_sized_fits():
    study, model, costs = potsdam(), gw.model("scenewalk2023"), []
    gw.fit(model, study.data.take([0]), study.densities(), seed=0, sampler="map")
    for trials in study.data.groups(["subject"]).values():
        data = study.data.take(trials[:11])
        (plain,) = best_seconds(plain_evaluation(data, study.densities()), repeats=2)
        fit = measured(lambda data=data: gw.fit(model, data, study.densities(), seed=1, jobs=1))
        costs.append((fit.cpu_seconds / plain, fit.cpu_seconds, fit.result.converged))
    ratio, seconds, converged = np.array(costs).T
    print(
        f"a fit costs {ratio.mean():.1f} plain evaluations (most "
        f"{ratio.max():.1f}), or {seconds.mean():.2f} CPU-seconds"
    )
    print(f"{converged.sum():.0f} of {len(costs)} converged")


if __name__ == "__main__":
    scoring(others=False)
