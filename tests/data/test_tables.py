"""Other kinds of file, patterns, and the limits on size."""

import gzip
import struct
import tracemalloc
import zipfile
import zlib

import numpy as np
import pandas as pd
import polars as pl
import pytest
from builders import random_table, read

import gazewalk as gw
from gazewalk.data import limits
from gazewalk.data.pictures import open_picture

TABLE = random_table(np.random.default_rng(0), subjects=["007", "7", "Zoë"], images=[10, 2], fixations=4)
TABLE.loc[2, "x"] = np.nan


def write_workbook(path, second=None):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        (pd.DataFrame({"notes": ["second wave"]}) if second is None else second).to_excel(book, sheet_name="other")
        TABLE.to_excel(book, sheet_name="data", startrow=2, na_rep="NA")
        book.sheets["data"]["A1"] = "My study"


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("f.csv.gz", TABLE.to_csv),
        ("f.xlsx", write_workbook),
        ("f.parquet", TABLE.to_parquet),
        ("indexed.parquet", TABLE.set_index(["subject", "image"]).to_parquet),
        ("dots.txt", lambda path: TABLE.to_csv(path, sep="\t", na_rep=".")),
        ("aligned.txt", lambda path: path.write_text(TABLE.to_string(na_rep="NA"), encoding="utf-8")),
    ],
)
def test_other_kinds_of_file_read_alike(tmp_path, name, write):
    write(tmp_path / name)
    data = read(tmp_path / name)
    pd.testing.assert_frame_equal(data.table, read(TABLE).table)
    assert list(data.dropped["reason"]) == ["missing x"]


@pytest.mark.parametrize("frame", [pl.from_pandas(TABLE), pl.from_pandas(TABLE).lazy(), TABLE.convert_dtypes()])
def test_other_kinds_of_frame_read_alike(frame):
    pd.testing.assert_frame_equal(read(frame).table, read(TABLE).table)


def test_a_workbook_with_two_tables_needs_a_choice(tmp_path):
    write_workbook(tmp_path / "f.xlsx", second=TABLE.head(4))
    with pytest.raises(gw.InputError, match="sheets other, data could each"):
        read(tmp_path / "f.xlsx")
    assert len(read(tmp_path / "f.xlsx", sheet="other")) == 3


def test_a_pattern_takes_identifiers_from_names(tmp_path):
    for (subject, image), rows in TABLE.groupby(["subject", "image"]):
        (tmp_path / f"vp_{subject}").mkdir(exist_ok=True)
        rows.drop(columns=["subject", "image"]).to_csv(tmp_path / f"vp_{subject}/{subject}-{image}.csv")
    pd.testing.assert_frame_equal(read(tmp_path / "vp_{subject}/*-{image}.csv").table, read(TABLE).table)
    TABLE.to_csv(tmp_path / "a_b_c.csv")
    with pytest.raises(gw.InputError, match="in two ways"):
        read(tmp_path / "{subject}_{image}.csv")


def test_a_line_that_was_cut_off_is_counted(tmp_path):
    text = TABLE[["index", "x", "y", "duration", "subject", "image"]].assign(note="fine").to_csv(index=False)
    (tmp_path / "f.csv").write_text(text + "5,3,4,200,7,1", encoding="utf-8")  # of image 10
    data = read(tmp_path / "f.csv")
    assert (set(data.trials["image"]), data.conditions) == ({"2", "10"}, ["note"])
    assert list(data.dropped["reason"]) == ["missing x", "line cut off"]


@pytest.mark.parametrize(
    ("name", "write"), [("f.gz", TABLE.to_csv), ("f.xlsx", write_workbook), ("f", TABLE.to_parquet)]
)
def test_half_a_packed_file_is_refused(tmp_path, name, write):
    write(path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(gw.InputError, match=r"(Copy|Save) it again"):
        read(path)


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 0, 0, 0, 0), b"IDAT"]
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_a_packed_file_past_the_limit_is_refused_before_it_is_unpacked(tmp_path):
    (tmp_path / "f.csv.gz").write_bytes(gzip.compress(b"1,a,5,5,200\n" * 1_000_000) * 200)
    tracemalloc.start()
    with pytest.raises(gw.InputError, match="limit of 2 GB, unpacked"):
        read(tmp_path / "f.csv.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6


def test_every_kind_of_file_has_the_limit(tmp_path, monkeypatch):
    table = pd.concat([TABLE] * 200)
    table.to_csv(tmp_path / "f.csv")
    table.to_csv(tmp_path / "f.csv.gz", index=False)
    table.to_parquet(tmp_path / "f.parquet", index=False)
    with zipfile.ZipFile(tmp_path / "f.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 100_000)
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 50_000)
    for path in tmp_path.iterdir():
        with pytest.raises(gw.InputError, match="more than the limit"):
            read(path)


@pytest.mark.parametrize("side", [9_000, 12_000, 100_000])
def test_a_picture_past_the_limit_is_refused_by_its_header(tmp_path, side):
    (tmp_path / "a.png").write_bytes(png_header(side, side))
    with pytest.raises(gw.InputError, match="limit of 80 million pixels"):
        open_picture(tmp_path / "a.png")


def test_a_trial_past_the_limit_is_refused():
    with pytest.raises(gw.InputError, match="100,001 fixations, more than the limit"):
        read(random_table(np.random.default_rng(0), 1, 1, 100_001))


def test_identifiers_as_other_programs_spell_them(tmp_path):
    table = TABLE.assign(image=TABLE["image"].astype(float), subject=TABLE["subject"].replace("7", "NA"))
    table.loc[17, "subject"] = "Zoe\u0308"
    table.loc[20, "image"] = np.nan
    table.to_csv(tmp_path / "f.csv", na_rep=".")
    data = read(tmp_path / "f.csv")
    assert data.trials.to_numpy().tolist() == [
        [who, image, "1"] for who in ("007", "NA", "Zoë") for image in ("2", "10")
    ]
    assert list(data.dropped["reason"]) == ["missing x", "missing image"]
    assert read(TABLE.assign(subject=TABLE["subject"].mask(TABLE.index == 9, "NA"))).trials["subject"].nunique() == 3
    with pytest.raises(gw.InputError, match="subjects 'zoë' and 'Zoë'"):
        read(TABLE.replace({"subject": {"7": "zoë"}}))


def test_utf_8_is_never_taken_for_windows_1252(tmp_path):
    (tmp_path / "f.csv").write_text("subject,image,x,y,duration\n1,a,−0.5,4,200\n1,a,5,4,200\n", encoding="utf-8")
    assert list(read(tmp_path / "f.csv").fixations["x"]) == [-0.5, 5]
