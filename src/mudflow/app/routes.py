"""The page's API. Every call is a POST of JSON, which is checked against a type."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from flask import Blueprint, abort, request, send_file
from werkzeug import Response

from mudflow.app import reviewing
from mudflow.app.catalogue import catalogue, listing
from mudflow.app.findings import describe_findings
from mudflow.app.folders import current_report, describe_files, open_folder
from mudflow.app.guards import REPORT_POLICY
from mudflow.app.jobs import Jobs
from mudflow.app.models import describe_model
from mudflow.app.reviewing import Reviewing
from mudflow.app.root import Root
from mudflow.app.tasks import AnyTask
from mudflow.app.workspaces import open_workspace
from mudflow.core.errors import InputError, MudflowError

Asked = TypeVar("Asked", bound=reviewing.Sample)


class Place(msgspec.Struct):
    path: str = ""


class WorkspacePlace(Place):
    files: str = ""
    sample: int = 0


def as_json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, mimetype="application/json")


def routes(root: Root, jobs: Jobs) -> Blueprint:
    api = Blueprint("api", __name__)
    # A result folder keeps one sample open, and its records change as it is corrected.
    one_at_a_time = threading.Lock()

    def offer(name: str, kind: Any, answer: Callable[[Any], object]) -> None:
        def respond() -> Response:
            try:
                asked = msgspec.json.decode(request.get_data(), type=kind)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise InputError(f"The app cannot use this request ({error}).") from None
            return as_json(answer(asked))

        api.add_url_rule(f"/api/{name}", name, respond, methods=["POST"])

    def review(name: str, kind: type[Asked], answer: Callable[[Reviewing, Asked], object]) -> None:
        offer(name, kind, lambda asked: within(asked.results, lambda each: answer(each, asked)))

    def change(name: str, kind: type[Asked], answer: Callable[[Reviewing, Asked], object]) -> None:
        def respond(asked: Asked) -> object:
            with jobs.lock:
                jobs.check_idle(asked.results)
                return within(asked.results, lambda each: answer(each, asked))

        offer(name, kind, respond)

    def within(folder: str, work: Callable[[Reviewing], object]) -> object:
        with one_at_a_time:
            return work(Reviewing(root, open_folder(root, folder)))

    def findings(folder: str) -> object:
        return within(folder, lambda r: describe_findings(root, root.path(folder), r.results))

    def preview(task: AnyTask) -> dict[str, str]:
        command = ""
        try:
            command = task.command(root)
            task.check(root)
        except MudflowError as error:
            return {"command": command, "problem": root.plain(str(error))}
        return {"command": command, "problem": ""}

    def outline(asked: WorkspacePlace) -> object:
        found = open_workspace(root, asked.path, asked.files).outline()
        return {**found, "notes": [root.plain(note) for note in found["notes"]]}

    offer("catalogue", Place, lambda asked: catalogue(root, asked.path))
    offer("listing", Place, lambda asked: listing(root, asked.path))
    offer("workspace", WorkspacePlace, outline)
    offer(
        "counts", WorkspacePlace, lambda a: open_workspace(root, a.path, a.files).counts(a.sample)
    )
    offer("model", Place, lambda asked: describe_model(root, asked.path))
    offer("files", Place, lambda asked: describe_files(root, asked.path))
    offer("findings", Place, lambda asked: findings(asked.path))
    offer("queue", Place, lambda asked: within(asked.path, Reviewing.queue))
    review("sample", reviewing.Sample, lambda each, asked: each.details(asked.sample))
    review("plots", reviewing.Sample, Reviewing.plots)
    review("plot", reviewing.Plot, Reviewing.plot)
    review("selection", reviewing.Selection, Reviewing.selected)
    change("correct", reviewing.EditRequest, Reviewing.correct)
    change("undo", reviewing.Signature, Reviewing.undo)
    change("approve", reviewing.Signature, Reviewing.approve)
    change("withdraw", reviewing.Signature, Reviewing.withdraw)
    offer("preview", AnyTask, preview)
    offer("start", AnyTask, jobs.start)
    offer("job", Place, lambda _: jobs.current)
    offer("cancel", Place, lambda _: jobs.cancel())
    offer("dismiss", Place, lambda _: jobs.dismiss())

    @api.get("/file")
    def file() -> Response:
        """A report opens in the browser. Anything else is a download."""
        given = request.args.get("path", "")
        if not (path := root.path(given)).is_file():
            abort(404, f"There is no file {given}. It may have been moved or renamed.")
        return _send(path)

    @api.get("/report")
    def report() -> Response:
        jobs.check_idle(given := request.args.get("path", ""))
        return _send(current_report(root, given))

    return api


def _send(path: Path) -> Response:
    response = send_file(path, as_attachment=path.suffix != ".html")
    response.headers["Content-Security-Policy"] = REPORT_POLICY
    return response
