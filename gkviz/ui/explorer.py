"""The explorer widget: its state, and its answers to the front end."""

from __future__ import annotations

import logging
import os
from collections.abc import Sequence
from typing import Any

import anywidget
import traitlets

from gkviz.compilation import Compilation, compile
from gkviz.compilation.samples import sample_options
from gkviz.draw import draw
from gkviz.frontends import samples
from gkviz.frontends.files import load
from gkviz.ir import Error, InputError
from gkviz.ir.errors import not_one_of
from gkviz.planning import Plan, Planner
from gkviz.planning.registry import PLANNERS, with_flags
from gkviz.program import Program
from gkviz.runtime import cuda
from gkviz.ui import bundle, inlining_tab, kernels_tab, passes_tab, split_tab, timing_tab
from gkviz.ui.payloads import Json

STEPPED_TABS: dict[str, Any] = {
    "passes": passes_tab,
    "inlining": inlining_tab,
    "split": split_tab,
    "kernels": kernels_tab,
}
TABS = (*STEPPED_TABS, "timing")


class Explorer(anywidget.AnyWidget):
    """`compilation`, `plan`, `tab`, `step` and `selection` are traits: Python can read, set and observe them."""

    _esm = bundle.script()
    _css = bundle.styles()

    compilation = traitlets.Instance(Compilation)
    plan = traitlets.Instance(Plan)
    tab = traitlets.Enum(TABS, default_value="passes").tag(sync=True)
    step = traitlets.Int(0)
    selection = traitlets.List(traitlets.Unicode()).tag(sync=True)
    timings = traitlets.Instance(timing_tab.Timings, allow_none=True)

    _steps = traitlets.Dict().tag(sync=True)  # each tab keeps its place
    _overview = traitlets.Dict().tag(sync=True)
    _timings = traitlets.Dict().tag(sync=True)

    def __init__(
        self,
        source: Any = None,
        *,
        planner: str | Planner | None = None,
        tab: str | None = None,
        tabs: Sequence[str] = TABS,
        **flags: Any,
    ) -> None:
        for name in (*(tabs or [""]), tab or "passes"):
            if name not in TABS:
                raise not_one_of("tab", name, TABS)
        compilation = _compiled(source, planner, flags)
        self._tabs = tuple(tabs)
        self._listings: dict[str, Json] = {}
        super().__init__(tab=tab or tabs[0])
        self.on_msg(self._on_request)
        self.observe(self._on_compilation, "compilation")
        self.compilation = compilation
        self.observe(self._on_plan, "plan")
        self.observe(self._on_place, ["tab", "_steps"])
        self.observe(self._on_step, "step")

    def panel(self, tab: str) -> Explorer:
        """One tab on its own, which shares this explorer's compilation and selection."""
        alone = Explorer(self.compilation, tabs=[tab])
        for name in ("compilation", "selection"):
            traitlets.link((self, name), (alone, name))
        return alone

    def time(self, device: str = "auto", cache: str = "cold") -> timing_tab.Timings:
        """What the Timing tab's button does."""
        try:
            timings = timing_tab.measure(
                self.compilation, device, cache, lambda text: self.set_trait("_timings", {"progress": text})
            )
        finally:
            self._timings = {}
        self.timings, self._timings = timings, timing_tab.timings_json(timings)
        return timings

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """A saved notebook keeps a still picture, for where widgets do not run."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**data, "image/svg+xml": draw(self.compilation.module).svg()}, metadata

    def __repr__(self) -> str:
        return f"<Explorer of {self.compilation!r}>"

    # Keeping the traits in step

    def _on_compilation(self, _: Any) -> None:
        compilation, self._listings = self.compilation, {}
        steps = {name: self._listing(name)["start"] for name in STEPPED_TABS}
        # The first view goes with the state, so that it shows while later cells keep the kernel busy.
        tab, first = self.tab, None
        if tab in steps:
            first = {"tab": tab, "step": steps[tab], "listing": self._listing(tab), "view": self._view(tab, steps[tab])}
        with self.hold_sync():
            self._steps, self.timings, self._timings = steps, None, {}
            self.selection = [name for name in self.selection if name in compilation.split.graph.ops]
            self._overview = {
                "revision": self._overview.get("revision", 0) + 1,
                "name": compilation.program.name,
                "samples": list(samples.index()),
                "planner": compilation.planner.name,
                "planners": list(PLANNERS),
                "summary": compilation.summary(),
                "devices": ["cpu"] if cuda.missing() else ["cuda", "cpu"],
                "tabs": self._tabs,
                "first": first,
            }
        self.plan = compilation.plan
        self._on_place(None)

    def _on_plan(self, change: Any) -> None:
        if change.new != self.compilation.plan:
            try:
                self.compilation = self.compilation.with_plan(change.new)
            finally:
                self.plan = self.compilation.plan

    def _on_place(self, _: Any) -> None:
        self.step = self._steps.get(self.tab, 0)

    def _on_step(self, change: Any) -> None:
        last = len(self._listing(self.tab)["steps"]) - 1 if self.tab in STEPPED_TABS else 0
        if not 0 <= change.new <= last:
            self.step = change.old
            raise InputError(f"the {self.tab} tab has the steps 0 to {last}, and no step {change.new}")
        self._steps = {**self._steps, self.tab: change.new}

    # Answering the front end

    def _listing(self, tab: str) -> Json:
        if tab not in self._listings:
            self._listings[tab] = STEPPED_TABS[tab].steps(self.compilation)
        return self._listings[tab]

    def _view(self, tab: str, step: int, around: str = "") -> Json:
        answer: Json = STEPPED_TABS[tab].view(self.compilation, step, around)
        return answer

    def _on_request(self, _: Any, request: Json, buffers: Any) -> None:
        try:
            reply: Json = {"answer": self._answer(request["ask"], request["arguments"])}
        except Error as error:
            reply = {"error": str(error)}
        except (Exception, KeyboardInterrupt) as error:  # the page must not wait for ever
            logging.getLogger(__name__).exception("a request from the explorer failed")
            reply = {"error": f"{type(error).__name__}: {error}"}
        self.send({"id": request["id"], **reply})

    def _answer(self, ask: str, arguments: list[Any]) -> Json | None:
        match ask:
            case "listing":
                return self._listing(*arguments)
            case "view":
                return self._view(*arguments)
            case "support":
                return timing_tab.support_json(self.compilation)
            case "override":
                site, choice = arguments
                step = self.step
                with self.hold_sync():
                    self.compilation = self.compilation.with_inlining(
                        {site: {"force": True, "forbid": False}.get(choice)}
                    )
                    self.step = min(step, len(self._listing(self.tab)["steps"]) - 1)
            case "sample":
                self.compilation = _compiled(samples.sample(*arguments), None, {})
            case "planner":
                self.compilation = self.compilation.with_planner(*arguments)
            case "time":
                self.time(*arguments)
        return None


def _compiled(source: Any, planner: str | Planner | None, flags: dict[str, Any]) -> Compilation:
    if isinstance(source, Compilation):
        if planner:
            return source.with_planner(planner, **flags)
        return source.with_planner(with_flags(source.planner, **flags)) if flags else source
    if source is None:
        source = samples.sample()
    elif isinstance(source, str | os.PathLike):
        source = load(source)
    elif not isinstance(source, Program):
        raise InputError(f"explore takes a Program, a Compilation or the path of a file, not a {type(source).__name__}")
    return compile(source, **(sample_options(source) | flags if planner is None else {"planner": planner, **flags}))
