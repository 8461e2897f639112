"""The figure of each claim's verdict at each value of the open parameters."""

import re
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from coinclust.core.plots import use_plot_style
from coinclust.study.claim_tests import INCONCLUSIVE, NOT_REPRODUCED, PARTLY, REPRODUCED
from coinclust.study.figures.common import PAGE_WIDTH, SHARED_LEGEND_LOCATION, write_figure
from coinclust.study.storage import write_table

#: Shapes differ too, so that the figure can be read without colour.
MARKER_STYLES: dict[str, dict[str, Any]] = {
    REPRODUCED: {"marker": "o", "color": "#0072B2"},
    PARTLY: {"marker": "o", "color": "#E69F00", "fillstyle": "left"},
    NOT_REPRODUCED: {"marker": "x", "color": "#D55E00", "markeredgewidth": 1.3},
    INCONCLUSIVE: {"marker": "_", "color": "#666666", "markeredgewidth": 1.3},
}
BASELINE_COLOUR = "#E4E4E4"
ROW_HEIGHT = 0.135  # inches
HEADER_HEIGHT = 0.42  # inches, for the names and the values of the parameters
CHARACTER_WIDTH = 0.3  # of a value's label, in column widths
TEXT_STYLE: dict[str, Any] = {"fontsize": 7}


def draw_sensitivity_figure(table: pd.DataFrame) -> Figure:
    """Draw a panel for each lattice or experiment, with a row per claim and a column per value."""
    groups = [group for _, group in table.groupby("data", sort=False)]
    row_counts = [len(group.groupby(["figure", "claim"])) for group in groups]
    height = ROW_HEIGHT * sum(row_counts) + HEADER_HEIGHT * (len(groups) + 1)
    figure = Figure(figsize=(PAGE_WIDTH, height), layout="constrained")
    axes = figure.subplots(len(groups), height_ratios=row_counts, squeeze=False)[:, 0]
    width = max(map(_draw_panel, axes, groups, strict=True))
    for ax in axes:
        ax.set_xlim(0, width)
    handles = [
        Line2D([], [], linestyle="", label=verdict, markersize=5, **style)
        for verdict, style in MARKER_STYLES.items()
    ]
    handles.append(Line2D([], [], color=BASELINE_COLOUR, linewidth=8, label="configured value"))
    figure.legend(handles=handles, loc=SHARED_LEGEND_LOCATION, ncols=len(handles))
    return figure


def _draw_panel(ax: Axes, table: pd.DataFrame) -> float:
    """Draw the verdicts on one lattice or experiment, and return the width that they take."""
    rows = table["figure"].str.replace(r"^(?=\d)", "Fig. ", regex=True) + ": " + table["claim"]
    y, row_labels = pd.factorize(rows)
    x = pd.Series(0.0, index=table.index)
    right = 0.0
    header: dict[str, Any] = TEXT_STYLE | {
        "xycoords": ax.get_xaxis_transform(),
        "textcoords": "offset points",
        "ha": "center",
    }
    for parameter, cells in table.groupby("parameter", sort=False):
        start = right
        for value, column in cells.groupby("value", sort=False):
            label = _format_value(value)
            width = max(1, CHARACTER_WIDTH * (len(label) + 1))
            x[column.index] = centre = right + width / 2
            ax.annotate(label, (centre, 1), (0, 2), **header)
            if column["is_baseline"].eq("1").any():
                ax.axvspan(centre - 0.4, centre + 0.4, color=BASELINE_COLOUR, linewidth=0)
            right += width
        middle = (start + right) / 2
        ax.annotate(parameter, (middle, 1), (0, 11), weight="bold", **header)
        right += 0.7
    for verdict, style in MARKER_STYLES.items():
        has_verdict = table["verdict"] == verdict
        ax.plot(x[has_verdict], y[has_verdict], linestyle="", markersize=5, **style)
    ax.set_yticks(range(len(row_labels)), row_labels, **TEXT_STYLE)
    ax.set(xticks=[], ylim=(len(row_labels) - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0)
    return right


def _format_value(value: str) -> str:
    """Shorten a list of points to the last one, as in `[[1, 1], [2, 2]]` to `(2, 2)`."""
    return re.sub(r"^\[.*\[(.*)\]\]$", r"(\1)", value)


def run_draw_sensitivity(
    *, sensitivity: Path, images: list[Path], table: Path, mplstyle: str | None
) -> None:
    """Draw the verdicts in `sensitivity`, and write `images` and `table`."""
    verdicts = pd.read_csv(sensitivity, dtype=str, keep_default_na=False)
    write_table(table, verdicts.drop(columns=["lead", "evidence"]))
    with use_plot_style(mplstyle):
        write_figure(images, draw_sensitivity_figure(verdicts))
