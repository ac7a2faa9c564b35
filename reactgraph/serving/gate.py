"""Nothing passes without a name, and nothing from another site in the same browser."""

import hmac
import inspect
from collections.abc import Awaitable, Callable, Mapping

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from reactgraph.serving.errors import ServiceError

SignIn = Callable[[Request], Awaitable[str | None] | str | None]

MAX_REQUEST_BYTES = 10_000_000
_USER = "reactgraph.user"


def user_of(request: Request) -> str:
    return str(request.scope[_USER])


def by_token(tokens: Mapping[str, str]) -> SignIn:
    """`tokens` has each person's token, by name."""
    if not tokens or len(set(tokens.values())) < len(tokens):
        raise ValueError("Each person needs a token of their own.")
    for name, token in tokens.items():
        if not (name and token and all("!" <= each <= "~" for each in token)):
            raise ValueError(f"The token of {name!r} must be ASCII text with no spaces.")

    def sign_in(request: Request) -> str | None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if _is_the_page(request.scope):
            scheme, given = "bearer", request.query_params.get("token", given)
        offered = given.strip().encode() if scheme.lower() == "bearer" else b""
        names = (n for n, token in tokens.items() if hmac.compare_digest(token.encode(), offered))
        return next(names, None)

    return sign_in


class Gate:
    """Before routing, so that a stranger's body is never read and a new route is closed too."""

    def __init__(self, app: ASGIApp, sign_in: SignIn) -> None:
        self._app, self._sign_in = app, sign_in

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            try:
                scope[_USER] = await self._admit(Request(scope))
            except ServiceError as error:
                return await error.response()(scope, receive, send)
        return await self._app(scope, receive, send)

    async def _admit(self, request: Request) -> str:
        is_the_page = _is_the_page(request.scope)  # it holds no data, and can ask for a token
        if not is_the_page and _is_from_another_site(request.headers):
            raise ServiceError(403, "cross_site", "Another site cannot call this server.")
        try:
            found = self._sign_in(request)
            user = await found if inspect.isawaitable(found) else found
        except HTTPException as error:
            raise ServiceError(error.status_code, "refused", str(error.detail)) from error
        if not (user or is_the_page):
            raise ServiceError(401, "invalid_api_key", "Send a valid token, as Bearer TOKEN.")
        if int(request.headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
            raise ServiceError(413, "too_large", "A request holds at most 10 MB.")
        return user or ""


def _is_the_page(scope: Scope) -> bool:
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    return bool(scope["method"] == "GET" and path == "/")


def _is_from_another_site(headers: Headers) -> bool:
    # Browsers send the first only over HTTPS and to loopback. Other clients send neither.
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2] != headers.get("host")
