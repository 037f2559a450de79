"""Whatever compiles on a mechanism's cells is held to NumPy."""

import itertools
import math
from functools import partial

import numba
import numpy as np
import pytest

import gazewalk.models.kernel.views  # noqa: F401 (it gives NumPy's functions their meaning on lanes)
from gazewalk.models.kernel.vector.lanes import WIDTH, load, store

SIZES = [0, 1e-30, 1e-8, 0.3, 1, 1.001, 2, 3, math.pi, 11.5, 87, 88.5, 200, 9000.5, 1e7, 1e30, math.inf]
EDGES = np.array([*SIZES, *(-float(each) for each in SIZES), math.nan], np.float32)
SMALLEST = np.finfo(np.float32).tiny

# x and y are cells, s is a number and n a whole number, as from `step` or `p`.
UNARY = "abs sqrt square exp exp2 expm1 log log2 log10 log1p tanh cos sin".split()  # noqa: SIM905
NUMBERS = [
    *(f"np.{name}({{}})" for name in UNARY),
    *(f"np.{name}({{}}, {{}})" for name in ("minimum", "maximum", "hypot", "arctan2")),
    *(f"({{}} {symbol} {{}})" for symbol in ("+", "-", "*", "/", "**")),
    *("(-{})", "np.clip({}, {}, {})", "np.where({}, {}, {})"),
]
COMPARISONS = [f"({{}} {symbol} {{}})" for symbol in ("<", "<=", ">", ">=", "==", "!=")]
LOGIC = [*(f"({{}} {symbol} {{}})" for symbol in "&|^+*"), "(~{})", "np.maximum({}, {})", "np.where({}, {}, {})"]


def on_lanes(expressions, x, y, s, n):
    """Each expression's values, compiled all at once. `s` and `n` have one value for each row of `x` and `y`."""
    lines = "".join(f"\n        store(out[{k}], row, 0, {each})" for k, each in enumerate(expressions))
    names = {"np": np, "math": math, "load": load, "store": store}
    exec(
        "def evaluate(xs, ys, ss, ns, out):\n    for row in range(len(xs)):"
        f"\n        x, y, s, n = load(xs, row, 0), load(ys, row, 0), ss[row], ns[row]{lines}",
        names,
    )
    out = np.zeros((len(expressions), *x.shape), np.float32)
    numba.njit(error_model="numpy", _nrt=False)(names["evaluate"])(x, y, s.astype(float), n, out)
    return out


def on_arrays(expression, kind, x, y, s, n, **more):
    names = {"x": x.astype(kind), "y": y.astype(kind), "s": s[:, None].astype(kind), "n": n[:, None].astype(kind)}
    with np.errstate(all="ignore"):
        return np.broadcast_to(eval(expression, {"np": np, **names, **more}), x.shape).astype(np.float32)


def agree(got, expected, tolerance):
    with np.errstate(all="ignore"):
        return np.isclose(got, expected, rtol=tolerance, atol=SMALLEST, equal_nan=True)


def assert_none_wrong(expression, is_wrong, got, expected, x, y, s, n):
    for row, lane in np.argwhere(is_wrong):
        inputs = f"x={x[row, lane]!r}, y={y[row, lane]!r}, s={s[row]!r}, n={n[row]}"
        pytest.fail(f"{expression} is {got[row, lane]} and not {expected[row, lane]} for {inputs}")


def test_each_operation_gives_numpys_value_at_every_edge():
    pairs = np.array(list(itertools.product(EDGES, repeat=2)))
    x, y = (np.tile(np.resize(each, (-(-len(each) // WIDTH), WIDTH)), (len(EDGES), 1)) for each in pairs.T)
    s, n = np.repeat(EDGES, len(x) // len(EDGES)), np.resize([0, 1, 2, 3, -1, -2, 7, -40, 2**23 + 1], len(x))
    same = [form.format("x", "y", "s") for form in NUMBERS + COMPARISONS]
    same += [form.format("(x > 1)", "(y > 1)", "(s > 1)") for form in LOGIC]
    same += [
        "s - x",
        "x / s",
        "x ** s",
        "s ** x",
        "x ** n",
        "x ** 2",
        "x ** 2.0",
        "x ** 0.5",
        "s >= x",
        "np.maximum(s, x)",
    ]
    same += ["np.exp(x) + np.exp(y)", "x ** 2.0 + y ** 2.0"]
    same += ["1 / -x", "1 / np.sin(x)", "(x > 1) + (y > 1) + 1", "np.clip(x, None, y)", "np.where(s, x, n)"]
    same += [
        "s / np.sqrt(x)",
        "x / np.sqrt(s)",
        "np.isnan(x)",
        "np.logical_and(x, y)",
        "np.logical_or(x, s)",
        "np.logical_not(x)",
    ]
    others = {"max(x, y)": "np.maximum(x, y)", "min(s, x)": "np.minimum(s, x)", "math.atan2(x, y)": "np.arctan2(x, y)"}
    meanings = {each: each for each in same} | others
    for (expression, meaning), got in zip(meanings.items(), on_lanes(meanings, x, y, s, n), strict=True):
        expected = on_arrays(meaning, np.float64, x, y, s, n)
        # A power's logarithm is rounded to a float32, so its own error grows with its size.
        tolerance = 3e-5 if "exp" in expression or "**" in expression else 4e-6
        is_right = agree(got, expected, tolerance) | agree(got, on_arrays(meaning, np.float32, x, y, s, n), tolerance)
        assert_none_wrong(expression, ~is_right, got, expected, x, y, s, n)


def random_expression(rng, depth, is_condition=False):
    """It always holds cells. `rounded(...)` marks each result that a float32 has to round."""
    if not depth and not is_condition:
        return rng.choice(["x", "y"])
    if is_condition and depth > 1 and rng.random() < 0.5:
        form = rng.choice(LOGIC)
        return form.format(*(random_expression(rng, depth - 1, True) for _ in range(form.count("{}"))))
    form = rng.choice(COMPARISONS if is_condition else NUMBERS)
    operands = [random_expression(rng, max(depth - 1, 0)) for _ in range(form.count("{}"))]
    if len(operands) > 1 and rng.random() < 0.6:
        other = rng.choice(
            ["s", "n", "2", "0.5", "-3.0", random_expression(rng, max(depth - 1, 0), True)] if depth else ["s"]
        )
        operands[rng.integers(len(operands))] = other
    return f"{'' if is_condition else 'rounded'}({form.format(*operands)})"


def snapped(values):
    return np.where(np.isclose(values, np.round(values), rtol=1e-6, atol=SMALLEST), np.round(values), values)


def finite(values, zero):
    """NumPy's zeros and infinities may be under- and overflows, which lanes sometimes escape."""
    return np.where(values == 0, zero, np.clip(values, -1e300, 1e300))


@pytest.mark.parametrize("seed", [0])
def test_random_expressions_give_numpys_values(seed):
    rng = np.random.default_rng(seed)
    ordinary = rng.normal(0, 4, 100).astype(np.float32)
    pool = np.concatenate([ordinary, EDGES[~(np.isfinite(EDGES) & (abs(np.log10(abs(EDGES) + (EDGES == 0))) > 10))]])
    x, y, s, n = *rng.choice(pool, (2, 100, WIDTH)), rng.choice(pool, 100), rng.integers(-4, 5, 100)
    expressions = [random_expression(rng, 3) for _ in range(40)]
    plain = [each.replace("rounded", "") for each in expressions]
    compared = []
    for expression, marked, got in zip(plain, expressions, on_lanes(plain, x, y, s, n), strict=True):
        expected = on_arrays(expression, np.float64, x, y, s, n)
        # Only where rounding does not decide the answer: in a float32, and with every step slightly off.
        is_stable = agree(on_arrays(expression, np.float32, x, y, s, n), expected, 1e-4)
        for rounded in [snapped, *(partial(finite, zero=each) for each in (1e-300, -1e-300))] + 20 * [
            lambda values: values * rng.normal(1, 2e-6, x.shape)
        ]:
            is_stable &= agree(on_arrays(marked, np.float64, x, y, s, n, rounded=rounded), expected, 1e-4)
        assert_none_wrong(expression, is_stable & ~agree(got, expected, 1e-3), got, expected, x, y, s, n)
        compared.append(is_stable.mean())
    assert np.mean(compared) > 0.7
