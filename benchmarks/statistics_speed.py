"""Time each scanpath statistic on a study's whole table, and on ten times the data.

    python benchmarks/statistics_speed.py STUDY [NAME ...]

The larger table has five times the observers, each on twice the images. Times include making the maps that a
statistic reads, but not choosing their bandwidth.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
from threadpoolctl import threadpool_limits

import gazewalk as gw
from gazewalk.analysis import central_bias, clustering, start_anovas, start_position
from gazewalk.analysis import saccade_statistics as saccade
from gazewalk.data.scanpaths import Scanpaths, concatenate

REPEATS = 3


def jittered(data: Scanpaths, rng: np.random.Generator) -> Scanpaths:
    moved = {axis: data.column(axis) + rng.normal(0, 0.5, len(data)) for axis in "xy"}
    return replace(data, fixations=data.fixations.assign(**moved))


def tenfold(data: Scanpaths, rng: np.random.Generator) -> Scanpaths:
    trials = data.trials
    copies = (
        trials.assign(subject=trials["subject"] + f"/{observer}", image=trials["image"] + f"/{image}")
        for observer, image in product(range(5), range(2))
    )
    return concatenate([replace(jittered(data, rng), trials=each) for each in copies])


def statistics(plain: Scanpaths, rng: np.random.Generator) -> dict[str, Callable[[], object]]:
    maps = partial(gw.estimate_densities, plain, bandwidth=0.7)  # new ones each time, so that none is cached
    data = start_position.with_start_columns(plain, start_position.image_focus(plain, maps()))
    models, by = {name: jittered(data, rng) for name in "abc"}, "start_side"
    return {
        "distribution": lambda: saccade.distribution(data, "turning_angle", by),
        "mean_by_group": lambda: saccade.mean_by_group(data, "amplitude", by),
        "mean_by_number": lambda: saccade.mean_by_number(data, "amplitude", by),
        "mean_by_turning_angle": lambda: saccade.mean_by_turning_angle(data, "duration", by),
        "landing_map": lambda: saccade.landing_map(data, by),
        "landing_density": lambda: saccade.landing_density(data, maps(), by, amplitudes=(3, 8)),
        "image_focus": lambda: start_position.image_focus(data, maps()),
        "horizontal_distance": lambda: start_position.horizontal_distance(data, [by, "focus"], seed=1),
        "overshoot": lambda: start_position.overshoot(data, by),
        "start_deviation": lambda: start_position.start_deviation(data, models, by),
        "first_amplitude_anova": lambda: start_anovas.first_amplitude_anova(data),
        "saccade_number_anova": lambda: start_anovas.saccade_number_anova(data),
        "time_point_anova": lambda: start_anovas.time_point_anova(data),
        "model_anova": lambda: start_anovas.model_anova(data, models, by),
        "center_distance": lambda: central_bias.center_distance(data, by),
        "distance_by_latency": lambda: central_bias.distance_by_latency(data, by),
        "latency_model": lambda: central_bias.latency_model(data, by),
        "density_movie": lambda: central_bias.density_movie(data, by),
        "pair_correlation": lambda: clustering.pair_correlation(data, maps(), by),
        "lag_distance": lambda: clustering.lag_distance(data, by),
    }


def seconds(work: Callable[[], object]) -> float:
    """The least processor time of a few runs, or of one where it is long."""
    times: list[float] = []
    while len(times) < REPEATS and sum(times) < 4:
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return min(times)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    data, rng = gw.load_study(sys.argv[1]).data.recorded, np.random.default_rng(1)
    with threadpool_limits(1):
        small, large = statistics(data, rng), statistics(tenfold(data, rng), rng)
        print(f"{'processor seconds':24}{f'{len(data):,}':>9}{f'{10 * len(data):,}':>9}{'ratio':>7}")
        for name in sys.argv[2:] or small:
            once, ten_times = seconds(small[name]), seconds(large[name])
            print(f"{name:24}{once:9.3f}{ten_times:9.3f}{ten_times / once:7.1f}", flush=True)


if __name__ == "__main__":
    main()
