"""What every page has: its query, its links, its template, and a way to show a failure."""

import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute

from kubewake.analytics.findings.display import templates
from kubewake.api.answers import NoData
from kubewake.model.errors import KubewakeError
from kubewake.web.context import path_prefix, status_of
from kubewake.web.pages.assets import digest
from kubewake.web.pages.links import Links

T = TypeVar("T")

PATIENCE_SECONDS = 0.7  # after this a page shows what it has, says what is outdated or missing, and refreshes itself


@dataclass(frozen=True)
class Paging(Generic[T]):
    items: Sequence[T]  # those of this page
    number: int  # from 1
    size: int
    total: int

    @property
    def skipped(self) -> int:
        return (self.number - 1) * self.size


class Page:
    def __init__(self, request: Request) -> None:
        prefix = path_prefix(request)
        self.given = {key: value.strip() for key, value in request.query_params.items() if value.strip()}
        self.links = Links(prefix, quote(request.scope["path"].removeprefix(prefix) or "/"), self.given)
        self.error: KubewakeError | None = None
        self._deadline = time.monotonic() + PATIENCE_SECONDS
        self._lake: str = request.app.state.answers.path

    @property
    def patience(self) -> float:
        """The seconds that are left for what the page can do without."""
        return max(0, self._deadline - time.monotonic())

    def paged(self, items: Sequence[T], size: int) -> Paging[T]:
        """The part that `page` in the query asks for, or the nearest one that exists."""
        asked = self.given.get("page", "")
        number = int(asked) if asked.isdecimal() and len(asked) < 10 else 1
        number = max(1, min(number, -(-len(items) // size)))
        return Paging(items[(number - 1) * size : number * size], number, size, len(items))

    @contextmanager
    def showing_failure(self) -> Iterator[None]:
        """Keeps a failure for the template, so that the page still has the form in which to correct it."""
        try:
            yield
        except KubewakeError as error:
            self.error = error

    def render(self, template: str, **values: Any) -> HTMLResponse:
        status = status_of(self.error) if self.error else 200
        shared = {"links": self.links, "given": self.given, "error": self.error, "status": status, "digest": digest()}
        shared |= {"lake": self._lake, "has_no_data": isinstance(self.error, NoData)}
        text = templates("kubewake.web.pages").get_template(f"templates/{template}.html").render(shared | values)
        return HTMLResponse(text, status)


PageOf = Annotated[Page, Depends(Page)]


class _PageRoute(APIRoute):
    """Answers an expected failure with a page."""

    def get_route_handler(self) -> Callable[[Request], Awaitable[Response]]:  # type: ignore[override]
        handle = super().get_route_handler()

        async def handle_or_explain(request: Request) -> Response:
            page = Page(request)
            with page.showing_failure():
                return await handle(request)
            return page.render("failure")

        return handle_or_explain


page_router = partial(APIRouter, route_class=_PageRoute)
