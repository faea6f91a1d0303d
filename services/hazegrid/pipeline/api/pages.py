"""The web pages and their files."""

import hashlib
import re
from pathlib import Path

from fastapi import APIRouter, HTTPException, Request, Response

WEB = Path(__file__).with_name("web").resolve()
PAGES = {"/": "index.html", "/phone": "phone.html", "/trust": "trust.html"}
# Not `mimetypes`, which on Windows may call a script plain text.
MEDIA_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".json": "application/json",
    ".svg": "image/svg+xml",
}
HEADERS = {
    # Images may come from anywhere, as the operator chooses the base map.
    "Content-Security-Policy": (
        "default-src 'self'; img-src * data:; object-src 'none'; base-uri 'none'; "
        "form-action 'self'"
    ),
    "X-Content-Type-Options": "nosniff",
    # A page's address may name a cell. Tile servers ask for the origin, and get no more.
    "Referrer-Policy": "strict-origin",
    "Cache-Control": "no-cache",
}
# Another site could frame these to have a visitor send or erase something unawares.
PHONE_HEADERS = {"X-Frame-Options": "DENY"}


class File:
    def __init__(self, path: Path) -> None:
        self._body = _with_preloads(path) if path.suffix == ".html" else path.read_bytes()
        self._media_type = MEDIA_TYPES.get(path.suffix, "text/plain")
        self._tag = hashlib.sha256(self._body).hexdigest()[:16]
        self._headers = HEADERS | {"ETag": f'W/"{self._tag}"'}
        if path.name == PAGES["/phone"]:
            self._headers |= PHONE_HEADERS

    async def answer(self, request: Request) -> Response:
        if self._tag in request.headers.get("If-None-Match", ""):
            return Response(status_code=304, headers=self._headers)
        return Response(self._body, media_type=self._media_type, headers=self._headers)


def page_routes() -> APIRouter:
    router = APIRouter(include_in_schema=False)
    files = {
        path.relative_to(WEB).as_posix(): File(path) for path in WEB.glob("**/*") if path.is_file()
    }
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
    """Names every module in the page, so that a phone fetches them in one round trip.

    The service worker finds what to keep for offline use from the same list.
    """
    text = page.read_text(encoding="utf-8")
    modules = [WEB / name for name in re.findall(r'src="page/([^"]+)" type="module"', text)]
    for module in modules:  # the list grows as it is read
        for name in re.findall(r' from "(\..+)";$', module.read_text("utf-8"), re.M):
            if (imported := (module.parent / name).resolve()) not in modules:
                modules.append(imported)
    links = "".join(
        f'  <link rel="modulepreload" href="page/{module.relative_to(WEB).as_posix()}">\n  '
        for module in modules
    )
    return text.replace("</head>", f"{links}</head>").encode()
