"""A user's mechanism gives the map that NumPy would, or stops with a message in the user's terms."""

import re
from types import SimpleNamespace

import numba
import numpy as np
import oracle
import pytest
from builders import blob_map, random_table, read
from scipy import special

import gazewalk as gw
from gazewalk.models.likelihood import Likelihood

SALIENCY = blob_map(np.random.default_rng(1), 40)
MAPS = gw.densities_from_arrays({1: SALIENCY}, grid=40)
TRIAL = read(random_table(np.random.default_rng(0), subjects=1, images=1, fixations=6))
X, Y = TRIAL.column("x"), TRIAL.column("y")
CELL_X, CELL_Y = np.meshgrid((np.arange(40) + 0.5) * 0.8, (np.arange(40) + 0.5) * 0.6)


@numba.njit
def entry(array, index):
    return array[index]


@numba.njit
def next_x(step):
    return entry(step.xs, step.number)


@numba.njit("float64(float64[:], int64)")
def declared_entry(array, index):
    return array[index]


@numba.njit
def hyperbolic(x):
    return np.sinh(x)


def plain(x):
    return x


OWN, LISTED, NAMED = np.array([1.0, 2.0, 3.0]), [1.0], {"a": 1.0}
entry(OWN, 0), entry(np.broadcast_to(OWN, 3), 0)  # as a user tries a helper out, which compiles it without checks


def function(arguments, body):
    """Like one that arrives on a worker, it has no source file."""
    names = {**globals(), "special": special}
    exec(f"def mine({arguments}):\n    " + body.replace("\n", "\n    "), names)
    return names["mine"]


def one_of(returns):
    """A body in which the parameter `which` picks the return, so that all are compiled at once."""
    return "".join(f"if p.which == {k}:\n    return {each}\n" for k, each in enumerate(returns))


def factor(body, **parameters):
    return gw.factor(**parameters)(function("target, step, p", body))


# Each with the fixation at which it first fails.
OUTSIDE = {
    "step.xs[step.number]": 1,
    "step.ys[-2]": 1,
    "step.durations[-1]": 1,
    "step.durations[step.number - 1] if step.number > 3 else 1.0": 4,
    "step.table[0]": 1,
    "max(1.0, min(0.0, step.xs[step.number]))": 1,
    "next_x(step)": 1,
    "declared_entry(step.xs, step.number)": 1,
    "step.xs[1:][step.number - 1]": 1,
    "step.xs[np.arange(2)][0]": 1,
    "1.0 + len(step.xs[step.durations > 0])": 1,
    "step.xs.flat[step.number]": 1,
    "OWN[step.number]": 3,
    "entry(OWN, step.number)": 3,
}
INSIDE = ["step.xs[-1]", "declared_entry(step.xs, step.number - 1)", "step.xs[: step.number + 3][-1]"]
RAISING = {"2 ** -step.number": "raised ValueError.*negative whole power", "None": "without a return"}
INDEXING = [*INSIDE, *OUTSIDE, *RAISING]


@pytest.fixture(scope="module")
def indexing():
    returns = [each if each == "None" else f"np.exp(-abs(target.x - ({each})))" for each in INDEXING]
    return factor(one_of(returns), which=0, unused=gw.Prior(mean=0, sd=1, low=-1, high=1))


@pytest.mark.parametrize("read_out", OUTSIDE)
def test_an_index_outside_an_array_stops(indexing, read_out, capfd):
    message = rf"'mine' used an index past the trial so far.* at fixation {OUTSIDE[read_out]} .*step.xs\[-1\]"
    with pytest.raises(gw.InputError, match=message):
        gw.model("density", mechanisms=[indexing]).score(TRIAL, MAPS, {"which": INDEXING.index(read_out)})
    assert not capfd.readouterr().err


@pytest.mark.parametrize("read_out", INSIDE)
def test_an_index_within_the_trial_reads_it(indexing, read_out):
    expected = SALIENCY * np.exp(-abs(CELL_X - X[:, None, None]))
    got = gw.model("density", mechanisms=[indexing]).predict(TRIAL, MAPS, {"which": INDEXING.index(read_out)})
    np.testing.assert_allclose(got, expected / expected.sum(axis=(1, 2), keepdims=True), rtol=1e-4)


@pytest.mark.parametrize("read_out", RAISING)
def test_any_other_exception_is_named(indexing, read_out):
    with pytest.raises(gw.InputError, match=f"'mine'.*{RAISING[read_out]}"):
        gw.model("density", mechanisms=[indexing]).score(TRIAL, MAPS, {"which": INDEXING.index(read_out)})


def guided(model, maps, values):
    return Likelihood.of(model, TRIAL, maps).coarsened(32).spatial(model.values(values))


USES = {
    "score": lambda model: model.score(TRIAL, MAPS),
    "simulate": lambda model: model.simulate(TRIAL, MAPS, seed=1, repeats=400, jobs=2),
    "fit": lambda model: gw.fit(model, TRIAL, MAPS, seed=1, sampler="map"),
    "predict": lambda model: model.predict(TRIAL, MAPS),
    "guide": lambda model: guided(model, MAPS, {}),
}


@pytest.mark.parametrize("use", USES)
def test_a_factors_index_stops_every_use(indexing, use):
    model = gw.model("scenewalk2023", mechanisms=[indexing], fixed={"which": len(INSIDE)})
    with pytest.raises(gw.InputError, match="The mechanism 'mine' used an index past the trial so far"):
        USES[use](model)


def test_a_timers_index_stops_every_use():
    peeking = function("step, p", "return step.durations[step.number - 1], p.spread")
    model = gw.model("density", timing=gw.timer(spread=gw.Prior(mean=0.3, sd=1, low=0, high=2))(peeking))
    for use in "score", "simulate", "fit":
        with pytest.raises(gw.InputError, match="The timer 'mine' used an index past the trial so far"):
            USES[use](model)


# Each factor, and its logarithm up to a constant.
RIGHT = {
    "np.exp(-200 - target.amplitude)": lambda t: -t.amplitude,
    "np.exp(300 + 9 * target.dx)": lambda t: 9 * t.dx,
    "target.x * np.exp(0 * target.x - 1e6) / 3": lambda t: np.log(t.x),
    "np.exp(-target.revisit_distance)": lambda t: -t.revisit_distance,
    "np.where(target.dx > 0, np.exp(-500 - target.x), 0)": lambda t: np.where(t.dx > 0, -t.x, -np.inf),
    "np.exp(np.where(target.dx > 0, 0, -np.inf))": lambda t: np.where(t.dx > 0, 0, -np.inf),
    "(100 + target.x) ** -40.0": lambda t: -40 * np.log(100 + t.x),
    "1e36 * np.exp(-80 - target.x)": lambda t: -t.x,
    "np.exp(-200 - target.x) + np.exp(-200 - target.y)": lambda t: np.logaddexp(-t.x, -t.y),
    "np.where(target.x < 0, np.exp(target.x), 0) + np.exp(-200 - target.y)": lambda t: -t.y,
    "1e-28 * target.x": lambda t: np.log(t.x),
    "1e36 * target.x": lambda t: np.log(t.x),
    "np.sqrt(32 - target.x)": lambda t: np.log(32 - t.x) / 2,  # NaN just off the image
    "sum([target.x, target.y])": lambda t: np.log(t.x + t.y),
    "1e-20 * step.number": lambda t: 0,
    "target.dx > 0": lambda t: np.where(t.dx > 0, 0, -np.inf),
    "np.where(step.number == 1, 2.0, 1.0) + target.x": lambda t: np.log(1 + (t.number == 1) + t.x),
}
REFUSED = {
    "1e-35 * target.x": "too small",
    "np.exp(-80 - target.x) - np.exp(-81 - target.x)": "too small",
    "np.exp(9 * target.x) / (1 + np.exp(9 * target.x))": "infinite or NaN",
    "1e60 * target.x": "infinite or NaN",
    "np.exp(np.sqrt(target.dx))": "infinite or NaN",
    "target.dx * np.exp(-500 - target.x)": "negative",
}
SIZED = [*RIGHT, *REFUSED]


@pytest.fixture(scope="module")
def sized():
    return factor(one_of(SIZED), which=0)


@pytest.mark.parametrize("expression", RIGHT)
def test_a_factor_of_any_size_keeps_its_shape(sized, expression):
    maps = gw.model("density", mechanisms=[sized]).predict(TRIAL, MAPS, {"which": SIZED.index(expression)})
    for n, got in enumerate(maps):
        distances = np.hypot(CELL_X - X[: n + 1, None, None], CELL_Y - Y[: n + 1, None, None])
        target = SimpleNamespace(x=CELL_X, y=CELL_Y, dx=CELL_X - X[n], amplitude=distances[n], number=n + 1)
        target.revisit_distance = distances[:n].min(axis=0, initial=1000)
        expected = special.softmax(np.log(SALIENCY) + RIGHT[expression](target))
        np.testing.assert_allclose(got, expected, rtol=3e-4, atol=1e-25)
        assert not got[np.broadcast_to(RIGHT[expression](target), got.shape) == -np.inf].any()


@pytest.mark.parametrize("expression", REFUSED)
def test_a_factor_that_a_float32_cannot_hold_is_refused(sized, expression):
    with pytest.raises(gw.InputError, match=f"'mine' gave .*{REFUSED[expression]}.*which = "):
        gw.model("density", mechanisms=[sized]).score(TRIAL, MAPS, {"which": SIZED.index(expression)})


def test_tiny_factors_in_a_row_change_neither_the_maps_nor_the_guide():
    pair = [factor(f"return np.exp(p.{name} - target.amplitude / 4)", **{name: 0}) for name in "ab"]
    model, tiny = gw.model("scenewalk2023", mechanisms=pair), {"a": -70, "b": -300}

    def both(n, x, y):
        return np.exp(-np.hypot(x - X[n], y - Y[n]) / 2)

    exact = np.array(list(oracle.target_maps(X, Y, TRIAL.column("duration"), SALIENCY, (32, 24), {}, factor=both)))
    oracle.assert_within_tolerance(model.predict(TRIAL, MAPS, tiny)[:-1], exact, 1600)
    np.testing.assert_allclose(guided(model, MAPS, tiny), guided(model, MAPS, {}), atol=1e-3)


@pytest.mark.parametrize("expression", ["target.x < 0", "np.where(target.x < 0, np.exp(target.y), 0.0)"])
def test_a_factor_that_leaves_no_cell_gives_a_uniform_map(expression):
    maps = gw.model("density", mechanisms=[factor(f"return {expression}")]).predict(TRIAL, MAPS)
    np.testing.assert_allclose(maps, 1 / 1600, rtol=1e-6)


UNSUPPORTED = {
    "return np.sinh(target.x)": "uses np.sinh on target's cells, line 2 in mine, .* it can use .*arctan2",
    "return hyperbolic(target.x)": r"uses np.sinh on target's cells, line \d+ in hyperbolic",
    "return special.expit(target.x)": "uses special.expit",
    "return np.exq(target.x)": "'np.exq'.* not defined",
    "return target.amplitud": "target.amplitud.*Did you mean 'amplitude'",
    "return step.numbr": "step.numbr.*Did you mean 'number'",
    "return p.lft": "p.lft.*Did you mean 'left'",
    "return plain(target.x)": "calls plain.*@numba.njit",
    "return entry(target.x)": "calls entry.*does not take",
    "return nowhere * target.x": "'nowhere'.* not defined",
    "a = target.x\nreturn a / a.sum()": r"uses \.sum on target's cells, line 3",
    "return np.max(target.x)": "uses np.max on target's cells",
    "return max(target.x)": "gives max arguments",
    "return target.x % 2": "uses % on target's cells",
    "return target.x // 2": "uses // on target's cells",
    "return target.x[0]": "an index on or from target's cells",
    "return target.x - step.xs": "cells with an array",
    "return NAMED['a']": "the dict 'NAMED'",
    "return LISTED[0]": "the list 'LISTED'",
    "return 1 < target.x < 3": "chained comparison.*np.where",
    "return (target.x > 1) and (target.y > 1)": "`and`.*np.where",
    "a = target.x\na[a > 1] = 0\nreturn a": "assigns to some of target's cells.*np.where",
    "return not target.x > 1": "`not`",
    "return target.x & target.y": "uses & on numbers",
    "return ~target.x": "uses ~ on numbers",
    "return (target.x > 1) - (target.y > 1)": "uses - on a condition",
    "a = target.x > 1\na *= 2.0\nreturn a": r"uses \*= on a condition",
    "step.xs[0] = 1\nreturn 1": "writes to step.xs",
    "xs = step.xs\nxs -= 1\nreturn 1": "writes to xs",
    "print(target.x)\nreturn 1": "prints target's cells",
    "import math\nreturn 1": "Numba cannot compile",
    "a = (1, 2)\nif p.left:\n    a = target.x\nreturn a * 2": "gives a variable different kinds",
    "target.x + 1": "returns nothing",
    "return target.x, target.y": "wrong kind of value",
    "if p.left:\n    return target.x\nreturn 1, 2": "returns different kinds",
}
UNSUPPORTED_IN_TIMERS = {
    "return 0.2": r"returns \(scale, spread\)",
    "return 0.2, 0.3, 0.4": r"returns \(scale, spread\)",
    "return step.amplitude, 0.3": "step.amplitude.*Did you mean 'last_amplitude'",
    "return special.gamma(step.x), 0.3": "uses special.gamma",
}


@pytest.mark.parametrize(("body", "expected"), (UNSUPPORTED | UNSUPPORTED_IN_TIMERS).items())
def test_what_does_not_compile_is_named_in_plain_words(body, expected):
    if body in UNSUPPORTED:
        model = gw.model("density", mechanisms=[factor(body, left=1)])
    else:
        model = gw.model("density", timing=gw.timer()(function("step, p", body)))
    with pytest.raises(gw.InputError, match=f"'mine' does not compile.*{expected}") as refusal:
        model.score(TRIAL, MAPS)
    message = str(refusal.value)
    assert not re.search("Lanes|Mask|Exponential|float64|ufunc|nopython|Tuple|\n", message)
    assert ("np.where" in message) == ("np.where" in expected)
    assert ("(scale, spread)" in message) == ("scale, spread" in expected)
