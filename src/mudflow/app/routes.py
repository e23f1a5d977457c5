"""The page's API. Every call is a POST of JSON, which is checked against a type."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
from flask import Blueprint, abort, request, send_file
from werkzeug import Response

from mudflow.app.catalogue import catalogue, listing
from mudflow.app.comparing import offer_comparing
from mudflow.app.drafting import candidate_tubes
from mudflow.app.editing import offer_editing, renew_tables
from mudflow.app.finding_names import Naming, save_name
from mudflow.app.findings import describe_findings
from mudflow.app.folders import current_report, describe_files, open_folder, zipped
from mudflow.app.guards import REPORT_POLICY
from mudflow.app.jobs import Jobs
from mudflow.app.models import describe_model
from mudflow.app.root import Root
from mudflow.app.tasks import AnyTask
from mudflow.app.workspaces import open_workspace
from mudflow.core.errors import InputError, MudflowError
from mudflow.export import EXPORTS


class Place(msgspec.Struct):
    path: str = ""


class WorkspacePlace(Place):
    files: tuple[str, ...] = ()
    sample: str = ""


def as_json(content: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(content), status, mimetype="application/json")


def routes(root: Root, jobs: Jobs) -> Blueprint:
    api = Blueprint("api", __name__)

    def offer(name: str, kind: Any, answer: Callable[[Any], object]) -> None:
        def respond() -> Response:
            try:
                asked = msgspec.json.decode(request.get_data(), type=kind)
            except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
                raise InputError(f"The app cannot use this request ({error}).") from None
            return as_json(answer(asked))

        api.add_url_rule(f"/api/{name}", name, respond, methods=["POST"])

    def preview(task: AnyTask) -> dict[str, str]:
        jobs.stand_by()
        command = ""
        try:
            command = task.command(root)
            task.check(root)
            return {"command": command, "problem": "", "caution": task.caution(root)}
        except MudflowError as error:
            return {"command": command, "problem": root.for_page(error.message)}

    def files(asked: Place) -> dict[str, Any]:
        renew_tables(root, jobs, asked.path)
        return describe_files(root, asked.path)

    offer("catalogue", Place, lambda asked: catalogue(root, asked.path))
    offer("listing", Place, lambda asked: listing(root, asked.path))
    offer(
        "workspace", WorkspacePlace, lambda a: open_workspace(root, a.path, a.files).outline(root)
    )
    offer(
        "counts",
        WorkspacePlace,
        lambda a: open_workspace(root, a.path, a.files).counts(root, a.sample),
    )
    offer("model", Place, lambda asked: describe_model(root, asked.path))
    offer("files", Place, files)
    offer("findings", Place, lambda asked: describe_findings(root, open_folder(root, asked.path)))
    offer("name_finding", Naming, lambda asked: save_name(root.sealed(asked.path), asked))
    offer("tubes", Place, lambda asked: candidate_tubes(root, asked.path))
    offer_editing(offer, root, jobs)
    offer_comparing(offer, root, jobs.check_idle)
    offer("preview", AnyTask, preview)
    offer("start", AnyTask, jobs.start)
    offer("job", Place, lambda _: jobs.current)
    offer("cancel", Place, lambda _: jobs.cancel())
    offer("dismiss", Place, lambda _: jobs.dismiss())

    @api.get("/file")
    def file() -> Response:
        """A report opens in the browser. Anything else is a download, and an export a zip."""
        given = request.args.get("path", "")
        if (folder := root.path(given)).is_dir() and folder.name in EXPORTS:
            archive = zipped(root, root.sealed(given))
            return send_file(archive, as_attachment=True, download_name=f"{folder.name}.zip")
        if not (path := root.path(given)).is_file():
            abort(404, f"There is no file {given}. It may have been moved or renamed.")
        return _send(path)

    @api.get("/report")
    def report() -> Response:
        with jobs.lock:
            jobs.check_idle(given := request.args.get("path", ""))
            return _send(current_report(root, given))

    return api


def _send(path: Path) -> Response:
    response = send_file(path, as_attachment=path.suffix != ".html")
    response.headers["Content-Security-Policy"] = REPORT_POLICY
    return response
