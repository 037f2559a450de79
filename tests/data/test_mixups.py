"""Slips that would change results without a message, and ordinary data that must not be taken for one."""

import numpy as np
import pandas as pd
import pytest
from builders import STUDY, invoke, random_table, read, write_study
from PIL import Image

import gazewalk as gw
from gazewalk.study.checking import count_fits

TABLE = random_table(np.random.default_rng(0), subjects=["01", "02", "03", "04", "05", "06"], fixations=10)
IS_THIRD = TABLE["subject"] == "03"
IN_PIXELS = {"position_unit": "px", "size_px": (1600, 1100), "size_deg": None, "pixels_per_degree": 40}


@pytest.mark.parametrize(
    ("names", "factor", "what"), [(["x", "y"], 30, "positions"), (["duration"], 1e-3, "durations")]
)
def test_one_observer_in_another_unit_is_named(names, factor, what):
    with pytest.raises(gw.InputError, match=f"{what} of observer 03 seem to be in another unit"):
        read(TABLE.assign(**{name: TABLE[name].mask(IS_THIRD, TABLE[name] * factor) for name in names}))


def test_a_copy_of_an_observer_is_refused_unless_it_is_dropped():
    table = pd.concat([TABLE, TABLE[IS_THIRD].assign(subject="03 - Copy")])
    with pytest.raises(gw.InputError, match="'03' and '03 - Copy' have the same scanpaths"):
        read(table)
    assert len(read(table, cleaning={"drop": {"subject": "03 - Copy"}})) == len(TABLE)


@pytest.mark.parametrize("names", [lambda name: name[1], lambda name: f"vp{name}"])
def test_a_second_table_cannot_hold_an_observer_under_another_name(tmp_path, names):
    path = write_study(tmp_path, TABLE, '[densities.other]\nsource = "fixations"\nfixations = "all.csv"')
    TABLE.assign(subject=TABLE["subject"].map(names)).to_csv(tmp_path / "all.csv", index=False)
    with pytest.raises(gw.InputError, match="seem to be one observer"):
        gw.load_study(path).densities()


def test_practice_trials_leave_the_other_levels_maps_whole():
    practice = random_table(np.random.default_rng(1), subjects=["01", "02"], images=1).assign(task="practice")
    whole, without = (
        gw.estimate_densities(read(pd.concat([TABLE.assign(task="count"), *more])), by="task", bandwidth=2, grid=16)
        for more in ([practice], [])
    )
    np.testing.assert_array_equal(*(each.map(image=1, task="count", subject="01") for each in (whole, without)))


def test_a_level_is_one_level_however_files_spell_its_number(tmp_path):
    for subject, levels in ("a", ["1.0", "0.50"]), ("b", ["1", "0.5"]), ("c", ["1.0"]):
        table = random_table(np.random.default_rng(ord(subject)), subjects=[subject], Task=levels)
        table.to_csv(tmp_path / f"{subject}.csv", index=False)
    assert set(read(tmp_path / "*.csv").trials["task"]) == {"1.0", "0.50"}
    assert set(read(tmp_path / "*.csv", cleaning={"keep": {"Task": 1}}).trials["subject"]) == {"a", "b", "c"}


def test_levels_that_differ_in_case_are_refused_only_where_they_group(tmp_path):
    table = TABLE.assign(age=np.where(IS_THIRD, "Old", "old"), Pretrial=500)
    assert read(table).pretrial[0] == 0.5
    for attempt in (
        lambda: gw.load_study(write_study(tmp_path, table, '[fit]\nby = ["age"]')),
        lambda: read(table, cleaning={"keep": {"age": "old"}}),
        lambda: gw.mean_by_group(read(table), "duration", "age"),
    ):
        with pytest.raises(gw.InputError, match="Spell them alike"):
            attempt()


@pytest.mark.parametrize(
    ("names", "keep"),
    [(["FIXA", "SACC"], {}), (["Fixation", "Saccade"], {"label": "Fixation"}), ([1, 2], {"label": 1})],
)
@pytest.mark.parametrize("numbering", ["none", "all events", "each kind"])
def test_saccades_in_a_list_of_events_leave_no_gaps(names, keep, numbering):
    table = TABLE.assign(label=np.tile(names, len(TABLE) // 2))
    table["index"] = (table["index"] + 1) // 2 if numbering == "each kind" else table["index"]
    data = read(table.drop(columns="index" if numbering == "none" else []), cleaning={"keep": keep})
    assert (len(data), len(data.dropped), data.position_scored.sum()) == (120, 120, 96)


def test_a_study_with_nothing_to_score_is_an_error(tmp_path):
    study = gw.load_study(write_study(tmp_path, TABLE[TABLE["index"] % 2 == 1], '[fit]\nmodels = ["density"]'))
    with pytest.raises(gw.InputError, match=r"nothing to score.*after a gap: 96"):
        count_fits(study)


def test_drift_and_glances_below_a_filled_screen_are_read_and_a_larger_screen_is_not():
    rng = np.random.default_rng(2)
    table = random_table(rng, subjects=1, images=40, fixations=40)
    spread = rng.beta(2, 2, (len(table), 2))
    assert len(read(table.assign(x=32 * spread[:, 0], y=24 * spread[:, 1] + 2))) == len(table)
    below = table.assign(x=1600 * spread[:, 0], y=1100 * spread[:, 1] + 1100 * (table["index"] > 35))
    assert len(read(below, **IN_PIXELS, screen_size_px=(1600, 1100))) == len(table)
    with pytest.raises(gw.InputError, match="fill a screen of 1680 × 1050"):
        read(table.assign(x=1680 * spread[:, 0], y=1050 * spread[:, 1]), **IN_PIXELS)


def test_stretched_pictures_and_their_maps_can_be_declared(tmp_path):
    (tmp_path / "pictures").mkdir()
    for image in range(1, 5):
        Image.new("L", (30, 60), 99).save(tmp_path / f"pictures/{image}.png")
    study = STUDY.replace('"deg"', '"px"') + 'size_px = [32, 24]\nfolder = "pictures"\n'
    maps = '[densities.own]\nsource = "files"\nfolder = "pictures"'
    with pytest.raises(gw.InputError, match="stretched = true"):
        gw.load_study(write_study(tmp_path, TABLE, maps, study))
    assert count_fits(gw.load_study(write_study(tmp_path, TABLE, f"stretched = true\n{maps}", study))) == 6


def test_init_and_check_show_two_experiments_under_task_and_the_real_condition(tmp_path):
    is_late = TABLE["subject"] > "03"
    table = TABLE.assign(Task=np.where(is_late, "exp2", "exp1"), Cue=np.where(TABLE["image"] > 2, "valid", "none"))
    path = write_study(tmp_path, table.assign(image=table["image"] + 10 * is_late))
    shown = " ".join(invoke("init", tmp_path / "fixations.csv", "--out", tmp_path / "new.toml").output.split())
    assert 'task = "Task"' in shown
    assert '"Cue" could be a condition: none, valid' in shown
    assert all(f"# {key}" in (tmp_path / "new.toml").read_text() for key in ("columns", "keep", "by", "[contrasts."))

    def checked():
        return " ".join(invoke("check", path, "--picture", tmp_path / "check.png").output.split())

    assert "share no observer and no image" in checked()
    path.write_text(STUDY + '[data.cleaning]\nkeep = { Task = "exp1" }\n[fit]\nby = ["subject", "Cue"]')
    shown = checked()
    assert "Cue valid 3 2 6 yes" in shown
    assert "6 fit(s), by subject and Cue. It would test: Cue: valid − none." in shown
    assert " 04 " not in shown
