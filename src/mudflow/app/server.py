"""The Flask app, and serving it on this machine alone."""

import logging
import secrets
import signal
import socket
import sys
import threading
import webbrowser
from pathlib import Path

from flask import Flask, request, send_file
from waitress.server import create_server
from werkzeug import Response
from werkzeug.exceptions import Forbidden, HTTPException

from mudflow.app.guards import HOST, guard
from mudflow.app.jobs import Jobs
from mudflow.app.plots import warm_up
from mudflow.app.root import OutsideError, Root
from mudflow.app.routes import as_json, routes
from mudflow.core.errors import InputError, MudflowError

USUAL_PORT = 8642
_LARGEST_REQUEST = 4 << 20
_HERE = Path(__file__).parent
# Named here, since Windows' registry can give scripts a type that browsers refuse.
_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}


def build(root: Root, token: str, jobs: Jobs) -> Flask:
    app = Flask(__name__)
    app.config["MAX_CONTENT_LENGTH"] = _LARGEST_REQUEST
    guard(app, token)
    app.register_blueprint(routes(root, jobs))

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/report.css")
    def shared_look() -> Response:
        return send_file(_HERE.parent / "report" / "templates" / "parts.css", "text/css")

    @app.after_request
    def typed(response: Response) -> Response:
        if request.endpoint == "static" and response.status_code == 200:
            response.mimetype = _TYPES.get(Path(request.path).suffix, "text/plain")
        return response

    @app.errorhandler(Exception)
    def explain(error: Exception) -> Response:
        if isinstance(error, HTTPException):
            status, message = error.code or 500, error.description or error.name
        elif isinstance(error, MudflowError):
            status, message = 403 if isinstance(error, OutsideError) else 400, error.message
        elif isinstance(error, OSError):
            status, message = 400, f"Cannot use {error.filename or 'a file'}: {error.strerror}."
        else:
            app.logger.error("Unexpected error", exc_info=error)
            status, message = 500, "mudflow met an unexpected error. Its terminal has the details."
        if request.path.startswith("/api/"):
            locked_out = isinstance(error, Forbidden)
            return as_json({"error": root.for_page(message), "locked_out": locked_out}, status)
        return Response(root.for_page(message), status, mimetype="text/plain")

    return app


def serve(folder: Path, port: int | None = None, *, open_browser: bool = True) -> None:
    """Run until Ctrl+C, which also cancels any work that is under way."""
    root, token, listener = Root(folder), secrets.token_urlsafe(32), _listen(port)
    jobs = Jobs(root)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    server = create_server(
        build(root, token, jobs),
        sockets=[listener],
        threads=8,
        max_request_body_size=_LARGEST_REQUEST,
    )
    link = f"http://{HOST}:{listener.getsockname()[1]}/?token={token}"
    for name in ("SIGTERM", "SIGHUP", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: sys.exit())
    print(f"mudflow is open on {root.folder}\n\n    {link}\n\nPress Ctrl+C to stop it.", flush=True)
    threading.Thread(target=warm_up, daemon=True).start()
    if open_browser:
        threading.Thread(target=webbrowser.open, args=[link], daemon=True).start()
    try:
        server.run()
    finally:
        jobs.close()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError:
        if port is None:
            return _listen(0)
        raise InputError(f"Port {port} is not free. Give another, or leave out --port.") from None
