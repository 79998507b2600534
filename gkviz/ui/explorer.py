"""The explorer widget: its state, and its line to the front end."""

from __future__ import annotations

import logging
import os
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from gkviz.compilation import Compilation
from gkviz.draw import draw, graphviz
from gkviz.frontends.files import writing
from gkviz.ir import Error, InputError
from gkviz.ir.errors import not_one_of
from gkviz.planning import Plan, Planner
from gkviz.ui import bundle, export, split_tab, timing_tab, views
from gkviz.ui.actions import act
from gkviz.ui.history import History
from gkviz.ui.overview import overview
from gkviz.ui.payloads import Json
from gkviz.ui.subject import Look, Subject, opened
from gkviz.ui.views import STEPPED_TABS, TABS


class Explorer(anywidget.AnyWidget):
    """`compilation`, `plan`, `tab`, `step` and `selection` are traits: Python can read, set and observe them."""

    _esm = bundle.script("widget.js")
    _css = bundle.styles()

    compilation = traitlets.Instance(Compilation)
    plan = traitlets.Instance(Plan)
    tab = traitlets.Enum(TABS, default_value="passes").tag(sync=True)
    step = traitlets.Int(0)
    selection = traitlets.List(traitlets.Unicode()).tag(sync=True)
    timings = traitlets.Instance(timing_tab.Timings, allow_none=True)

    _steps = traitlets.Dict().tag(sync=True)  # each tab that has been visited keeps its place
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
        graphviz.WORKER.start()  # it gets ready while the program compiles
        self.history = source if isinstance(source, History) else History(opened(source, planner, **flags))
        self._tabs, self._cancelled = tuple(tabs), threading.Event()
        self.subject = self.history.present
        super().__init__(tab=tab or tabs[0])
        self._present()
        self.history.listeners.append(self._present)
        self.on_msg(self._on_request)
        self.observe(self._on_compilation, "compilation")
        self.observe(self._on_plan, "plan")
        self.observe(self._on_place, ["tab", "_steps"])
        self.observe(self._on_step, "step")

    def undo(self) -> None:
        """Go back over the last edit, or other change of compilation."""
        self.history.undo()

    def redo(self) -> None:
        self.history.redo()

    def panel(self, tab: str) -> Explorer:
        """One tab on its own, which shares this explorer's compilation, undo and selection."""
        alone = Explorer(self.history, tabs=[tab])
        traitlets.link((self, "selection"), (alone, "selection"))
        return alone

    def time(self, device: str = "auto", cache: str = "cold", wait: bool = True) -> timing_tab.Timings | None:
        """What the Timing tab's button does. Without `wait` it goes on in the background, until `cancel`."""
        self.cancel()
        cancelled = self._cancelled = threading.Event()
        subject, self._timings = self.subject, {"progress": "Compiling…"}

        def report(timings: timing_tab.Timings | None, progress: str) -> None:
            if cancelled.is_set():
                raise timing_tab.Cancelled
            self.timings, self._timings = timings, timing_tab.timings_json(timings) | {"progress": progress}

        def work() -> None:
            try:
                timing_tab.measure(subject, device, cache, report)
            except timing_tab.Cancelled:
                pass
            except BaseException as error:
                self._timings = {"error": _in_words(error)}
                if wait:
                    raise

        work() if wait else threading.Thread(target=work, name="gkviz-timing", daemon=True).start()
        return self.timings if wait else None

    def cancel(self) -> None:
        """Stop the timing. What it has measured stays."""
        self._cancelled.set()
        self._timings = {key: value for key, value in self._timings.items() if key != "progress"}

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the present view as .svg, .png, .pdf or .dot, or the whole explorer as .html."""
        data = self.exported(Path(path).suffix.lower().removeprefix("."), Look())
        with writing(Path(path)) as file:
            file.write(data)

    def exported(self, format: str, look: Look) -> bytes:
        if format == "html":
            synced = ("tab", "selection", "_steps", "_overview", "_timings")
            return export.page(self.subject, {name: getattr(self, name) for name in synced})
        if self.tab == "timing":
            return export.timing_file(self.subject, self.timings, look, format)
        return export.picture_file(self.subject, self.tab, self.step, look, format)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """A saved notebook keeps a still picture, for where widgets do not run."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**data, "image/svg+xml": draw(self.compilation.module).svg()}, metadata

    def __repr__(self) -> str:
        return f"<Explorer of {self.compilation!r}>"

    # Keeping the traits in step

    def _present(self) -> None:
        old, subject, tab = self.subject, self.history.present, self.tab
        compilation, revision = subject.compilation, self._overview.get("revision", 0) + 1
        is_edit = revision > 1 and old.planned.plan is subject.planned.plan
        self.subject, self._listings = subject, dict[str, Json]()
        self.cancel()
        is_same = {"inlining": old.compilation.program is compilation.program}
        is_same["passes"] = is_same["inlining"] or old.folder is subject.folder is not None
        places: dict[str, int] = {name: step for name, step in self._steps.items() if is_same.get(name)}
        places["split"], first = split_tab.last_step(subject), None
        if tab in STEPPED_TABS and not (is_edit and tab == "split"):
            # The first view goes with the state, so that it shows while later cells keep the kernel busy.
            places[tab] = min(places.get(tab, int(self._listing(tab)["start"])), self._last_step(tab))
            step = 0 if tab == "split" else places[tab]
            first = {
                "tab": tab,
                "step": step,
                "listing": self._listing(tab),
                "view": views.view(subject, tab, step, {}),
            }
        planned = self._overview["planned"] if is_edit else revision  # what an edit leaves as it was
        with self.hold_sync():
            self._steps, self.timings, self._timings = places, None, {}
            self.selection = [name for name in self.selection if name in compilation.split.graph.ops]
            self._overview = overview(self.history) | {
                "revision": revision,
                "planned": planned,
                "tabs": self._tabs,
                "first": first,
            }
            self.compilation, self.plan = compilation, compilation.plan
            self._on_place(None)

    def _on_compilation(self, change: Any) -> None:
        if change.new is not self.subject.compilation:
            is_same = change.new.program is self.subject.compilation.program
            self.history.show(self.subject._replace(compilation=change.new) if is_same else Subject(change.new))

    def _on_plan(self, change: Any) -> None:
        if change.new != self.compilation.plan or change.new.made_for not in (None, self.compilation.plan.made_for):
            try:
                self.compilation = self.compilation.with_plan(change.new)
            finally:
                self.plan = self.compilation.plan

    def _on_place(self, _: Any) -> None:
        self.step = self._place()

    def _place(self) -> int:
        if self.tab not in STEPPED_TABS:
            return 0
        step: int = self._steps[self.tab] if self.tab in self._steps else self._listing(self.tab)["start"]
        return min(step, self._last_step(self.tab))

    def _on_step(self, change: Any) -> None:
        if not 0 <= change.new <= (last := self._last_step(self.tab)):
            self.step = change.old
            raise InputError(f"the {self.tab} tab has the steps 0 to {last}, and no step {change.new}")
        if change.new != self._place():  # or it would overwrite a newer step of the front end's
            self._steps = {**self._steps, self.tab: change.new}

    def _last_step(self, tab: str) -> int:
        if tab == "split":
            return split_tab.last_step(self.subject)
        return len(self._listing(tab)["steps"]) - 1 if tab in STEPPED_TABS else 0

    def _listing(self, tab: str) -> Json:
        if tab not in self._listings:
            self._listings[tab] = views.listing(self.subject, tab)
        return self._listings[tab]

    def _on_request(self, _: Any, request: Json, buffers: Any) -> None:
        ask, arguments = request["ask"], request["arguments"]
        try:
            if ask == "listing":
                reply: Json = {"answer": self._listing(*arguments)}
            elif ask in views.QUESTIONS:
                reply = {"answer": views.QUESTIONS[ask](self.subject, *arguments)}
            else:
                reply = {"answer": act(self, ask, arguments)}
        except (Exception, KeyboardInterrupt) as error:  # the page must not wait for ever
            reply = {"error": _in_words(error), **{key: getattr(error, key, ()) for key in ("cycle", "larger")}}
        self.send({"id": request["id"], **reply})


def _in_words(error: BaseException) -> str:
    if isinstance(error, Error):
        return str(error)
    logging.getLogger(__name__).debug("the explorer failed", exc_info=error)
    return f"Something went wrong in gkviz itself. {type(error).__name__}: {error}"
