"""The `http` selection."""

from collections.abc import AsyncIterator, Callable
from functools import lru_cache
from typing import Any

from pydantic import field_validator

from tide_core.effect import SelectContext
from tide_core.errors import PermanentError
from tide_core.model.reflex import Filled
from tide_core.templates import CelTransform, TemplateError
from tide_operator.kinds import Row, SelectKind
from tide_operator.outbound import Outbound
from tide_operator.outbound.request import HttpCall
from tide_operator.outbound.values import MIB, namespace_of
from tide_operator.selections.items import as_rows

MAX_PAGE = 16 * MIB
MAX_PAGES = 10_000
PAGE_SECONDS = 60


@lru_cache(maxsize=256)
def _picker(items: str | None) -> Callable[[Any], Any]:
    if items and "${" in items:
        template = CelTransform().compile(items, frozenset({"body"}))
        return lambda body: template({"body": body})

    def follow(body: Any) -> Any:
        for key in items.split(".") if items else ():
            if not isinstance(body, dict) or key not in body:
                raise PermanentError(f"select.http.items: the reply has no {items}; name the field that holds the list")
            body = body[key]
        return body

    return follow


class HttpSelection(SelectKind, HttpCall):
    """GETs a list as JSON, and follows `Link: rel=next` within the host."""

    templates = frozenset({"headers", "query"})

    items: Filled | None = None
    """Where the list is in each reply: a path such as `data.users`, or a template over `body`. Default: the reply."""

    @field_validator("items")
    @classmethod
    def _compiles(cls, items: str | None) -> str | None:
        try:
            _picker(items)
        except TemplateError as error:
            raise ValueError(str(error)) from None
        return items

    @field_validator("secrets")
    @classmethod
    def _no_body(cls, secrets: tuple[Any, ...]) -> tuple[Any, ...]:
        if any(use.into.startswith("body.") for use in secrets):
            raise ValueError("a selection sends no body; put the Secret into url, headers.NAME or query.NAME")
        return secrets

    @classmethod
    async def rows(cls, outbound: Outbound, query: Any, ctx: SelectContext) -> AsyncIterator[Row]:
        pick = _picker(query.get("items"))
        call = await outbound.http.prepare(namespace_of(ctx.identity), query, "GET")
        call.request.default_header("Accept", "application/json")
        seen = set()
        for _ in range(MAX_PAGES):
            if call.url in seen:
                raise PermanentError("select.http: the pages lead in a circle; check the server's links and redirects")
            seen.add(call.url)
            reply = await call.send(limit=MAX_PAGE, seconds=PAGE_SECONDS)
            if reply.redirect is not None:
                call.move_to(reply.redirect)
                continue
            reply.check()
            try:
                items = pick(reply.json()) if reply.status != 204 else []
            except TemplateError as error:
                raise PermanentError(f"select.http.items: {error}") from None
            for row in as_rows(items, "select.http.items"):
                yield row
            if reply.next_page is None:
                return
            call.move_to(reply.next_page)
        raise PermanentError(f"select.http: there are more than {MAX_PAGES} pages; ask for larger ones, or fewer rows")
