"""The calls of the gate editor."""

from collections.abc import Callable
from typing import Any, TypeVar

from mudflow.app import desk, drafting, reviewing
from mudflow.app.desk import Desk
from mudflow.app.drafting import Drafting
from mudflow.app.folders import open_folder
from mudflow.app.jobs import Jobs
from mudflow.app.reviewing import Cohort
from mudflow.app.root import Root
from mudflow.plots.canvas import Canvas
from mudflow.study.draft_folder import DRAFT_FILE

Offer = Callable[[str, Any, Callable[[Any], object]], None]
Opened = TypeVar("Opened", bound=Desk)
Asked = TypeVar("Asked", bound=desk.Signed)


class KeyedPlot(desk.Sample, frozen=True, kw_only=True):
    key: str


def renew_tables(root: Root, jobs: Jobs, folder: str) -> None:
    """An edit leaves a cohort's tables until the page is at rest. A job writes them itself."""
    with jobs.lock:
        results = open_folder(root, folder)
        if results.command == "gate" and results.finished and not jobs.is_writing(folder):
            results.renew_tables()


def offer_editing(offer: Offer, root: Root, jobs: Jobs) -> None:
    def cohort(asked: desk.Folder) -> Cohort:
        return Cohort(root, root.sealed(asked.folder))

    def draft(asked: desk.Folder) -> Drafting:
        return Drafting(root, root.sealed(asked.folder))

    def either(asked: desk.Folder) -> Desk:
        return draft(asked) if (root.path(asked.folder) / DRAFT_FILE).exists() else cohort(asked)

    def canvas(plot: desk.Plot) -> Canvas:
        return desk.kept_canvas(plot, lambda: either(plot))

    def change(
        name: str,
        kind: type[Asked],
        opening: Callable[[desk.Folder], Opened],
        work: Callable[[Opened, Asked], None],
    ) -> None:
        def respond(asked: Asked) -> object:
            with jobs.lock:
                jobs.check_idle(asked.folder)
                with (opened := opening(asked)).changing(asked):
                    work(opened, asked)
                return opened.entries_after(asked.sample)

        offer(name, kind, respond)

    offer("overview", desk.Folder, lambda asked: either(asked).overview())
    offer("sample", desk.Sample, lambda asked: either(asked).details(asked.sample))
    offer("plot", desk.Picture, lambda asked: either(asked).plot(asked))
    offer("warm_up", desk.Sample, lambda asked: either(asked).warm_up(asked.sample))
    offer("count", desk.Drawing, lambda asked: desk.count_within(canvas(asked.plot), asked.shapes))
    offer("convert", desk.Coordinates, lambda asked: desk.converted(canvas(asked.plot), asked))
    offer("recount", desk.Recount, lambda asked: either(asked).recount(asked))
    change(
        "set_gates", desk.SetGates, either, lambda on, a: on.set_gates(a, on.gates_of(a.drawing))
    )
    change(
        "restore", desk.Restore, either, lambda on, a: on.set_gates(a, dict.fromkeys(a.populations))
    )
    change("undo", desk.Signed, either, lambda on, asked: on.undo(asked))
    change("redo", desk.Signed, either, lambda on, asked: on.redo(asked))

    offer("plots", desk.Sample, lambda asked: cohort(asked).plots(asked.sample))
    offer("renew_tables", desk.Folder, lambda asked: renew_tables(root, jobs, asked.folder))
    offer("locate", KeyedPlot, lambda asked: cohort(asked).locate(asked.sample, asked.key))
    offer("selection", reviewing.Selection, lambda asked: cohort(asked).selected(asked))
    offer("proposal", reviewing.Fix, lambda asked: cohort(asked).proposal(asked))
    change("move_events", reviewing.MoveEvents, cohort, Cohort.move_events)
    change("approve", desk.Signed, cohort, Cohort.approve)
    change("withdraw", desk.Signed, cohort, Cohort.withdraw)

    offer("start_draft", drafting.StartDraft, lambda asked: drafting.start_draft(root, asked))
    change("set_up", drafting.SetUp, draft, Drafting.set_up)
    change("change_tree", drafting.ChangeTree, draft, Drafting.change_tree)
    change("share", desk.Restore, draft, Drafting.share)
