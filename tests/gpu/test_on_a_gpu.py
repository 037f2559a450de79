"""These need a GPU. Without one, `test_without_a_gpu.py` runs those marked `small` in Numba's simulator."""

import os

import numba
import numpy as np
import oracle
import pytest
from builders import blob_map, one_trial, random_table, random_trial, read, write_study

import gazewalk as gw
from gazewalk.models import catalogue, gpu
from gazewalk.models.likelihood import Likelihood

try:
    gpu.launching()
except gw.InputError as error:
    pytest.skip(str(error), allow_module_level=True)

small = pytest.mark.small
IS_SIMULATED = bool(os.environ.get("NUMBA_ENABLE_CUDASIM"))
SCENEWALK = gw.model("scenewalk2023")


def check_against_oracle(data, saliency, parameters, model=SCENEWALK, factor=None, further=None, **options):
    cells, (x, y, duration) = len(saliency), map(data.column, ("x", "y", "duration"))
    maps = gw.densities_from_arrays({"a": saliency}, grid=cells)
    used, size, scored = maps.map(image="a").astype(float), data.size[0], np.flatnonzero(data.position_scored)
    exact = oracle.target_maps(x, y, duration, used, size, parameters, follows=data.follows, factor=factor, **options)
    rows, columns = oracle.cell(y, size[1], cells), oracle.cell(x, size[0], cells)
    bits = model.variant(**options).score(data, maps.with_maps(**further or {}), parameters, device="cuda")
    expected = np.array(list(exact))[scored - 1, rows[scored], columns[scored]]
    oracle.assert_within_tolerance(2 ** bits["spatial_bits"].to_numpy()[scored], expected, cells**2)


@pytest.fixture(autouse=True)
def without_the_first_check(monkeypatch):
    """So that the oracle is what a fault fails against."""
    monkeypatch.setattr(gpu, "_COMPARED_PAIRS", 1)
    monkeypatch.setattr(gpu, "_MOST_BITS_APART", 100.0)


def back_and_forth(rng):
    """It returns twice, so that cells lie in one return zone and in both, and has a gap."""
    x, y = np.array([[9, 20, 11, 18, 17, 33, 5], [8, 14, 6, 13, 15, 9, 20]]) + rng.random((2, 7))
    return one_trial(x, y, [0.3, 0.2, 0.04, 0.3, 0.25, 0.2, 0.2], index=[1, 2, 3, 4, 5, 7, 8])


@small
@pytest.mark.parametrize("options", [{}, {"start": "zero", "inhibition": "divisive", "noise": "floor"}])
def test_a_small_grid(options):
    rng, parameters = np.random.default_rng(1), {"nu": 6.0, "gamma": 0.8, "sigma_post": 4.0, "c_f": 0.4}
    check_against_oracle(back_and_forth(rng), blob_map(rng, 11), parameters, **options)


@numba.njit
def doubled(x):
    return 2 * x


@gw.factor(power=1.5)
def far_outside_a_float32(target, step, p):
    return np.exp(-900 - doubled(target.amplitude) / 9) * target.maps.other**p.power


@gw.factor(push=0.8)
def onwards(target, step, p):
    return 1 + p.push * target.cos_turn * np.exp(-step.duration)


@small
def test_users_factors():
    rng, cells = np.random.default_rng(2), 11 if IS_SIMULATED else 100
    data, other = back_and_forth(rng), gw.densities_from_arrays({"a": blob_map(rng, cells)}, grid=cells)
    x, y, duration = map(data.column, ("x", "y", "duration"))

    def factor(n, grid_x, grid_y):
        turn = np.arctan2(grid_y - y[n], grid_x - x[n]) - np.arctan2(y[n] - y[n - 1], x[n] - x[n - 1])
        pushed = 1 + 0.8 * np.cos(turn) * data.follows[n] * np.exp(-duration[n])
        return pushed * np.exp(-np.hypot(grid_x - x[n], grid_y - y[n]) / 4.5) * other.map(image="a") ** 1.5

    model = SCENEWALK.variant(mechanisms=[far_outside_a_float32, onwards])
    check_against_oracle(data, blob_map(rng, cells), {}, model, factor, {"other": other})
    maps = other.with_maps(other=other)
    with pytest.raises(gw.InputError, match="'onwards' gave a negative"):
        model.log_likelihood(data.first(3), maps, {"push": [0.5, 9]}, device="cuda")


@small
def test_a_gpu_that_differs_from_the_processor_is_refused(monkeypatch):
    rng, real = np.random.default_rng(3), gpu.launching().probabilities
    monkeypatch.undo()
    monkeypatch.setattr(gpu, "_vouched", set())
    monkeypatch.setattr(gpu.launching(), "probabilities", lambda *given: 1.01 * real(*given))
    maps = gw.densities_from_arrays({"a": blob_map(rng, 11)}, grid=11)
    for _ in range(2):
        with pytest.raises(gw.InputError, match="cannot be trusted"):
            SCENEWALK.score(back_and_forth(rng).first(2), maps, device="cuda")


@pytest.mark.parametrize("cells", [5, 33, 64, 128])
@pytest.mark.parametrize("inhibition", ["subtractive", "divisive"])
def test_every_parameter_option_and_grid(cells, inhibition):
    rng, usual = np.random.default_rng(cells), oracle.complete({})
    for count in [7] * 10 + [70]:
        parameters = {
            name: abs(usual[name]) * rng.lognormal(0, 0.7) for name in usual if name not in SCENEWALK.timer_parameters
        }
        parameters |= {"log10_zeta": rng.uniform(-6, 0), "center_x": rng.normal(0, 3), "c_f": rng.uniform(0.01, 1)}
        parameters |= {name: 0.0 for name in ("tau_pre", "tau_post", "nu", "psi") if rng.random() < 0.25}
        options = {"start": rng.choice(["center", "zero"]), "noise": rng.choice(["mixture", "floor"])}
        check_against_oracle(
            random_trial(rng, count=count), blob_map(rng, cells), parameters, inhibition=inhibition, **options
        )


def test_the_priors_range_and_the_extremes():
    rng, priors = np.random.default_rng(4), SCENEWALK.with_timer(None).priors
    drawn = [{name: rng.uniform(each.low, each.high) for name, each in priors.items()} for _ in range(60)]
    for parameters in [*drawn, *oracle.EXTREMES]:
        check_against_oracle(random_trial(rng, count=10), blob_map(rng), parameters)


@pytest.mark.parametrize("name", catalogue.MODELS)
def test_every_model_scores_as_on_the_processor(name):
    rng = np.random.default_rng(5)
    data = read(random_table(rng, subjects=4, images=3, fixations=25))
    maps = gw.densities_from_arrays({image: blob_map(rng) for image in (1, 2, 3)})
    model = gw.model(name).prepare(data, maps)
    values = model.values({key: each.from_normal(rng.normal(0, 0.2, 5)) for key, each in model.priors.items()})
    on_gpu, expected = (np.exp(Likelihood.of(model.on(each), data, maps).spatial(values)) for each in ("cuda", "cpu"))
    oracle.assert_within_tolerance(on_gpu, expected, 128**2)


def test_what_a_gpu_cannot_do_is_said():
    rng = np.random.default_rng(6)
    data, maps = back_and_forth(rng), {"a": blob_map(rng)}

    @gw.factor()
    def with_an_array(target, step, p):
        return np.exp(-target.amplitude / np.diff(step.xs, 0).sum() ** 2)

    @gw.factor()
    def peeking(target, step, p):
        return 1 + 0.001 * step.xs[step.number] * target.amplitude

    for mechanism, message in (with_an_array, "A GPU cannot run with_an_array"), (peeking, "used an index past"):
        with pytest.raises(gw.InputError, match=message):
            SCENEWALK.variant(mechanisms=[mechanism]).score(data, maps, device="cuda")
    with pytest.raises(gw.InputError, match="grids of up to 128, not 256"):
        SCENEWALK.score(data, gw.densities_from_arrays(maps, grid=256), device="cuda")


def test_a_study_gets_the_same_posteriors(tmp_path):
    rng = np.random.default_rng(7)
    template = read(random_table(rng, subjects=3, images=8, fixations=20))
    data = SCENEWALK.simulate(template, {image: blob_map(rng) for image in range(1, 9)}, seed=rng)
    study = gw.load_study(write_study(tmp_path, data.export(), '[fit]\nmodels = ["scenewalk2023"]'))
    on_gpu, expected = (
        gw.run_study(study, tmp_path / each, device=each, sections=lambda _: []).parameters for each in ("cuda", "cpu")
    )
    assert on_gpu["converged"].all()
    assert not on_gpu["mean"].equals(expected["mean"])
    assert (abs(on_gpu["mean"] - expected["mean"]) < 0.35 * expected["sd"]).all()
