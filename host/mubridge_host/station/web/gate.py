"""Admits only a paired screen, and only from the station's own pages."""

import hashlib

from aiohttp import web

from mubridge_host.station.web.station import STATION, Handler

_PAIRED_SECONDS = 400 * 24 * 3600  # the longest that browsers allow; each visit renews it
_NOT_PAIRED = (
    '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width">'
    "<title>Not paired</title><h1>This screen is not paired with the kit</h1><h2>Scan the code on "
    "the kit's pairing card, or open the link that the station printed.</h2>"
)
_HEADERS = {
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def _cookie_name(token: str) -> str:
    """Cookies ignore the port, and one computer may serve a real and a simulated station."""
    return f"mubridge-{hashlib.sha256(token.encode()).hexdigest()[:6]}"


def _is_foreign(request: web.Request) -> bool:
    """Browsers name the origin of every POST and socket, and of a script's GET from elsewhere."""
    origin = request.headers.get("Origin")
    if origin is None:
        return request.method != "GET" or "Upgrade" in request.headers
    return origin.partition("://")[2].lower() != request.host.lower()


@web.middleware
async def gate(request: web.Request, handler: Handler) -> web.StreamResponse:
    access = request.app[STATION].access
    name = _cookie_name(access.token)
    if _is_foreign(request):
        return web.Response(status=403, text="Only the station's own pages may use it.\n")
    linked = request.query.get("token") if request.path == "/" else None
    if not access.admits(request.cookies.get(name, "") if linked is None else linked):
        return web.Response(status=401, text=_NOT_PAIRED, content_type="text/html")
    if request.path != "/":
        return await handler(request)
    # The redirection takes the token out of the address bar.
    onward = web.Response(status=303, headers={"Location": "/"})
    response = await handler(request) if linked is None else onward
    options = {"max_age": _PAIRED_SECONDS, "httponly": True, "secure": request.secure}
    response.set_cookie(name, access.token, samesite="Lax", **options)
    return response


async def add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)
    # Safari before 15.4 does not count a socket as 'self'.
    own_socket = f"ws{'s' * request.secure}://{request.host}" if response.status == 200 else ""
    response.headers["Content-Security-Policy"] = (
        f"default-src 'self'; connect-src 'self' {own_socket}; base-uri 'none'; "
        "form-action 'self'; frame-ancestors 'none'"
    )
    is_asset = request.path.startswith("/static/")
    response.headers["Cache-Control"] = "no-cache" if is_asset else "no-store"
