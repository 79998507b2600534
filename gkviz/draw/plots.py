"""Plots of measured times. Each takes the tables that gkviz gives, and returns a Matplotlib figure."""

from __future__ import annotations

import io
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gkviz.draw.dot import HUES
from gkviz.draw.scene import clipped
from gkviz.ir import InputError

MARKERS = "osD^vP"
MAX_BARS = 30

Tables = pd.DataFrame | Mapping[str, pd.DataFrame]


class Plot(Figure):
    """A figure that shows in a notebook without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(picture := io.BytesIO(), format="png", dpi=100)
        return picture.getvalue()


def plot_times(tables: Tables) -> Figure:
    """A bar for each row of `compare`, `sweep` or `time`. Several tables, by name, are told apart by colour."""
    named = _measured(tables, "time_us", "spread_us")
    shown = {name: table.loc[table["time_us"].nlargest(MAX_BARS).index.sort_values()] for name, table in named.items()}
    bars, has_more = sum(map(len, shown.values())), any(len(table) > MAX_BARS for table in named.values())
    figure, axes = _axes(named, f"The {MAX_BARS} slowest" if has_more else "Time", height=1.4 + 0.3 * bars)
    labels: list[str] = []
    for number, (name, table) in enumerate(shown.items()):
        places, seconds = np.arange(len(table)) + len(labels), table["time_us"] / 1e6
        style: dict[str, Any] = {"color": HUES[number % 6], "hatch": ("", "//", "..")[number % 3], "edgecolor": "white"}
        drawn = axes.barh(places, seconds, xerr=table["spread_us"] / 2e6, label=_plain(name), **style)
        axes.bar_label(drawn, [EngFormatter("s", 1)(value) for value in seconds], padding=4, fontsize=8)
        naming = [column for column in ("plan", "name", "planner", "shape") if column in table]
        labels += (_plain(" ".join(map(str, row))) for row in table[naming].to_numpy())
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="median, with the middle half of the repeats", xmargin=0.16, ylim=(len(labels) - 0.4, -0.6))
    axes.xaxis.set_major_formatter(EngFormatter("s"))
    axes.grid(axis="y", visible=False)
    if len(named) > 1:
        axes.legend(frameon=False)
    return figure


def plot_roofline(tables: Tables) -> Figure:
    """Each kernel of `time`, under the device's measured copy rate and arithmetic rate."""
    named = _measured(tables, "time_us", "work", "peak_gop_per_s")
    figure, axes = _axes(named, "Roofline")
    first = next(iter(named.values())).iloc[0]
    copy, peak = first["copy_gb_per_s"], first["peak_gop_per_s"]
    reach = [peak / copy]
    for number, (name, table) in enumerate(named.items()):
        working = table[table["work"] > 0]
        intensity, rate = working["work"] / working["bytes"], working["work"] / working["time_us"] / 1e3
        axes.scatter(
            intensity, rate, color=HUES[number % 6], marker=MARKERS[number % 6], label=_plain(name or "kernels")
        )
        reach += list(intensity)
    x = np.array([min(reach) / 3, peak / copy, max(reach) * 3])
    roof = f"copy: {copy:,.0f} GB/s; arithmetic: {peak:,.0f} Gop/s"
    axes.plot(x, np.minimum(x * copy, peak), color="#555", label=roof)
    axes.set(xscale="log", yscale="log", xlabel="operations per byte", ylabel="billion operations per second")
    axes.legend(frameon=False, loc="upper left")
    return figure


def plot_sweep(table: pd.DataFrame, x: str | None = None) -> Figure:
    """Time against `x`, with a line for each planner on each device.

    `x` is "shape" or a column of numbers. By default it is "elements", unless two shapes have as many.
    """
    named = _measured(table, "time_us", "planner", *([x] if x else ["elements", "shape"]))
    timed = named[""].assign(shape=named[""].get("shape", pd.Series()).map(str))
    x = x or ("elements" if timed["elements"].nunique() == timed["shape"].nunique() else "shape")
    shapes = {shape: place for place, shape in enumerate(timed["shape"].unique())} if x == "shape" else {}
    if not shapes and not pd.api.types.is_numeric_dtype(timed[x]):
        raise InputError(f"x is 'shape' or the name of a column of numbers, and {x!r} holds none")
    timed["place"] = timed["shape"].map(shapes) if shapes else timed[x]
    figure, axes = _axes(named, "Time against size")
    many = timed["device"].nunique() > 1
    for number, ((planner, device), rows) in enumerate(timed.groupby(["planner", "device"], sort=False)):
        rows = rows.sort_values("place")
        label = _plain(planner) + f" on {_plain(device)}" * many
        style: dict[str, Any] = {"color": HUES[number % 6], "marker": MARKERS[number % 6], "label": label}
        axes.errorbar(rows["place"], rows["time_us"] / 1e6, rows["spread_us"] / 2e6, **style)
    if shapes:
        axes.set_xticks(range(len(shapes)), list(map(_plain, shapes)), rotation=30, ha="right")
    else:
        axes.set(xscale="log", xlabel="elements of the largest input" if x == "elements" else _plain(x))
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter(EngFormatter("s"))
    axes.legend(frameon=False)
    return figure


def _measured(tables: Tables, *columns: str) -> dict[str, pd.DataFrame]:
    named = dict(tables) if isinstance(tables, Mapping) else {"": tables}
    if not all(isinstance(table, pd.DataFrame) and set(columns) <= set(table) for table in named.values()):
        raise InputError(f"this plot takes a table with the columns {', '.join(columns)}")
    if not (kept := {name: t[t["time_us"].notna()] for name, t in named.items() if t["time_us"].notna().any()}):
        raise InputError("there is nothing to plot: no row has a time")
    return kept


def _axes(tables: Mapping[str, pd.DataFrame], title: str, height: float = 4.4) -> tuple[Figure, Axes]:
    figure = Plot((7.5, height), layout="constrained")
    axes, rows = figure.subplots(), pd.concat(tables.values())
    where = " and ".join(rows["device"].unique())
    axes.set_title(f"{title} on {where}, {' and '.join(rows['cache'].unique())} cache", loc="left", fontsize=11)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#e6e6e6")
    axes.set_axisbelow(True)
    return figure, axes


def _plain(name: object) -> str:
    """Matplotlib reads what lies between two dollar signs as mathematics."""
    return clipped(str(name), 40).replace("$", r"\$")
