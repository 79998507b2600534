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
from gkviz.planning.plan import plan_text
from gkviz.ui import bundle, export, split_tab, timing_tab, views
from gkviz.ui.actions import act
from gkviz.ui.history import History
from gkviz.ui.overview import overview
from gkviz.ui.page import page_file
from gkviz.ui.payloads import Json, file_json
from gkviz.ui.subject import Subject, open_subject
from gkviz.ui.view_types import ViewOptions
from gkviz.ui.views import STEPPED_TABS, TABS

EXPORT_FORMATS = (*export.PICTURE_FORMATS, "html")
SYNCED_TRAITS = ("tab", "selection", "_steps", "_overview", "_timings")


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

    _steps = traitlets.Dict().tag(sync=True)  # the step of each tab that has been visited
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
        if not tabs:
            raise not_one_of("tab", "", TABS)
        tab = tab or tabs[0]
        for name in (*tabs, tab):
            if name not in TABS:
                raise not_one_of("tab", name, TABS)
        graphviz.WORKER.start()  # it gets ready while the program compiles
        self.history = source if isinstance(source, History) else History(open_subject(source, planner, **flags))
        self.subject = self.history.present
        self._tabs = tuple(tabs)
        self._listings: dict[str, Json] = {}
        self._timing_cancelled = threading.Event()
        super().__init__(tab=tab)

        self._on_history_change()
        self.history.listeners.append(self._on_history_change)
        self.on_msg(self._on_request)
        self.observe(self._on_compilation_change, "compilation")
        self.observe(self._on_plan_change, "plan")
        self.observe(self._on_step_change, "step")
        self.observe(self._on_front_end_step_change, ["tab", "_steps"])

    def undo(self) -> None:
        """Go back over the last edit, or other change of compilation."""
        self.history.undo()

    def redo(self) -> None:
        """Make again the last change that was undone."""
        self.history.redo()

    def panel(self, tab: str) -> Explorer:
        """Return one tab on its own, which shares this explorer's compilation, undo and selection."""
        panel = Explorer(self.history, tabs=[tab])
        traitlets.link((self, "selection"), (panel, "selection"))
        return panel

    def time(self, device: str = "auto", cache: str = "cold", wait: bool = True) -> timing_tab.Timings | None:
        """Check and time the plans, as the Timing tab's button does, and return the tables.

        With `wait=False` it returns None at once, and fills in `timings` in the background until `cancel`.
        """
        self.cancel()
        cancelled = threading.Event()
        self._timing_cancelled = cancelled
        self._timings = {"progress": "Compiling…"}
        subject = self.subject

        def report(timings: timing_tab.Timings | None, progress: str) -> None:
            if cancelled.is_set():
                raise timing_tab.Cancelled
            timings_json = timing_tab.timings_json(timings)
            self.timings = timings
            self._timings = timings_json | {"progress": progress}

        def measure() -> None:
            try:
                timing_tab.measure(subject, device, cache, report)
            except timing_tab.Cancelled:
                pass
            except BaseException as error:
                self._timings = {"error": _error_message(error)}
                if wait:
                    raise

        if not wait:
            threading.Thread(target=measure, name="gkviz-timing", daemon=True).start()
            return None
        measure()
        return self.timings

    def cancel(self) -> None:
        """Stop the timing. What it has measured stays."""
        self._timing_cancelled.set()
        self._timings = {key: value for key, value in self._timings.items() if key != "progress"}

    def export(self, path: str | os.PathLike[str]) -> None:
        """Write the present view as .svg, .png, .pdf or .dot, or the whole explorer as .html."""
        format = Path(path).suffix.lower().removeprefix(".")
        contents = self.exported(format, ViewOptions())
        with writing(Path(path)) as file:
            file.write(contents)

    def exported(self, format: str, options: ViewOptions) -> bytes:
        """Return the contents of the file that `export` writes."""
        if format not in EXPORT_FORMATS:
            raise not_one_of("format", format, EXPORT_FORMATS)
        if format == "html":
            return page_file(self.subject, {name: getattr(self, name) for name in SYNCED_TRAITS})
        if self.tab == "timing":
            return export.timing_file(self.subject, self.timings, options, format)
        return export.picture_file(self.subject, self.tab, self.step, options, format)

    def _repr_mimebundle_(self, **kwargs: Any) -> Any:
        """A saved notebook keeps a still picture, for where widgets do not run."""
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return {**data, "image/svg+xml": draw(self.compilation.module).svg()}, metadata

    def __repr__(self) -> str:
        return f"<Explorer of {self.compilation!r}>"

    # Keeping the traits consistent

    def _on_history_change(self) -> None:
        """Set every trait from the history's present subject, and send them in one message."""
        previous = self.subject
        subject = self.history.present
        self.subject = subject
        self._listings = {}
        self.cancel()

        revision = self._overview.get("revision", 0) + 1
        is_edit = revision > 1 and subject.is_edit_of(previous)
        planned_revision = self._overview["planned"] if is_edit else revision
        steps = self._steps_that_carry_over(previous)
        first_view = None
        has_view_already = is_edit and self.tab == "split"  # an edit changes only the colours there
        if self.tab in STEPPED_TABS and not has_view_already:
            steps[self.tab] = self._current_step(steps)
            first_view = self._first_view(steps[self.tab])
        widget_state = {"revision": revision, "planned": planned_revision, "tabs": self._tabs, "first": first_view}

        compilation = subject.compilation
        with self.hold_sync():
            self._steps = steps
            self.timings = None
            self._timings = {}
            self.selection = [name for name in self.selection if name in compilation.split.graph.ops]
            self._overview = overview(self.history) | widget_state
            self.compilation = compilation
            self.plan = compilation.plan
            self.step = self._current_step(self._steps)

    def _steps_that_carry_over(self, previous: Subject) -> dict[str, int]:
        """A tab keeps its step if it lists the same steps as for `previous`. The Split tab goes to its result."""
        same_program = previous.compilation.program is self.subject.compilation.program
        same_folder = previous.folder is not None and previous.folder is self.subject.folder
        steps = {"split": split_tab.last_step(self.subject)}
        if "inlining" in self._steps and same_program:
            steps["inlining"] = self._steps["inlining"]
        if "passes" in self._steps and (same_program or same_folder):
            steps["passes"] = self._steps["passes"]
        return steps

    def _first_view(self, step: int) -> Json:
        """Return the view that goes with the traits, so that it shows while later cells keep the kernel busy."""
        if self.tab == "split":
            step = 0  # its steps share one picture
        view = views.view(self.subject, self.tab, step, {})
        return {"tab": self.tab, "step": step, "listing": self._listing(self.tab), "view": view}

    def _on_compilation_change(self, change: Any) -> None:
        if change.new is not self.subject.compilation:
            self.history.show_compilation(change.new)

    def _on_plan_change(self, change: Any) -> None:
        present = self.compilation.plan
        is_for_this_graph = change.new.made_for in (None, present.made_for)
        if change.new == present and is_for_this_graph:
            return
        try:
            self.compilation = self.compilation.with_plan(change.new)
        finally:
            self.plan = self.compilation.plan  # so a plan that was refused does not stay

    def _on_front_end_step_change(self, change: Any) -> None:
        self.step = self._current_step(self._steps)

    def _on_step_change(self, change: Any) -> None:
        last = self._last_step()
        if not 0 <= change.new <= last:
            self.step = change.old
            raise InputError(f"the {self.tab} tab has the steps 0 to {last}, and no step {change.new}")
        if change.new != self._current_step(self._steps):  # or it would overwrite a newer step of the front end's
            self._steps = {**self._steps, self.tab: change.new}

    def _current_step(self, steps: dict[str, int]) -> int:
        """Return the present tab's entry in `steps`, or else the step that it opens on."""
        if self.tab not in STEPPED_TABS:
            return 0
        step: int = steps[self.tab] if self.tab in steps else self._listing(self.tab)["start"]
        return min(step, self._last_step())

    def _last_step(self) -> int:
        if self.tab not in STEPPED_TABS:
            return 0
        if self.tab == "split":
            return split_tab.last_step(self.subject)
        return len(self._listing(self.tab)["steps"]) - 1

    def _listing(self, tab: str) -> Json:
        if tab not in self._listings:
            self._listings[tab] = views.listing(self.subject, tab)
        return self._listings[tab]

    # The front end's requests

    def _on_request(self, widget: Any, request: Json, buffers: Any) -> None:
        reply: Json = {"id": request["id"]}
        try:
            reply["answer"] = self._answer(request["ask"], request["arguments"])
        except (Exception, KeyboardInterrupt) as error:  # the page must not wait for ever
            reply["error"] = _error_message(error)
            # A refused edit has the cycle that it would make, and a larger merge that would be legal.
            reply["cycle"] = getattr(error, "cycle", ())
            reply["larger"] = getattr(error, "larger", ())
        self.send(reply)

    def _answer(self, ask: str, arguments: list[Any]) -> Any:
        request: list[Any] = [ask, *arguments]
        match request:
            case ["listing", tab]:
                return self._listing(tab)
            case _ if ask in views.QUESTIONS:
                return views.QUESTIONS[ask](self.subject, *arguments)
            case ["save_plan"]:
                contents = plan_text(self.compilation.plan).encode(errors="backslashreplace")
                return file_json(f"{self.compilation.program.name}.plan.json", contents)
            case ["script", step]:
                kernel = self.compilation.launched[step]
                return file_json(f"{kernel.name}.py", kernel.script().encode())
            case ["export", format, options]:
                stem = self.compilation.program.name
                if format != "html":
                    stem += f"-{self.tab}-{self.step}"
                return file_json(f"{stem}.{format}", self.exported(format, ViewOptions(**options)))
            case ["time", device, cache]:
                self.time(device, cache, wait=False)
            case ["cancel"]:
                self.cancel()
            case _:
                act(self.history, ask, arguments)
        return None


def _error_message(error: BaseException) -> str:
    if isinstance(error, Error):
        return str(error)
    logging.getLogger(__name__).debug("the explorer failed", exc_info=error)
    return f"Something went wrong in gkviz itself. {type(error).__name__}: {error}"
