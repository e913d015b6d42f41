"""The shape of an effect kind and of a selection kind.

A kind is the model of its key in the spec, with the code that runs it. Offline commands import every kind, so a
kind's module reaches kubernetes, aiohttp and asyncpg only through `Outbound`, or by an import inside `run`.
"""

from collections.abc import AsyncIterator, Mapping
from functools import cache, partial
from typing import Any, ClassVar, Generic, Self, TypeVar, cast, get_args

from pydantic import model_validator

from tide_core.effect import Context, Effect, SelectContext
from tide_core.model.base import Model, exactly_one
from tide_core.templates import literal
from tide_operator.outbound import Outbound
from tide_operator.outbound.refs import SecretKeyRef

Row = Mapping[str, Any]


class Kind(Model):
    templates: ClassVar[frozenset[str]] = frozenset()
    """The keys that are templates. All others reach the handler as they were written, out of reach of data."""

    def template(self) -> Any:
        """What the engine renders and hands to `run` or `rows`. It has the keys of the spec.

        Defaults are left out, so that neither spelling one out nor a release that adds one changes the version.
        """
        written = self.model_dump(mode="json", exclude_defaults=True)
        return {key: value if key in self.templates else literal(value) for key, value in written.items()}

    def secret_refs(self) -> list[SecretKeyRef]:
        return []


class EffectKind(Kind):
    policy_defaults: ClassVar[Mapping[str, Any]] = {}
    """Policy keys, as in a document, that apply unless the Reflex sets them."""
    resumable: ClassVar[bool] = False
    blind: ClassVar[bool] = False
    """It may write or emit what only its author can declare."""
    offline: ClassVar[bool] = False
    """It touches nothing outside, so that a simulation can run it as it is."""

    def effect_name(self, key: str) -> str:
        """Its name in the engine's table, given its key in the spec."""
        return key

    def declared(self) -> dict[str, list[str]]:
        """The `writes` and `emits` that follow from this spec."""
        return {}

    @classmethod
    async def run(cls, outbound: Outbound, input: Any, ctx: Context) -> Any:
        raise NotImplementedError

    @classmethod
    def shown(cls, input: Any) -> Any:
        """A rendered input as a person would write it. Reads nothing."""
        return input

    @classmethod
    async def preview(cls, outbound: Outbound, input: Any, ctx: SelectContext) -> Any:
        """What an attempt would do. It may read, and changes nothing."""
        return cls.shown(input)

    @classmethod
    def effect(cls, outbound: Outbound) -> Effect:
        nothing = None if cls.blind else ()
        return Effect(
            run=partial(cls.run, outbound),
            writes=nothing,
            emits=nothing,
            resumable=cls.resumable,
            preview=partial(cls.preview, outbound),
        )


class SelectKind(Kind):
    @classmethod
    def rows(cls, outbound: Outbound, query: Any, ctx: SelectContext) -> AsyncIterator[Row]:
        raise NotImplementedError


K = TypeVar("K", bound=Kind)


class OneKind(Model, Generic[K]):
    """A spec in which exactly one of the fields that hold a kind is set."""

    @classmethod
    @cache
    def kinds(cls) -> dict[str, type[K]]:
        return {
            key: cast("type[K]", option)
            for key, field in cls.model_fields.items()
            for option in get_args(field.annotation)
            if isinstance(option, type) and issubclass(option, Kind)
        }

    @model_validator(mode="after")
    def _exactly_one(self) -> Self:
        exactly_one(self, *self.kinds())
        return self

    @property
    def key(self) -> str:
        return next(key for key, value in self if isinstance(value, Kind))

    @property
    def kind(self) -> K:
        kind: K = getattr(self, self.key)
        return kind

    def secret_refs(self) -> list[SecretKeyRef]:
        return self.kind.secret_refs()
