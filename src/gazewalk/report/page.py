"""Sections as one offline page, with each figure as PDF and each table as CSV."""

import base64
import io
import re
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from gazewalk.data.delimited import to_csv
from gazewalk.errors import listing
from gazewalk.plots.style import styled, warn
from gazewalk.report.items import Picture, Section, Table, Text

PNG_AUTHOR = "gazewalk"
_MOST_ROWS, _MOST_UNFOLDED_ROWS = 400, 40
_DOTS_PER_INCH = 130


def figure_bytes(figure: Figure, kind: str) -> bytes:
    """Without a date, so that equal results give equal files."""
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
        figure.savefig(
            buffer,
            format=kind,
            dpi=_DOTS_PER_INCH,
            metadata={"CreationDate": None} if kind == "pdf" else {"Author": PNG_AUTHOR},
        )
    return buffer.getvalue()


def cell_text(value: object) -> str:
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return (
            f"{value:,.0f}"
            if abs(value) >= 100 or value.is_integer()
            else f"{value:.3f}"
            if abs(value) >= 0.01
            else f"{value:.2g}"
        )
    return str(value)


def _shown(item: Table, table: pd.DataFrame) -> dict[str, Any]:
    flags = ["converged"] if "converged" in table and not table["converged"].all() else []
    columns = [name for name in item.shown or table if name != "converged"] + flags
    first = table.head(_MOST_ROWS)
    return {
        "columns": columns,
        "numeric": [pd.api.types.is_any_real_numeric_dtype(table[name]) for name in columns],
        "rows": [[cell_text(value) for value in row] for row in first[columns].itertuples(index=False)],
        "flagged": list(~first["converged"].astype(bool)) if flags else [False] * len(first),
        "total": len(table),
        "folded": item.folded or len(table) > _MOST_UNFOLDED_ROWS,
    }


class _Page:
    def __init__(self) -> None:
        self.files: dict[str, bytes] = {}

    def _file_stem(self, name: str) -> str:
        """Names hold users' labels, and some file systems ignore letter case."""
        stem = base = re.sub(r"[^a-z0-9]+", "_", name.lower()).strip("_")[:100]
        copies = 1
        while f"tables/{stem}.csv" in self.files:
            copies += 1
            stem = f"{base}_{copies}"
        return stem

    def item(self, item: Text | Table | Picture, unconverged: Sequence[str]) -> dict[str, Any]:
        if isinstance(item, Text):
            return {"kind": "text", **vars(item)}
        stem = self._file_stem(item.name)
        is_unmarked = "converged" not in item.table and (isinstance(item, Picture) or item.rests_on_fits)
        table = item.table.assign(converged=False) if unconverged and is_unmarked else item.table
        self.files[f"tables/{stem}.csv"] = to_csv(table).encode()
        if isinstance(item, Table):
            return {"kind": "table", "stem": stem, "caption": item.caption, **_shown(item, table)}
        with styled():
            figure = item.draw()
            if unconverged:
                warn(
                    figure,
                    f"Rests on {len(unconverged)} fit(s) that did not converge: "
                    f"{listing((f'({name})' for name in unconverged), most=2)}.",
                )
            png = figure_bytes(figure, "png")
            figure.set_layout_engine("none")  # laying out is most of the work, and once is enough
            self.files[f"figures/{stem}.pdf"] = figure_bytes(figure, "pdf")
        image = {"png": base64.b64encode(png).decode(), "width": round(100 * figure.get_figwidth())}
        return {"kind": "picture", "stem": stem, "caption": item.caption, **image}


def render(title: str, sections: Sequence[Section]) -> dict[str, bytes]:
    """The report's files, by their paths in the results folder."""
    page = _Page()
    shown = [
        (each.title, [page.item(item, each.unconverged) for item in each.items]) for each in sections if each.items
    ]
    templates = Environment(
        loader=PackageLoader(__package__ or "", ""), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    html = templates.get_template("page.html").render(title=title, sections=shown, version=version("gazewalk"))
    return page.files | {"report.html": html.encode()}
