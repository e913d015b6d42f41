"""How a reflex's runs are retried, ordered, limited and watched."""

from datetime import timedelta
from typing import Annotated, Literal

from pydantic import Field

from tide_core.model.base import Count, Duration, Model, PositiveDuration, Text

DEFAULT_LATE_AFTER = timedelta(hours=1)


class Retry(Model):
    """What happens after a failed attempt."""

    max: Annotated[int, Field(strict=True, ge=0, le=1_000_000)] = 3
    """How many retries follow the first attempt. Default: 3."""
    backoff: Literal["fixed", "exponential"] = "exponential"
    """`exponential` (the default) doubles the wait after each attempt; `fixed` always waits `base`."""
    base: Duration = timedelta(seconds=60)
    """The wait after the first attempt. Default: 60s."""
    max_delay: Duration = timedelta(hours=1)
    """The longest wait that `exponential` reaches. Default: 1h."""

    def delay(self, attempt: int) -> timedelta:
        """The wait after this attempt, counted from 1."""
        if self.backoff == "fixed":
            return self.base
        seconds = self.base.total_seconds() * 2.0 ** min(attempt - 1, 64)
        return timedelta(seconds=min(seconds, self.max_delay.total_seconds()))


class RateLimit(Model):
    """At most `count` attempts start in any span of `per`."""

    count: Count
    """How many attempts may start."""
    per: PositiveDuration
    """The span, such as `1m`."""


class Coalesce(Model):
    """Gathers a burst of facts into one run."""

    window: PositiveDuration
    """How long after the first fact the run starts. Facts that come meanwhile join it as `facts`."""
    key: Text | None = None
    """A template. Only facts with the same value share a run."""


class Policy(Model):
    """How runs are retried, ordered, limited and watched."""

    retry: Retry = Retry()
    """What happens after a failed attempt. Default: 3 retries, after 1m, 2m and 4m."""
    timeout: Duration = timedelta(seconds=30)
    """An attempt that takes longer is cancelled and has failed. `0s` is no limit. Default: 30s; for a Job, 24h."""
    overlap: Literal["skip", "allow", "queue", "replace"] = "skip"
    """When an occurrence or a manual firing finds an earlier run unsettled: `skip` the new run (the default),
    `allow` both, `queue` the new one, or `replace` the old one."""
    catch_up: Literal["run", "latest", "skip"] = "run"
    """Of the occurrences that are due after downtime: `run` all (the default), run the `latest`,
    or `skip` those later than `lateAfter`."""
    late_after: Duration | None = None
    """An occurrence that is later than this is skipped. Default: 1h with `catchUp: skip`, otherwise no limit."""
    max_catch_up: Annotated[int, Field(strict=True, ge=1, le=10_000)] = 60
    """Only this many of the newest due occurrences are considered, and at most this many runs wait under
    `overlap: queue`. Older occurrences share one skipped run. Default: 60."""
    order: Literal["any", "serial"] = "any"
    """`serial` runs one task at a time, oldest run first and rows in selection order. Default: `any`."""
    concurrency: Count | None = None
    """At most this many tasks in flight. Default: no limit; for `job` 10, `sql` 100 and `http` 256."""
    concurrency_key: Text | None = None
    """A template. With it, `concurrency` and `order: serial` hold for each of its values."""
    rate_limit: RateLimit | None = None
    """Limits how fast attempts start."""
    jitter: Duration | None = None
    """Delays each occurrence by a stable amount below this."""
    coalesce: Coalesce | None = None
    """Gathers a burst of facts into one run. For fact triggers only."""
    stale_after: PositiveDuration | None = None
    """The reflex is stale, and `tide.stale` is raised, when its trigger has opened no run for this long."""

    @property
    def late_limit(self) -> timedelta | None:
        """How late an occurrence may be and still run."""
        return DEFAULT_LATE_AFTER if self.late_after is None and self.catch_up == "skip" else self.late_after
