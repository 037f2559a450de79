import numpy as np
import oracle
import pandas as pd
import pytest
from builders import SIZE, blob_map, one_trial, random_table, read
from scipy import stats

import gazewalk as gw
from gazewalk.models.catalogue import MODELS

CLASSIC = dict.fromkeys(("tau_pre", "tau_post", "nu", "psi"), 0)
OF_2017 = CLASSIC | {
    "omega_a": 2.4e30,
    "omega_f": 1.97,
    "sigma_a": 5.9,
    "sigma_f": 4.5,
    "gamma": 44.78,
    "lambda_a": 0.8115,
    "c_f": 0.3637,
    "log10_zeta": np.log10(0.0722),
}
OF_2015 = CLASSIC | {
    "omega_a": 10,
    "omega_f": 0.01,
    "sigma_a": 4.88,
    "sigma_f": 2.2,
    "gamma": 0.3,
    "lambda_a": 1,
    "c_f": 1,
    "log10_zeta": -1,
}
TABLE = random_table(np.random.default_rng(0), subjects=2, images=3, fixations=10)
SALIENCY = blob_map(np.random.default_rng(1), 64)
MAPS = gw.densities_from_arrays(dict.fromkeys([1, 2, 3, "a"], SALIENCY), grid=64)
GRID_X, GRID_Y = (np.arange(64) + 0.5) / 2, (np.arange(64)[:, None] + 0.5) * 0.375


@pytest.mark.parametrize("name", MODELS)
def test_each_model_scores_the_same_fixations_maps_simulates_and_fits(name):
    data, model = read(TABLE), gw.model(name)
    bits = model.score(data, MAPS)["spatial_bits"].to_numpy()
    assert (np.isfinite(bits) == data.position_scored).all()
    predicted = model.predict(data, MAPS)
    np.testing.assert_allclose(predicted.sum(axis=(1, 2), dtype=float), 1, atol=1e-5)
    rows, columns = data.cells(64)
    later = np.flatnonzero(data.position_scored)
    np.testing.assert_allclose(np.log2(predicted[later - 1, rows[later], columns[later]]), bits[later], atol=1e-5)
    assert model.simulate(data, MAPS, seed=1).on_image.all()
    if model.priors:
        small = gw.densities_from_arrays(dict.fromkeys([1, 2, 3], SALIENCY), grid=12)
        fitted = gw.fit(model, data, small, seed=1, sampler="ml")
        assert model.score(data, small, fitted)["spatial_bits"].sum() > model.score(data, small)["spatial_bits"].sum()


@pytest.mark.parametrize(
    ("name", "parameters", "options"),
    [
        ("scenewalk2015", OF_2015, {"start": "zero", "noise": "floor"}),
        ("scenewalk2017", OF_2017, {"start": "zero"}),
        ("startmap", OF_2017 | {"sigma_cb_x": 3.5, "sigma_cb_y": 2.3, "omega_cb": 1.11}, {}),
        ("scenewalk2020", {}, {}),
    ],
)
def test_defaults_are_the_published_values(name, parameters, options):
    data = read(TABLE.head(10))
    exact = oracle.target_maps(
        *(data.column(key) for key in ("x", "y", "duration")), SALIENCY, SIZE, parameters, **options
    )
    oracle.assert_within_tolerance(gw.model(name).predict(data, MAPS)[:-1], np.array(list(exact)), 64**2)


def test_the_aperture_is_saliency_under_a_window():
    expected = SALIENCY * np.exp(-((GRID_X - 25) ** 2 + (GRID_Y - 5) ** 2) / (2 * 4.88**2))
    predicted = gw.model("gaussian_aperture").predict(one_trial([3, 25], [20, 5], [0.2, 0.001]), MAPS)[1]
    np.testing.assert_allclose(predicted, expected / expected.sum(), rtol=1e-4)


def test_a_pretrial_time_counts_towards_startmaps_first_duration_only():
    waited, longer = (
        read(TABLE.assign(pretrial=500)),
        read(TABLE.assign(duration=TABLE["duration"] + 500 * (TABLE["index"] == 1))),
    )
    startmap, other = gw.model("startmap"), gw.model("scenewalk2023")
    np.testing.assert_allclose(
        startmap.score(waited, MAPS)["spatial_bits"], startmap.score(longer, MAPS)["spatial_bits"]
    )
    np.testing.assert_array_equal(
        other.score(waited, MAPS)["spatial_bits"], other.score(read(TABLE), MAPS)["spatial_bits"]
    )
    assert (startmap.simulate(waited, MAPS, seed=1).column("duration") == waited.column("duration")).all()


def test_the_center_bias_comes_from_other_images_only():
    def first_map(table):
        return gw.model("center_bias").prepare(read(table), MAPS).predict(read(TABLE).select(image=1), MAPS)[0]

    table = random_table(np.random.default_rng(2), subjects=8, images=6)
    table.loc[table["image"] == 1, ["x", "y"]] = 1.0
    own = first_map(table)
    assert own[:8, :8].sum() < 1 / 64  # less than a uniform map has there
    assert own[16:48, 16:48].sum() > 0.3
    table.loc[table["image"] == 2, ["x", "y"]] = 1.0
    assert first_map(table)[:8, :8].sum() > 0.1


def walkers(rng, amplitudes, turns, size):
    """Trials of ten saccades from the centre of a large image."""
    steps = amplitudes * np.exp(1j * (turns.cumsum(axis=1) + rng.uniform(0, 2 * np.pi, (len(turns), 1))))
    places = np.pad(steps, ((0, 0), (1, 0))).cumsum(axis=1).ravel()
    table = pd.DataFrame(
        {
            "subject": np.repeat(range(len(turns)), 11),
            "image": 1,
            "x": size / 2 + places.real,
            "y": size / 2 - places.imag,
            "duration": 250,
        }
    )
    return read(table, size_deg=(size, size))


def test_momentum_reproduces_amplitudes_and_signed_turns_and_copies_the_first_saccade():
    rng = np.random.default_rng(3)
    data = walkers(rng, rng.gamma(6, 0.5, (400, 10)), rng.vonmises(1.5, 2, (400, 10)), 60)
    paths = gw.model("momentum").simulate(data, gw.densities_from_arrays({1: SALIENCY}, grid=256), seed=1)
    pd.testing.assert_frame_equal(paths.table.query("index <= 2"), data.table.query("index <= 2"))
    observed, simulated = (gw.saccades(each).dropna() for each in (data, paths))
    for measure in ("amplitude", "turning_angle"):
        assert stats.ks_2samp(observed[measure], simulated[measure]).statistic < 0.06


def test_scenewalk2015_momentum_multiplies_by_the_density_of_turns():
    rng = np.random.default_rng(4)
    model = gw.model("scenewalk2015_momentum").prepare(walkers(rng, 2.0, rng.vonmises(0.7, 1, (4000, 10)), 60), MAPS)
    trial = one_trial([10, 16, 20], [12, 12, 12], [0.2, 0.3, 0.2])

    def factor(n, grid_x, grid_y):
        return stats.vonmises.pdf(np.arctan2(12 - grid_y, grid_x - 16), 1, 0.7) if n else 1

    exact = list(
        oracle.target_maps(
            [10, 16, 20], [12] * 3, [0.2, 0.3, 0.2], SALIENCY, SIZE, OF_2015, "zero", noise="floor", factor=factor
        )
    )
    assert abs(model.predict(trial, MAPS)[:2] - exact).sum(axis=(1, 2)) == pytest.approx([0, 0], abs=0.04)


def test_a_range_limits_what_is_scored_and_nothing_else():
    data, model = read(TABLE), gw.model("scenewalk2023")
    ranged = model.score(data.between(3, 4), MAPS).dropna()
    pd.testing.assert_frame_equal(
        ranged.reset_index(drop=True), model.score(data, MAPS).query("3 <= index <= 4").reset_index(drop=True)
    )
