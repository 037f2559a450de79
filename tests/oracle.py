"""The model in slow, obvious float64 NumPy. It shares no code with the package."""

import numpy as np
from scipy import special, stats

FLOOR = 1e-30

DEFAULTS = {
    "omega_a": 10.0, "sigma_a": 7.0, "sigma_f": 4.0, "gamma": 1.0, "log10_zeta": -2.0, "eta": 0.5,
    "t_alpha": 3.9, "t_beta": -1.35, "q": 5.0,
    "c_f": 0.3, "sigma_post": 2.0, "tau_pre": 0.05, "tau_post": 0.1, "nu": 1.0, "chi": 0.06, "psi": 10**-0.6,
    "omega_cb": 1.5, "sigma_cb_x": 4.0, "sigma_cb_y": 3.0, "center_x": 0.0, "center_y": 0.0,
}  # fmt: skip


def complete(parameters):
    p = DEFAULTS | parameters
    return {"omega_f": p["omega_a"] / 10, "omega_for": p["omega_a"] / 10, "lambda_a": p["gamma"]} | p


def cell(position, extent, cells):
    return np.clip(np.floor(np.asarray(position) / extent * cells).astype(int), 0, cells - 1)


def relax(state, target, rate, seconds):
    return np.exp(-rate * seconds) * state - np.expm1(-rate * seconds) * target


def sharpened(activation, exponent):
    return special.softmax(exponent * np.log(activation + FLOOR))


def target_maps(
    x,
    y,
    duration,
    saliency,
    size,
    parameters,
    start="center",
    inhibition="subtractive",
    noise="mixture",
    follows=None,
    factor=None,
):
    """For each fixation but the last, the next one's map. `factor(n, grid_x, grid_y)` multiplies it in step 4."""
    p = complete(parameters)
    follows = np.arange(len(x)) > 0 if follows is None else follows
    (rows, columns), (width, height) = saliency.shape, size
    grid_x = (np.arange(columns) + 0.5) * width / columns
    grid_y = (np.arange(rows)[:, None] + 0.5) * height / rows

    def window(center_x, center_y, sigma_x, sigma_y, weight=1.0):
        exponent = -(((grid_x - center_x) / sigma_x) ** 2) / 2 - ((grid_y - center_y) / sigma_y) ** 2 / 2
        weighted = np.exp(exponent - exponent.max()) * weight
        return weighted / weighted.sum()

    attention = tagging = np.zeros_like(saliency)
    if start == "center":
        attention = window(width / 2 + p["center_x"], height / 2 + p["center_y"], p["sigma_cb_x"], p["sigma_cb_y"])

    for n in range(len(x) - 1):
        post = min(duration[n], p["tau_post"]) if follows[n] else 0.0
        pre = p["tau_pre"] if follows[n + 1] and duration[n] - post > p["tau_pre"] + 0.01 + 1e-9 else 0.0
        main = duration[n] - post - pre

        rate = p["omega_a"]
        if follows[n]:
            just_left = (abs(grid_x - x[n - 1]) < p["nu"]) & (abs(grid_y - y[n - 1]) < p["nu"])
            rate = np.where(just_left, p["omega_for"], rate)
            ahead = x[n] + p["eta"] * (x[n] - x[n - 1]), y[n] + p["eta"] * (y[n] - y[n - 1])
            attention = relax(attention, window(*ahead, p["sigma_post"], p["sigma_post"], saliency), rate, post)
        main_rate = p["omega_cb"] if n == 0 and start == "center" else rate
        attention = relax(attention, window(x[n], y[n], p["sigma_a"], p["sigma_a"], saliency), main_rate, main)
        tag = window(x[n], y[n], p["sigma_f"], p["sigma_f"])
        tagging = relax(tagging, tag, p["omega_f"], post + main)

        if inhibition == "subtractive":
            priority = sharpened(attention, p["lambda_a"]) - p["c_f"] * sharpened(tagging, p["gamma"])
        else:
            log_divisor = np.logaddexp(
                p["gamma"] * np.log(p["c_f"] / saliency.size), p["gamma"] * np.log(tagging + FLOOR)
            )
            priority = special.softmax(p["lambda_a"] * np.log(attention + FLOOR) - log_divisor)
        across = (np.arange(columns) - cell(x[n], width, columns)) ** 2.0
        down = (np.arange(rows)[:, None] - cell(y[n], height, rows)) ** 2.0
        cross = 1 - (across * down / (across * down).max()) ** p["chi"]
        priority = np.maximum(priority + p["psi"] * cross / cross.sum(), 0) * (
            factor(n, grid_x, grid_y) if factor else 1
        )

        priority = priority / priority.sum() if priority.any() else np.full_like(priority, 1 / priority.size)
        zeta = 10 ** p["log10_zeta"]
        floored = np.maximum(priority, zeta / priority.size)
        yield floored / floored.sum() if noise == "floor" else (1 - zeta) * priority + zeta / priority.size

        attention = relax(attention, window(x[n + 1], y[n + 1], p["sigma_a"], p["sigma_a"], saliency), rate, pre)
        tagging = relax(tagging, tag, p["omega_f"], pre)


def log2_saliency(x, y, saliency, size):
    local = saliency[cell(y, size[1], saliency.shape[0]), cell(x, size[0], saliency.shape[1])]
    return np.log2(np.minimum(local * saliency.size / 128**2, 1))


def gamma_bits(duration, q, rate):
    return stats.gamma.logpdf(duration, q, scale=1 / rate) / np.log(2)


EXTREMES = [
    {"gamma": 0.02, "sigma_a": 0.5, "sigma_f": 0.3, "psi": 0},  # the floor of 1e-30 shows
    {"gamma": 45, "lambda_a": 0.8, "omega_a": 2.4e30, "omega_f": 2},
    {"eta": 4, "sigma_post": 0.5},  # a post-saccadic window far off the image
    {"omega_a": 0},
    {"sigma_a": 1e-20, "sigma_f": 1e20},
    {"c_f": 1e5, "sigma_f": 1e3, "psi": 0},  # nothing is left
]


def assert_within_tolerance(fast, exact, cell_count):
    """1e-3 bit from a quarter of the uniform probability up. Below it, 1e-2 bit or 1e-3 of the uniform probability."""
    bits = abs(np.log2(np.asarray(fast, float) / exact))
    is_close = np.where(
        exact >= 0.25 / cell_count, bits <= 1e-3, (bits <= 1e-2) | (abs(fast - exact) <= 1e-3 / cell_count)
    )
    assert is_close.all(), f"{(~is_close).sum()} cells are off, by up to {bits[~is_close].max():.2g} bit"
