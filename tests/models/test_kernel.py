import json

import numpy as np
import oracle
import pytest
from builders import blob_map, one_trial, random_trial
from hypothesis import given, settings
from hypothesis import strategies as st
from numba import njit

import gazewalk as gw
from gazewalk.models.kernel import sharpening
from gazewalk.models.kernel.layout import FLOOR, UNIT, workspace
from gazewalk.models.likelihood import Likelihood
from gazewalk.models.mechanisms import Mechanism
from gazewalk.models.parameters import Parameter

SCENEWALK = gw.model("scenewalk2023")


def check_against_oracle(data, saliency, parameters, model=SCENEWALK, factor=None, **options):
    cells = len(saliency)
    maps = gw.densities_from_arrays({"a": saliency}, grid=cells)
    model = model.variant(**options)
    x, y, duration = (data.column(name) for name in ("x", "y", "duration"))
    used = maps.map(image="a").astype(float)
    exact = np.array(
        list(
            oracle.target_maps(
                x, y, duration, used, data.size[0], parameters, follows=data.follows, factor=factor, **options
            )
        )
    )

    fast = model.predict(data, maps, parameters)
    np.testing.assert_allclose(fast.sum(axis=(1, 2), dtype=float), 1, atol=1e-5)
    oracle.assert_within_tolerance(fast[:-1], exact, cells**2)

    bits = model.score(data, maps, parameters)["spatial_bits"].to_numpy()
    assert (np.isfinite(bits) == data.position_scored).all()
    scored = np.flatnonzero(data.position_scored)
    rows, columns = oracle.cell(y, data.size[0, 1], cells), oracle.cell(x, data.size[0, 0], cells)
    oracle.assert_within_tolerance(2 ** bits[scored], exact[scored - 1, rows[scored], columns[scored]], cells**2)


def test_published_likelihoods(shared):
    published = json.loads((shared / "reference/published_likelihoods.json").read_text())
    x, y = ((np.arange(128) + 0.5) / 128 * extent for extent in published["size_deg"])
    blobs = published["blobs_x_y_sigma_height"]
    saliency = 0.02 + sum(
        height * np.exp(-((x - a) ** 2 + (y[:, None] - b) ** 2) / (2 * sigma**2)) for a, b, sigma, height in blobs
    )
    data = one_trial(published["x"], published["y"], published["duration"], published["size_deg"])
    assert len(published["cases"]) == 7
    for case in published["cases"]:
        options = {"start": case["start"], "inhibition": case["inhibition"]}
        bits = SCENEWALK.variant(**options).score(data, {"a": saliency}, case["parameters"])["spatial_bits"]
        np.testing.assert_allclose(bits[1:], case["spatial_bits"], atol=1e-3, rtol=0, err_msg=case["name"])
        maps = oracle.target_maps(
            published["x"],
            published["y"],
            published["duration"],
            saliency / saliency.sum(),
            published["size_deg"],
            case["parameters"],
            **options,
        )
        rows, columns = data.cells(128)
        np.testing.assert_allclose(
            [np.log2(each[rows[n], columns[n]]) for n, each in enumerate(maps, 1)],
            case["spatial_bits"],
            atol=1e-6,
            rtol=0,
        )


PRIORS_RANGE = st.fixed_dictionaries(
    {
        name: st.floats(max(prior.low, 1e-3) if name.startswith("sigma") else prior.low, prior.high)
        for name, prior in SCENEWALK.priors.items()
        if name not in SCENEWALK.timer_parameters
    }
)


@settings(max_examples=150)
@given(PRIORS_RANGE, st.integers(0, 10**6), st.sampled_from([(32.0, 24.0), (12.0, 40.0), (50.0, 9.0)]))
def test_whole_maps_match_the_oracle_over_the_priors_range(parameters, seed, size):
    rng = np.random.default_rng(seed)
    check_against_oracle(random_trial(rng, size), blob_map(rng), parameters)


@pytest.mark.parametrize("seed", range(60))
def test_every_parameter_option_and_grid(seed):
    rng = np.random.default_rng(seed)
    parameters = {
        name: abs(value) * rng.lognormal(0, 0.7)
        for name, value in oracle.complete({}).items()
        if name not in SCENEWALK.timer_parameters
    }
    parameters |= {
        "log10_zeta": rng.uniform(-6, 0),
        "center_x": rng.normal(0, 3),
        "center_y": rng.normal(0, 3),
        "c_f": rng.uniform(0.01, 1),
    }
    parameters |= {name: 0.0 for name in ("tau_pre", "tau_post", "nu", "psi") if rng.random() < 0.25}
    options = {
        "start": rng.choice(["center", "zero"]),
        "inhibition": rng.choice(["subtractive", "divisive"]),
        "noise": rng.choice(["mixture", "floor"]),
    }
    check_against_oracle(random_trial(rng), blob_map(rng, int(rng.choice([5, 31, 33, 64, 100]))), parameters, **options)


@pytest.mark.parametrize(
    "parameters",
    oracle.EXTREMES,
)
def test_extremes(parameters):
    rng = np.random.default_rng(1)
    check_against_oracle(random_trial(rng, count=10), blob_map(rng), parameters)


@njit
def raised_both_ways(work, peak, exponent):
    sharpening._through_tables(work.attention, work.priority, work.lines, peak, exponent)
    sharpening._through_logarithms(work.attention, work.inhibition, peak, exponent)


@pytest.mark.parametrize("exponent", [0, 0.02, 0.3, 0.93, 2.5, 4.4, 5])
@pytest.mark.parametrize("peak", [3 * FLOOR, 1e7, UNIT])
def test_both_ways_to_a_power_are_right_on_any_processor(exponent, peak):
    work = workspace(64, 64)
    work.attention.flat = peak * np.exp(-np.geomspace(1e-3, 80, 64**2))
    raised_both_ways(work, peak + FLOOR, float(exponent))
    exact = ((work.attention.astype(float) + FLOOR) / (peak + FLOOR)) ** exponent
    np.testing.assert_allclose(work.priority, exact, rtol=1.5e-6, atol=1e-12)
    np.testing.assert_allclose(work.inhibition, exact, rtol=5e-6, atol=1e-10)


def test_a_spiky_map_is_floored_and_still_matches():
    saliency = np.zeros((128, 128))
    saliency[[5, 90], [100, 17]] = 1
    check_against_oracle(random_trial(np.random.default_rng(2)), saliency, {"sigma_a": 1.5, "gamma": 0.4})


def onwards(target, step, p):
    return 1 + p.push * target.cos_turn + 0.01 * step.number * target.amplitude


WITH_FACTOR = gw.Model(
    "pushed",
    {**SCENEWALK.parameters, "push": Parameter(0.8)},
    SCENEWALK.dynamics,
    factors=(Mechanism("onwards", onwards, {"push": Parameter(0.8)}),),
)


def test_a_factor_enters_in_step_four():
    rng = np.random.default_rng(3)
    data = random_trial(rng)
    x, y = data.column("x"), data.column("y")

    def factor(n, grid_x, grid_y):
        turn = np.arctan2(grid_y - y[n], grid_x - x[n]) - np.arctan2(y[n] - y[n - 1], x[n] - x[n - 1])
        return 1 + 0.8 * np.cos(turn) * data.follows[n] + 0.01 * (n + 1) * np.hypot(grid_x - x[n], grid_y - y[n])

    check_against_oracle(data, blob_map(rng, 50), {}, WITH_FACTOR, factor)


def test_a_negative_factor_is_named():
    rng = np.random.default_rng(3)
    with pytest.raises(gw.InputError, match="'onwards' gave a negative"):
        WITH_FACTOR.score(one_trial([3, 9, 20], [3, 9, 5], [0.2] * 3), {"a": blob_map(rng)}, {"push": 3})


@pytest.mark.parametrize(
    "model",
    [SCENEWALK, SCENEWALK.variant(inhibition="divisive", start="zero"), SCENEWALK.variant(noise="floor"), WITH_FACTOR],
)
def test_the_guide_follows_the_exact_likelihood(model):
    rng = np.random.default_rng(4)
    maps = gw.densities_from_arrays({"a": blob_map(rng)})
    data = model.simulate(one_trial([16] * 45, [12] * 45, [0.25] * 45), maps, seed=1)
    likelihood, values = Likelihood.of(model, data, maps), model.values({"gamma": [0.8, 1.3], "sigma_f": [2, 9]})
    error = likelihood.coarsened(32).spatial(values) - likelihood.spatial(values)
    assert 0 < abs(error).mean() < 0.03
