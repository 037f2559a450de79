"""Our metrics and similarities against the field's own tools, and their speed.

python benchmarks/other_tools.py [speed] [multimatch] [scanmatch] [pysaliency]

The last three need multimatch-gaze, GazeParser (GPL, so only ever run here) and pysaliency 0.2.22, which imports with
setuptools before 70.
"""

import sys
import time
import tracemalloc

import numpy as np
from measuring import SHARED

import gazewalk as gw
from gazewalk.analysis.similarity.pairs import MEASURES
from gazewalk.data.scanpaths import concatenate

STUDY = gw.load_study(SHARED / "data/potsdam/study.toml")
DATA, PIXELS = STUDY.data.recorded, (1200, 960)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def speed():
    for measure in MEASURES:
        gw.similarity(DATA.take([0]), DATA.take([0]), measure)
        table, seconds = timed(gw.similarity, DATA, measures=measure)
        print(f"{measure:20}{seconds:.2f} s for {len(table):,} pairs")
    model, maps = gw.model("scenewalk2023"), STUDY.densities()
    model.score(DATA, maps)
    tracemalloc.start()
    once, tenfold = (
        timed(model.score, each, maps, metrics=["nss", "auc"])[1] for each in (DATA, concatenate([DATA] * 10))
    )
    print(f"NSS and AUC: {once:.1f} s, and {tenfold / once:.1f} times that on ten times the data", end=", ")
    print(f"with at most {tracemalloc.get_traced_memory()[1] / 1e9:.2f} GB of arrays")


def some_pairs(measures):
    """A hundred real pairs with our values, and the seconds that we take for one, on one thread."""
    table, seconds = timed(gw.similarity, DATA, measures=measures, jobs=1)
    rows = table.sample(100, random_state=1)
    pairs = [
        [DATA.select(image=row.image, subject=each).fixations for each in (row.subject_first, row.subject_second)]
        for row in rows.itertuples()
    ]
    return pairs, rows.iloc[:, 5:].to_numpy(float), seconds / len(table)


def agree(name, ours, theirs, tolerance):
    print(f"{name}: the largest difference is {(apart := abs(np.asarray(ours) - theirs).max()):.1e}")
    if not apart < tolerance:
        sys.exit("That is too much.")


def multimatch():
    from multimatch_gaze import docomparison

    some_pairs(["multimatch"])
    pairs, ours, seconds = some_pairs(["multimatch"])
    records = [
        [each.rename(columns={"x": "start_x", "y": "start_y"}).to_records(index=False) for each in pair]
        for pair in pairs
    ]
    theirs, slower = timed(lambda: [docomparison(*pair, DATA.size[0]) for pair in records])
    agree("MultiMatch", ours, theirs, 1e-9)
    print(f"On one core we are {slower / 100 / seconds:.0f} times as fast")


def scanmatch():
    from GazeParser.ScanMatch import ScanMatch

    pairs, ours, _ = some_pairs(["scanmatch", "scanmatch_duration"])
    for step, own in zip((0, 50), ours.T, strict=True):
        tool = ScanMatch(Xres=PIXELS[0], Yres=PIXELS[1], Xbin=12, Ybin=8, TempBin=step)
        scale = [*PIXELS / DATA.size[0], 1000 + 1e-9]

        def letters(fixations, tool=tool, scale=scale):
            return tool.fixationToSequence(fixations[["x", "y", "duration"]].to_numpy() * scale).astype(int)

        agree(f"ScanMatch with steps of {step} ms", own, [tool.match(*map(letters, pair))[0] for pair in pairs], 1e-9)


def pysaliency():
    import pysaliency as theirs

    folder = SHARED / "data/osie"
    geometry = {"position_unit": "px", "duration_unit": "ms", "size_px": (800, 600), "pixels_per_degree": 24}
    geometry["offset"] = (0.03, 0.03)  # rounding may put a position on a cell's edge into either cell
    data = gw.read_fixations(folder / "fixations.csv", **geometry).select(image=1001, subject=[1, 2, 3])
    stimuli, trials = theirs.FileStimuli([str(folder / "stimuli/1001.jpg")]), data.table.groupby("subject")
    xs, ys, durations = ([own[name].to_numpy() for _, own in trials] for name in ("x", "y", "duration"))
    fixations = theirs.FixationTrains.from_fixation_trains(
        *([24 * each for each in axis] for axis in (xs, ys)),
        [each.cumsum() - each for each in durations],
        [0] * 3,
        [1, 2, 3],
        scanpath_fixation_attributes={"durations": durations},
        scanpath_attribute_mapping={"durations": "duration"},
    )[np.flatnonzero(data.position_scored)]

    class Static(theirs.Model):
        def _log_density(self, stimulus):
            weights = np.kron(stimulus[::15, ::20].mean(axis=2) + 1, np.ones((15, 20)))
            return np.log(weights / weights.sum())

    class Ours(gw.ForPysaliency, theirs.ScanpathModel):
        pass

    class AsSaliency(theirs.ScanpathSaliencyMapModel):
        def conditional_saliency_map(self, *arguments, **options):
            return np.exp(exported.conditional_log_density(*arguments, **options))

    # A grid of 40 has whole pixels in each cell, so that maps on both are the same.
    model, pixels = gw.model("scenewalk2023"), np.log2(15 * 20)
    maps = gw.densities_from_arrays({1001: Static().log_density(stimuli[0])}, log=True, grid=40)
    exported = Ours(model, Static(), pixels_per_degree=24, grid=40)
    ours = model.score(data, maps, metrics=["nss", "auc"])[data.position_scored]
    agree(
        "Our model in pysaliency, bits",
        ours["spatial_bits"] - pixels,
        exported.log_likelihoods(stimuli, fixations) / np.log(2),
        1e-4,
    )
    agree("NSS", ours["nss"], AsSaliency().NSSs(stimuli, fixations), 1e-4)
    agree("AUC", ours["auc"], AsSaliency().AUCs(stimuli, fixations), 1e-3)
    for name, model in {"Model": Static(), "ScanpathModel": exported}.items():
        bits = gw.outside_model(model, pictures=folder / "stimuli").score(data, maps)["spatial_bits"].dropna()
        expected = model.log_likelihoods(stimuli, fixations) / np.log(2)
        agree(f"Its {name} here, bits", bits - pixels, expected, 1e-4)


if __name__ == "__main__":
    for check in speed, multimatch, scanmatch, pysaliency:
        if check.__name__ in (sys.argv[1:] or ["speed"]):
            check()
