"""Who may talk to the server: the browser that has the launch token, on the app's own page."""

import hmac

from flask import Flask, abort, redirect, request
from werkzeug import Response

HOST = "127.0.0.1"
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
# Anyone could have written a report that lies in the folder, so it gets no access to the app.
REPORT_POLICY = (
    "sandbox allow-scripts allow-modals; default-src 'none'; img-src data:; "
    "style-src 'unsafe-inline'; script-src 'unsafe-inline'; form-action 'none'; "
    "frame-ancestors 'none'"
)


def guard(app: Flask, token: str) -> None:
    def is_token(given: str) -> bool:
        return hmac.compare_digest(given.encode(errors="replace"), token.encode())

    @app.before_request
    def admit() -> Response | None:
        port, host = request.environ["SERVER_PORT"], request.headers.get("Host")
        if host not in (f"{HOST}:{port}", f"localhost:{port}"):
            abort(403, "This app answers only at the address that `mudflow app` printed.")
        own = f"http://{host}"
        reading = request.method in ("GET", "HEAD")
        # A page on another port of this machine would be sent the cookie too.
        foreign = request.headers.get("Sec-Fetch-Site", "none") not in ("none", "same-origin")
        origin = request.headers.get("Origin", own if reading else "")
        # A report is sandboxed, so to the browser its own links and reloads come from elsewhere.
        opening = reading and request.headers.get("Sec-Fetch-Dest") == "document"
        report = request.path == "/report" or request.args.get("path", "").endswith(".html")
        if origin != own or (foreign and request.path != "/" and not (opening and report)):
            abort(403, "This request did not come from the app's own page.")
        cookie = f"mudflow-{port}"
        if request.path == "/" and is_token(request.args.get("token", "")):
            response = redirect("/")
            response.set_cookie(cookie, token, httponly=True, samesite="Lax")
            return response
        if not is_token(request.cookies.get(cookie, "")):
            abort(
                403,
                "Open the link that `mudflow app` printed when it last started. Your work is kept.",
            )
        return None

    @app.after_request
    def restrict(response: Response) -> Response:
        response.headers.setdefault("Content-Security-Policy", _POLICY)
        response.headers["X-Content-Type-Options"] = "nosniff"
        response.headers["Referrer-Policy"] = "same-origin"
        response.headers["Cross-Origin-Resource-Policy"] = "same-origin"
        response.headers["Cache-Control"] = "no-store"
        return response
