from functools import cache

import numpy as np
import pytest
from builders import one_trial, random_table, read

import gazewalk as gw
from gazewalk.analysis.similarity.baseline import mean_similarities

DATA = read(random_table(np.random.default_rng(1), subjects=4, images=2, fixations=6).query("index <= subject + 2"))


def path(x, y, duration=0.2):
    return one_trial(x, y, np.broadcast_to(duration, len(x)), size=(12, 8))


def test_a_shifted_and_slowed_copy_differs_in_position_and_duration_alone():
    x, y = np.array([0.5, 4.5, 9.5, 2.5]), np.array([0.5, 6.5, 1.5, 3.5])
    found = gw.similarity(path(x, y), path(x + 1, y, 0.4)).iloc[0, 5:].astype(float)
    expected = {
        **dict.fromkeys(["multimatch_shape", "multimatch_direction", "multimatch_length"], 1),
        "multimatch_position": 1 - 1 / np.hypot(12, 8),
        "multimatch_duration": 0.5,
        "scanmatch": 2.5 / 3.5,
        "scanmatch_duration": 2.5 / 3.5 / 2,
        "string_edit": 4,
        "dtw": 4,
        "stde": np.exp(-1 / 12 / np.sqrt([1, 2, 3, 4])).mean(),
    }
    assert found.to_dict() == pytest.approx(expected)


def test_opposite_saccades_and_too_few_of_them():
    found = gw.similarity(path([1, 2, 3], [4] * 3), path([9, 6, 3], [4] * 3), "multimatch").iloc[0]
    assert found["multimatch_direction"] == pytest.approx(0)
    assert found["multimatch_shape"] == pytest.approx(1 - 2 / np.hypot(12, 8))
    assert found["multimatch_length"] == pytest.approx(1 - 2 / np.hypot(12, 8))
    short = gw.similarity(path([1, 2], [4, 4]), path([1], [4])).iloc[0]
    assert short.filter(like="multimatch").isna().all()
    assert (short["dtw"], short["string_edit"], short["scanmatch"]) == (1, 1, 0.5)


def by_recursion(first, second):
    letters = [(each // (32 / 3, 12)).tolist() for each in (first, second)]

    @cache
    def warp(i, j):
        if min(i, j) < 0:
            return 0 if i == j else np.inf
        return np.hypot(*(first[i] - second[j])) + min(warp(i - 1, j), warp(i, j - 1), warp(i - 1, j - 1))

    @cache
    def edit(i, j):
        if min(i, j) < 0:
            return max(i, j) + 1
        return min(edit(i - 1, j) + 1, edit(i, j - 1) + 1, edit(i - 1, j - 1) + (letters[0][i] != letters[1][j]))

    return edit(len(first) - 1, len(second) - 1), warp(len(first) - 1, len(second) - 1)


def test_every_pair_on_an_image_is_compared_by_the_definitions():
    table = gw.similarity(DATA, measures=["string_edit", "dtw"], bins=(3, 2))
    assert len(table) == 2 * 6
    assert len(gw.similarity(DATA, DATA, "dtw")) == 2 * 16
    assert (gw.similarity(DATA, DATA, "dtw", by="subject")["dtw"] == 0).all()
    for row in table.itertuples():
        pair = [DATA.select(image=row.image, subject=each) for each in (row.subject_first, row.subject_second)]
        expected = by_recursion(*(each.fixations[["x", "y"]].to_numpy() for each in pair))
        assert (row.string_edit, row.dtw) == pytest.approx(expected)


def test_a_simulation_that_copies_the_data_is_as_similar_as_another_observer_and_no_more():
    means = mean_similarities({"observed": DATA, "copy": DATA.take(np.arange(8)[::-1])}, []).set_index("source")
    np.testing.assert_allclose(means.loc["copy", "mean"], means.loc["observed", "mean"])
    assert means.loc["copy"].query("measure == 'dtw'")["mean"].item() == pytest.approx(
        gw.similarity(DATA)["dtw"].mean()
    )


def test_what_cannot_be_compared_is_refused():
    for arguments, cause in [
        ((DATA.select(image=1), DATA.select(image=2)), "has the same image"),
        ((path([1], [1]), one_trial([1], [1], [0.2])), "another size"),
        ((DATA, DATA, ["scan_match"]), "Did you mean 'scanmatch'"),
    ]:
        with pytest.raises(gw.InputError, match=cause):
            gw.similarity(*arguments)
