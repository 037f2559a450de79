import pickle

import numpy as np
import oracle
import pytest
from builders import SIZE, blob_map, one_trial, random_table, read
from scipy import integrate, stats

import gazewalk as gw
from gazewalk.models.custom import MechanismFiles
from gazewalk.models.families import FAMILIES
from gazewalk.models.memory import spatial_bits_remembering

SALIENCY = blob_map(np.random.default_rng(1), 40)
MAPS = gw.densities_from_arrays(dict.fromkeys([1, 2, 3, "a"], SALIENCY), grid=40)
DATA = read(random_table(np.random.default_rng(0), subjects=2, images=3, fixations=10))
TRIAL = DATA.take([0])
X, Y, DURATION = (TRIAL.column(name) for name in ("x", "y", "duration"))
PLUS = gw.model("scenewalk_plus")


def test_with_every_mechanism_off_the_new_model_is_the_papers():
    plain, paper = PLUS.variant(off=list(PLUS.switches)), gw.model("scenewalk2023")
    assert plain.priors == paper.priors
    assert len(PLUS.priors) <= 30
    values, columns = {"omega_a": 17, "gamma": 1.3}, ["spatial_bits", "temporal_bits"]
    np.testing.assert_allclose(
        plain.score(DATA, MAPS, values)[columns], paper.score(DATA, MAPS, values)[columns], atol=1e-5
    )


def test_the_new_models_factor_is_the_documented_one():
    rng = np.random.default_rng(2)
    p = {name: rng.normal(0, 0.3) for name in PLUS.factors[0].parameters}
    amplitudes, local = np.hypot(np.diff(X), np.diff(Y)), oracle.log2_saliency(X, Y, SALIENCY, SIZE) * np.log(2)
    tags = gw.model("scenewalk2023").states(TRIAL, MAPS)["tagging"]

    def factor(n, x, y):
        r, direction = np.hypot(x - X[n], y - Y[n]), np.arctan2(y - Y[n], x - X[n])
        turn = np.cos(direction - np.arctan2(Y[n] - Y[n - 1], X[n] - X[n - 1])) if n else 0
        longer, s, f = np.log1p(r) - np.log1p(amplitudes).mean(), np.log(SALIENCY * 1600), np.log1p(tags[n] * 1600)
        here, lingered = local[n] - local[1:-1].mean(), np.log(DURATION[n]) - np.log(DURATION[1:-1]).mean()
        roaming = (np.log1p(amplitudes[:n].mean()) - np.log1p(amplitudes).mean()) * n / (n + 2) if n else 0
        u, v = x / 16 - 1, y / 12 - 1
        return np.exp(
            p["reach"] * r
            - p["shortest"] / (1 + r**2)
            + turn * (p["momentum"] + p["momentum_duration"] * lingered)
            + p["horizontal"] * np.cos(direction) ** 16
            + longer * (p["amplitude_memory"] * roaming + p["amplitude_saliency"] * here)
            + s * (p["saliency_power"] + p["saliency_curve"] * s + p["saliency_distance"] * longer)
            - f * p["tag_power"]
            - (u**2 + v**2) * (p["center_pull"] + p["first_pull"] * (n == 0))
            - p["edge"] * (u**8 + v**8)
        )

    exact = np.array(list(oracle.target_maps(X, Y, DURATION, SALIENCY, SIZE, {}, factor=factor)))
    oracle.assert_within_tolerance(PLUS.predict(TRIAL, MAPS, p)[:-1], exact, 1600)


def test_the_new_models_timer_is_the_documented_one():
    rng = np.random.default_rng(3)
    p = {name: rng.uniform(0.1, 0.4) for name in PLUS.timer_parameters}
    n = np.arange(1, 9)

    def relative_saliency(dx=0, dy=0):
        return 1600 * SALIENCY[oracle.cell(Y[n] + dy, SIZE[1], 40), oracle.cell(X[n] + dx, SIZE[0], 40)]

    here, best = relative_saliency(), np.max([relative_saliency(a, b) for a in (-1, 0, 1) for b in (-1, 0, 1)], axis=0)
    saccades = np.diff(X + 1j * Y)[:-1]
    turns = np.append(0, np.cos(np.diff(np.angle(saccades))))
    recent = np.log(DURATION.cumsum()[n - 1] / n / stats.gmean(DURATION[n])) * n / (n + 3)
    stretch = (
        p["t_saliency"] * np.log((1 + here) / (1 + stats.gmean(here)))
        + p["t_off_peak"] * (1 - here / best)
        + p["t_sideways"] * (1 - abs(turns))
        + p["t_early"] / n**2
        + p["t_memory"] * np.tanh(recent)
        + p["t_periphery"] * ((X[n] / 16 - 1) ** 2 + (Y[n] / 12 - 1) ** 2)
    )
    spread = p["t_spread"] * np.exp(np.tanh(stretch) + p["t_refixation"] / (1 + abs(saccades) ** 2))
    z, skew = (np.log(DURATION[n] / p["t_scale"]) - stretch) / spread, np.exp(p["t_skew"])
    usual = stats.t.pdf(np.where(z > 0, z / skew, z * skew), 12) / np.cosh(p["t_skew"])
    density = ((1 - p["t_stray"]) * usual + p["t_stray"] * stats.t.pdf(z, 12, scale=4)) / spread / DURATION[n]
    np.testing.assert_allclose(PLUS.score(TRIAL, MAPS, p)["temporal_bits"].dropna(), np.log2(density), atol=1e-5)


def test_the_new_model_never_sees_what_it_predicts():
    model = PLUS.prepare(DATA, MAPS)
    values = {name: 0.2 for name in PLUS.priors if name not in gw.model("scenewalk2023").priors}
    later_changed = one_trial([*X[:5], 1, 2], [*Y[:5], 1, 2], [*DURATION[:5], 0.9, 0.9])
    np.testing.assert_array_equal(
        model.predict(TRIAL, MAPS, values)[:5], model.predict(later_changed, MAPS, values)[:5]
    )

    def density(seconds):
        return 2 ** model.score(one_trial(X[:4], Y[:4], [*DURATION[:2], seconds, 1]), MAPS, values)["temporal_bits"][2]

    logs = np.linspace(-6, 4, 60)
    assert integrate.trapezoid([density(np.exp(each)) * np.exp(each) for each in logs], logs) == pytest.approx(
        1, abs=0.01
    )


@pytest.mark.parametrize("name", FAMILIES)
def test_each_family_draws_from_its_own_density(name):
    family, values, z = (
        FAMILIES[name],
        {"q": np.array(0.7), "t_skew": np.array(0.4), "t_stray": np.array(0.1)},
        np.linspace(-60, 60, 120_001),
    )
    cumulative = integrate.cumulative_trapezoid(np.exp(family.log_density(z, values)), z, initial=0)
    assert cumulative[-1] == pytest.approx(1, abs=1e-5)
    assert (
        stats.kstest(
            family.draw(np.random.default_rng(0), values, 20_000), lambda x: np.interp(x, z, cumulative)
        ).pvalue
        > 0.01
    )


def everything(target, step, p):
    angle, near = np.arctan2(target.dy, target.dx), np.hypot(target.dx, 1.0)
    waves = 3 + np.cos(3 * angle) + np.sin(target.x) + np.tanh(-target.dx)
    choices = np.where((target.dx > 1) & ~(target.dy <= 0) | (target.x < 2), 2.0, 0.5) + (target.y >= 12)
    powers = (
        near**p.exponent + near**-2 + 2.0 ** (target.dy / 9) + np.sqrt(abs(target.dx)) + np.exp2(-near) + np.exp(-near)
    )
    return (
        waves
        * choices
        * powers
        * np.clip(np.log(near) + np.log2(near), 0.5, 4)
        * np.maximum(np.minimum(target.revisit_distance, 5), 1)
    )


def test_numpys_functions_mean_the_same_on_the_kernels_cells():
    from types import SimpleNamespace as Named

    def factor(n, x, y):
        nearest = np.min([np.hypot(x - X[k], y - Y[k]) for k in range(n)], axis=0) if n else 1000
        return everything(
            Named(x=x, y=y, dx=x - X[n], dy=y - Y[n], revisit_distance=nearest), None, Named(exponent=0.7)
        )

    model = gw.model("scenewalk2023", mechanisms=[gw.factor(exponent=0.7)(everything)])
    exact = np.array(list(oracle.target_maps(X, Y, DURATION, SALIENCY, SIZE, {}, factor=factor)))
    oracle.assert_within_tolerance(model.predict(TRIAL, MAPS)[:-1], exact, 1600)


OWN_FILE = """
import numpy as np
import gazewalk as gw

@gw.factor(left=gw.Prior(mean=0, sd=2, low=-9, high=9))
def leftward(target, step, p):
    return np.exp(-p.left * target.cos_direction)

@gw.timer("log-normal", growth=gw.Prior(mean=0, sd=1, low=-3, high=3))
def slowing(step, p):
    return 0.2 * step.number**p.growth, 0.3

@gw.factor()
def branching(target, step, p):
    if target.dx > 0:
        return target.dx
    return target.dy

@gw.factor()
def undefined(target, step, p):
    return np.log(target.dx) ** 2

@gw.timer()
def backwards(step, p):
    return -1.0, 0.3

@gw.timer()
def peeking(step, p):
    return step.duration, 0.3
"""


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    (folder / "mine.py").write_text(OWN_FILE)
    files = MechanismFiles(folder)
    return lambda name: files.load(f"mine.py:{name}")


def test_a_users_factor_and_timer_simulate_score_and_fit(own):
    model = gw.model("density", mechanisms=[own("leftward")], timing=own("slowing"))
    paths = model.simulate(DATA, MAPS, {"left": 1.5, "growth": 0.4}, seed=1, repeats=10)
    expected = stats.lognorm.logpdf(paths.column("duration"), 0.3, scale=0.2 * paths.column("index") ** 0.4) / np.log(2)
    np.testing.assert_allclose(
        model.score(paths, MAPS, {"growth": 0.4})["temporal_bits"].dropna(), expected[paths.duration_scored]
    )
    found = gw.fit(pickle.loads(pickle.dumps(model)), paths, MAPS, seed=1).summary().set_index("parameter")
    assert (abs(found["mean"] - [1.5, 0.4]) < 3 * found["sd"]).all()
    assert (found["sd"] < 0.1).all()
    assert not model.variant(off=["leftward"]).factors


@pytest.mark.parametrize(
    ("name", "argument", "message"),
    [
        ("branching", "mechanisms", "'branching' does not compile.*`if`.*line 15 in branching.*np.where"),
        ("undefined", "mechanisms", "'undefined' gave a negative, infinite or NaN factor at fixation 1"),
        ("backwards", "timing", "'backwards' gave a scale or spread"),
        ("peeking", "timing", "'peeking' gave a scale or spread"),
    ],
)
def test_a_faulty_mechanism_is_named(own, name, argument, message):
    model = gw.model("density", **{argument: own(name) if argument == "timing" else [own(name)]})
    with pytest.raises(gw.InputError, match=message):
        model.score(DATA, MAPS)
    with pytest.raises(gw.InputError, match=message):
        model.simulate(DATA, MAPS, seed=1)


def test_a_missing_name_or_a_clash_is_refused(own):
    with pytest.raises(gw.InputError, match="Did you mean 'leftward'"):
        own("leftwards")
    with pytest.raises(gw.InputError, match="already has a parameter 'gamma'"):
        gw.model("scenewalk2023", mechanisms=[gw.factor(gamma=1)(everything)])


def test_a_short_memory_scores_the_end_of_a_trial_from_empty_maps():
    model = gw.model("scenewalk2023")
    bits = spatial_bits_remembering(model, TRIAL, MAPS, model.values({}), 3)
    np.testing.assert_allclose(bits[:3], model.score(TRIAL, MAPS)["spatial_bits"][1:4])
    rows, columns = TRIAL.cells(40)
    for n in range(4, 10):
        *_, last = oracle.target_maps(
            *(each[n - 3 : n + 1] for each in (X, Y, DURATION)), SALIENCY, SIZE, {}, start="zero"
        )
        assert bits[n - 1] == pytest.approx(np.log2(last[rows[n], columns[n]]), abs=1e-3)


def test_a_short_memory_still_knows_the_fixations_number():
    model = PLUS.prepare(DATA, MAPS)
    with_pull, without = (
        spatial_bits_remembering(model, TRIAL, MAPS, model.values({"first_pull": pull}), 1) for pull in (3, 0)
    )
    assert list(with_pull != without) == [True] + [False] * 8
