"""Plots of measured times. Each takes the tables that gkviz gives, and returns a Matplotlib figure."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gkviz.draw.colours import HUES, YELLOW
from gkviz.draw.labels import truncate
from gkviz.ir import InputError
from gkviz.runtime.timing import METHODS_WITH_HOST

COLOURS = [hue for hue in HUES if hue != YELLOW]  # a thin yellow line is hard to see
MARKERS = ("o", "s", "D", "^", "v", "P")
HATCHES = ("", "//", "..")
MAX_BARS = 30
MAX_LABEL_LENGTH = 40
ROOF_OVERHANG = 3  # the factor by which the roof reaches past the outermost points

# In inches.
FIGURE_WIDTH = 7.5
FIGURE_HEIGHT = 4.4
BAR_HEIGHT = 0.3
BAR_CHART_MARGIN = 1.4

MICROSECONDS_PER_SECOND = 1e6
NANOSECONDS_PER_MICROSECOND = 1e3

Tables = pd.DataFrame | Mapping[str, pd.DataFrame]


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        self.savefig(file, format="png", dpi=100)
        return file.getvalue()


def plot_times(tables: Tables) -> Figure:
    """Plot a bar for each row of `compare`, `sweep` or `time`. Several tables, by name, are told apart by colour."""
    named = _timed_rows(tables, columns=["time_us", "spread_us"])
    shown = {name: _slowest_rows(table) for name, table in named.items()}
    bar_count = sum(len(table) for table in shown.values())
    is_cut = any(len(table) > MAX_BARS for table in named.values())
    title = f"The {MAX_BARS} slowest" if is_cut else "Time"
    figure, axes = _new_plot(named, title, height=BAR_CHART_MARGIN + BAR_HEIGHT * bar_count)

    format_seconds = EngFormatter("s", places=1)
    labels: list[str] = []
    for series, (name, table) in enumerate(shown.items()):
        seconds, half_spread = _seconds_and_half_spread(table)
        bars = axes.barh(
            len(labels) + np.arange(len(table)),
            seconds,
            xerr=half_spread,
            label=_label(name),
            color=_cycle(COLOURS, series),
            hatch=_cycle(HATCHES, series),
            edgecolor="white",
        )
        axes.bar_label(bars, [format_seconds(value) for value in seconds], padding=4, fontsize=8)
        name_columns = [column for column in ("plan", "name", "planner", "shape") if column in table]
        for row in table[name_columns].to_numpy():
            labels.append(_label(" ".join(str(value) for value in row)))

    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="median, with the middle half of the repeats", xmargin=0.16)
    axes.set_ylim(bottom=len(labels) - 0.4, top=-0.6)  # the first bar is at the top
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.grid(axis="y", visible=False)
    if len(named) > 1:
        axes.legend(frameon=False)
    return figure


def plot_roofline(tables: Tables) -> Figure:
    """Plot each kernel of `time`, under the device's measured copy rate and arithmetic rate."""
    named = _timed_rows(tables, columns=["time_us", "work", "peak_gop_per_s"])
    figure, axes = _new_plot(named, "Roofline")
    first_row = next(iter(named.values())).iloc[0]
    bandwidth = first_row["copy_gb_per_s"]
    peak = first_row["peak_gop_per_s"]
    ridge = peak / bandwidth

    intensities = [ridge]
    for series, (name, table) in enumerate(named.items()):
        kernels = table[table["work"] > 0]
        intensity = kernels["work"] / kernels["bytes"]
        gop_per_s = kernels["work"] / kernels["time_us"] / NANOSECONDS_PER_MICROSECOND
        label = _label(name or "kernels")
        axes.scatter(intensity, gop_per_s, color=_cycle(COLOURS, series), marker=_cycle(MARKERS, series), label=label)
        intensities.extend(intensity)

    corners = np.array([min(intensities) / ROOF_OVERHANG, ridge, max(intensities) * ROOF_OVERHANG])
    label = f"copy: {bandwidth:,.0f} GB/s; arithmetic: {peak:,.0f} Gop/s"
    axes.plot(corners, np.minimum(corners * bandwidth, peak), color="#555", label=label)
    axes.set(xscale="log", yscale="log", xlabel="operations per byte", ylabel="billion operations per second")
    axes.legend(frameon=False, loc="upper left")
    return figure


def plot_sweep(table: pd.DataFrame, x: str | None = None) -> Figure:
    """Plot time against `x`, with a line for each planner on each device.

    `x` is "shape" or a column of numbers. By default it is "elements", unless two shapes have as many.
    """
    x_columns = [x] if x else ["elements", "shape"]
    named = _timed_rows(table, columns=["time_us", "planner", *x_columns])
    timed = named[""].copy()
    if "shape" in timed:
        timed["shape"] = timed["shape"].map(str)
    if not x:
        x = "elements" if timed["elements"].nunique() == timed["shape"].nunique() else "shape"

    figure, axes = _new_plot(named, "Time against size")
    if x == "shape":
        positions = {shape: position for position, shape in enumerate(timed["shape"].unique())}
        timed["position"] = timed["shape"].map(positions)
        axes.set_xticks(range(len(positions)), [_label(shape) for shape in positions], rotation=30, ha="right")
    elif pd.api.types.is_numeric_dtype(timed[x]):
        timed["position"] = timed[x]
        axes.set(xscale="log", xlabel="elements of the largest input" if x == "elements" else _label(x))
    else:
        raise InputError(f"x is 'shape' or the name of a column of numbers, and {x!r} holds none")

    for series, ((planner, device), group) in enumerate(timed.groupby(["planner", "device"], sort=False)):
        rows = group.sort_values("position")
        label = _label(planner)
        if timed["device"].nunique() > 1:
            label += f" on {_label(device)}"
        seconds, half_spread = _seconds_and_half_spread(rows)
        colour = _cycle(COLOURS, series)
        axes.errorbar(rows["position"], seconds, half_spread, color=colour, marker=_cycle(MARKERS, series), label=label)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(EngFormatter("s"))
    axes.legend(frameon=False)
    return figure


def _timed_rows(tables: Tables, *, columns: list[str]) -> dict[str, pd.DataFrame]:
    """Return the rows that have a time, by their table's name. A single table's name is the empty string."""
    named = tables if isinstance(tables, Mapping) else {"": tables}
    timed = {}
    for name, table in named.items():
        if not isinstance(table, pd.DataFrame) or not set(columns).issubset(table.columns):
            raise InputError(f"this plot takes a table with the columns {', '.join(columns)}")
        rows = table[table["time_us"].notna()]
        if not rows.empty:
            timed[name] = rows
    if not timed:
        raise InputError("there is nothing to plot: no row has a time")
    return timed


def _slowest_rows(table: pd.DataFrame) -> pd.DataFrame:
    slowest = table["time_us"].nlargest(MAX_BARS)
    return table.loc[slowest.index.sort_values()]


def _seconds_and_half_spread(table: pd.DataFrame) -> tuple[pd.Series[float], pd.Series[float]]:
    return table["time_us"] / MICROSECONDS_PER_SECOND, table["spread_us"] / 2 / MICROSECONDS_PER_SECOND


def _new_plot(tables: Mapping[str, pd.DataFrame], title: str, height: float = FIGURE_HEIGHT) -> tuple[Figure, Axes]:
    """Return empty axes, under a title that says where `tables` were measured."""
    rows = pd.concat(tables.values())
    devices = " and ".join(rows["device"].unique())
    caches = " and ".join(rows["cache"].unique())
    figure = Plot((FIGURE_WIDTH, height), layout="constrained")
    axes = figure.subplots()
    note = ", with Python's time" if "method" in rows and rows["method"].isin(METHODS_WITH_HOST).any() else ""
    axes.set_title(f"{title} on {devices}, {caches} cache{note}", loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e6e6")
    axes.set_axisbelow(True)
    return figure, axes


def _cycle(styles: Sequence[str], series: int) -> str:
    return styles[series % len(styles)]


def _label(name: object) -> str:
    """Shorten and escape a user's text. Matplotlib reads what lies between two dollar signs as mathematics."""
    return truncate(str(name), MAX_LABEL_LENGTH).replace("$", r"\$")
