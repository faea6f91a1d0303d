"""Keeps a backup of a browser's device tokens in a cookie that the server sets.

Safari deletes what scripts have stored after a week without a visit, but spares such a cookie. The
cookie authorises nothing, so no other site can act with it: the page only reads its tokens back.
"""

import re
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from pydantic import BaseModel, ConfigDict, Field

from hazegrid.http.bodies import invalid_as_422, read_body
from hazegrid.http.tokens import TOKEN_PATTERN

COOKIE = "hazegrid-tokens"
KEPT_SECONDS = 200 * 24 * 3600  # longer than the server remembers an inactive device
MAX_TOKENS = 50  # a cookie holds 4,096 bytes
MAX_BODY_BYTES = 5000


class Tokens(BaseModel):
    """The device tokens that one browser holds."""

    model_config = ConfigDict(extra="forbid")

    tokens: list[Annotated[str, Field(pattern=TOKEN_PATTERN)]] = Field(max_length=MAX_TOKENS)


def cookie_routes() -> APIRouter:
    router = APIRouter(prefix="/cookie", dependencies=[Depends(_own_site)], include_in_schema=False)

    @router.get("/tokens")
    async def get_tokens(request: Request) -> Tokens:
        found = request.cookies.get(COOKIE, "").split("-")[-MAX_TOKENS:]
        return Tokens(tokens=[each for each in found if re.fullmatch(TOKEN_PATTERN, each)])

    @router.put("/tokens", status_code=204)
    async def put_tokens(request: Request, response: Response) -> None:
        body = await read_body(request, MAX_BODY_BYTES, "the tokens are over {:,} bytes")
        with invalid_as_422(quote=False):
            tokens = Tokens.model_validate_json(body).tokens
        # A proxy that terminates TLS may hide that HTTPS was used, but `Origin` still shows it.
        origin = request.headers.get("Origin", str(request.url))
        response.set_cookie(
            COOKIE,
            "-".join(tokens),
            max_age=KEPT_SECONDS if tokens else 0,
            path=None,  # limits the cookie to this route, whatever prefix a proxy adds
            secure=origin.startswith("https:"),
            httponly=True,
            samesite="strict",
        )

    return router


async def _own_site(request: Request, response: Response) -> None:
    """Refuses requests from other sites' pages, and keeps the response out of caches."""
    if request.headers.get("Sec-Fetch-Site", "same-origin") != "same-origin":
        raise HTTPException(403, "only this server's own pages may use its cookie")
    response.headers["Cache-Control"] = "no-store"
