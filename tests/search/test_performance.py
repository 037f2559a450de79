import numpy as np
import pandas as pd
import pytest
from builders import random_table, read, write_study
from PIL import Image
from scipy import stats

import gazewalk as gw
from gazewalk.analysis.search import performance_by_difficulty, search_performance
from gazewalk.report import search
from gazewalk.report.page import render
from gazewalk.runs.spectra import fixated_spectra
from gazewalk.study import preflight


def trials(**columns):
    """A trial of two fixations, 0.3 s in all, for each row."""
    rows = pd.DataFrame({"subject": 1, "image": 1} | columns).rename_axis("trial").reset_index()
    return read(rows.merge(pd.DataFrame({"x": [5, 9], "y": 5, "duration": [100, 200]}), how="cross"))


def means(table, *keys):
    return table.set_index([*keys, "measure"])["mean"].to_dict()


def test_rates_and_times_count_the_right_trials():
    data = trials(
        target=list("aaaaabb"),
        present=[1, 1, 1, 0, 0, 1, 1],
        response=["yes", "Yes", "no", "yes", "no", "no", "no"],
        rt=[1000, 2000, 10000, 500, None, None, None],
    )
    table = search_performance(data, ["target"], time="rt", time_unit="ms")
    assert table["trials"].tolist() == [3, 2, 2, 2, 0, 0]
    np.testing.assert_allclose(table["mean"], [2 / 3, 0.5, 1.5, 0, np.nan, np.nan])
    assert table["note"].tolist()[-2:] == ["no trials without a target", "no hits"]
    assert (table["note"] != "")[table.isna().any(axis="columns")].all()


def test_without_a_time_column_a_search_lasts_as_long_as_its_fixations():
    data = trials(present=[1], response=[1])
    assert means(search_performance(data.first(1)))["search_time"] == pytest.approx(0.3)
    with_onsets = read(data.export().assign(onset=[5000, 5140]))
    assert means(search_performance(with_onsets))["search_time"] == pytest.approx(0.34)


def test_the_interval_is_students_over_observers():
    times = np.array([2.0, 2.5, 3.1, 2.2, 2.9])
    data = trials(subject=np.repeat(range(5), 2), present=1, response=1, rt=np.repeat(times, 2))
    row = search_performance(data, time="rt", time_unit="s").iloc[-1]
    np.testing.assert_allclose(row[["low", "high"]].tolist(), stats.ttest_1samp(times, 0).confidence_interval())


def test_difficulty_is_binned_within_each_group_and_ties_stay_together():
    snr = np.array([*range(1, 9), 50, 50, 50, 50, 50, 60, 70, 80, np.nan])
    data = trials(target=["a"] * 8 + ["b"] * 9, snr=snr, present=~np.isnan(snr), response=snr > 3, rt=snr / 10)
    table = performance_by_difficulty(data, "snr", ["target"], bins=2, time="rt", time_unit="s")
    hits = table[table["measure"] == "hit_rate"]
    assert hits[["mean_difficulty", "mean", "trials"]].to_numpy().tolist() == [
        [2.5, 0.25, 4],
        [6.5, 1, 4],
        [50, 1, 5],
        [70, 1, 3],
    ]
    np.testing.assert_allclose(table.loc[table["measure"] == "search_time", "mean"], [0.4, 0.65, 5, 7])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": "key"}, "response names 'key', which is not a column"),
        ({"present": "word"}, "'maybe' for subject 1"),
        ({"time": "rt"}, "Units are never guessed"),
        ({"time": "rt", "time_unit": "s"}, "median search last 1500 s"),
        ({"time": "gap", "time_unit": "s"}, "'gap', which is empty for subject 1"),
        ({"time": "word", "time_unit": "s"}, "Subject 1, image 1, trial 0: word is 'yes', which is not a number"),
        ({"by": ["session"]}, "'session', which is not a column"),
    ],
)
def test_a_bad_column_is_named(options, message):
    data = trials(present=[1, 1], response=1, word=["yes", "maybe"], rt=[1000, 2000], gap=[1, None])
    with pytest.raises(gw.InputError, match=message):
        search_performance(data, **options)


STUDY = """
[data]
fixations = "fixations.csv"
position_unit = "deg"
duration_unit = "ms"
conditions = ["target", "session"]

[image]
size_deg = [32, 24]
"""


def search_study(folder, more):
    rng = np.random.default_rng(1)
    table = random_table(rng, fixations=4, target=["blob", "$<b>$"], session=2)
    table = table.assign(present=table["image"] > 1, response=table["image"] > 2, snr=table["image"] * 1.5)
    (folder / "scenes").mkdir()
    for image in range(1, 5):
        Image.fromarray(rng.integers(256, size=(120, 160), dtype=np.uint8)).save(folder / f"scenes/{image}.png")
    return gw.load_study(write_study(folder, table, more, STUDY))


def test_the_report_has_performance_and_spectra_with_simulations(tmp_path):
    study = search_study(
        tmp_path, 'folder = "scenes"\n[search]\ndifficulty = "snr"\nspectra = true\ngamma = 2.2\npatch_px = 9'
    )
    sources = {"observed": study.data, "uniform": gw.model("uniform").simulate(study.data, study.densities(), seed=1)}
    sections = search.sections(study, fixated_spectra(study, sources))
    tables = {item.name: item.table for section in sections for item in section.items}
    assert means(tables["search_by_target_and_session"], "target", "session")["blob", "2", "hit_rate"] == pytest.approx(
        2 / 3
    )
    by_snr = means(tables["search_by_difficulty"], "target", "mean_difficulty")
    assert [by_snr["blob", snr, "hit_rate"] for snr in (3, 4.5, 6)] == pytest.approx([0, 1, 1])
    assert set(tables["patch_spectra_radial"]["source"]) == set(sources)
    files = render("search", sections)
    assert sum(name.endswith(".pdf") for name in files) == 7


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[search]\ndifficulty = "visibility"', "search: The search's difficulty names 'visibility'"),
        ('[search]\ntarget = "sought"', "target names 'sought'"),
        ("[search]\nspectra = true", "gamma is missing"),
        ("[search]\ngamma = 2.2", "no effect without spectra"),
        ("[search]\nspectra = true\ngamma = 2.2", r"need the pictures. Name their folder under \[image\]"),
    ],
)
def test_a_study_says_what_it_lacks_before_fitting(tmp_path, more, message):
    with pytest.raises(gw.InputError, match=message):
        preflight.check(search_study(tmp_path, more))
