"""Serves the web pages, and the scripts, styles and images that they use."""

import hashlib
import re
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

WEB = Path(__file__).with_name("web").resolve()
PAGES = {
    "/": "index.html",
    "/phone": "phone.html",
    "/trust": "trust.html",
    "/widget": "widget.html",
}
# `mimetypes` is avoided, because on Windows it may report a script as plain text.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".png": "image/png",
    ".svg": "image/svg+xml",
}
HEADERS = {
    # Images may come from anywhere, as the operator chooses the base map.
    "Content-Security-Policy": (
        "default-src 'self'; img-src * data:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    # A page's URL may name a cell, so tile servers are told only the origin.
    "Referrer-Policy": "strict-origin",
    "Cache-Control": "no-cache",
}
# Other sites may frame only these pages. One that framed the phone page could trick a visitor into
# sending or erasing data.
EMBEDDABLE = PAGES["/"], PAGES["/widget"]


def is_unchanged(request: Request, tag: str) -> bool:
    """Returns whether the client already has the version with this ETag."""
    return tag in request.headers.get("If-None-Match", "")


class StaticFile:
    """One file from `web/`, held in memory and served with an ETag."""

    def __init__(self, path: Path) -> None:
        self._body = _with_preloads(path) if path.suffix == ".html" else path.read_bytes()
        self._media_type = MEDIA_TYPES.get(path.suffix, "text/plain")
        self._tag = hashlib.sha256(self._body).hexdigest()[:16]
        self._headers = HEADERS | {"ETag": f'W/"{self._tag}"'}
        if path.suffix == ".html" and path.name not in EMBEDDABLE:
            self._headers["X-Frame-Options"] = "DENY"

    async def answer(self, request: Request) -> Response:
        if is_unchanged(request, self._tag):
            return Response(status_code=304, headers=self._headers)
        return Response(self._body, media_type=self._media_type, headers=self._headers)


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    paths = filter(Path.is_file, WEB.glob("**/*"))
    files = {path.relative_to(WEB).as_posix(): StaticFile(path) for path in paths}
    # A service worker can serve only the paths beside or below its own.
    for address, name in (PAGES | {"/worker.js": "phone/worker.js"}).items():
        router.add_api_route(address, files.pop(name).answer, methods=["GET", "HEAD"])

    @router.get("/page/{name:path}")
    async def get_page_file(name: str, request: Request) -> Response:
        if name not in files:
            raise HTTPException(404)
        return await files[name].answer(request)

    return router


def _with_preloads(page: Path) -> bytes:
    """Adds a preload link for every module that a page imports, directly or indirectly.

    A phone can then fetch them all in one round trip. The service worker reads the same links to
    find the files that it must cache.
    """
    text = page.read_text(encoding="utf-8")
    modules = [WEB / name for name in re.findall(r'src="page/([^"]+)" type="module"', text)]
    for module in modules:  # the list grows as it is read
        for name in re.findall(r' from "(\..+)";$', module.read_text("utf-8"), re.M):
            if (imported := (module.parent / name).resolve()) not in modules:
                modules.append(imported)
    names = (module.relative_to(WEB).as_posix() for module in modules)
    links = "".join(f'  <link rel="modulepreload" href="page/{name}">\n  ' for name in names)
    return text.replace("</head>", f"{links}</head>").encode()
