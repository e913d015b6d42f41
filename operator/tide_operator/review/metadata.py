"""What the API server refuses in any object's metadata, before Tide sees it."""

import re
from collections.abc import Iterator

from tide_core.model.base import shown
from tide_core.model.problems import did_you_mean
from tide_operator.review.findings import Finding
from tide_operator.review.manifests import Manifest

_KEYS = (
    *("name", "namespace", "labels", "annotations", "generateName", "finalizers", "ownerReferences", "managedFields"),
    *("uid", "resourceVersion", "generation", "selfLink"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
)
_WORD = r"[A-Za-z0-9](?:[-\w.]{0,61}[A-Za-z0-9])?"
_VALUE = re.compile(rf"(?:{_WORD})?", re.ASCII)
_KEY = re.compile(rf"(?:[A-Za-z0-9][-.A-Za-z0-9]{{0,252}}/)?{_WORD}", re.ASCII)
_FORM = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or a digit at each end"


def metadata_faults(manifest: Manifest) -> Iterator[Finding]:
    metadata = manifest.body.get("metadata")
    for path, message in _faults(metadata) if isinstance(metadata, dict) else ():
        yield manifest.finding("error", "invalid", ("metadata", *path), f"metadata.{'.'.join(path)[:320]}: {message}")


def _faults(metadata: dict[str, object]) -> Iterator[tuple[tuple[str, ...], str]]:
    for key in metadata:
        if key not in _KEYS:
            yield (key,), "unknown key" + (did_you_mean(key, _KEYS) or "; remove it, or correct its indentation")
    for field in ("labels", "annotations"):
        entries = metadata.get(field) or {}
        if not isinstance(entries, dict):
            yield (field,), f"must be a map; found {shown(entries)}"
            continue
        for key, value in entries.items():
            if not _KEY.fullmatch(key):
                yield (field, key), f"is not a valid key; after an optional `prefix/`, {_FORM}"
            elif not isinstance(value, str | None):
                yield (field, key), f"must be text; found {shown(value)}; put it in quotes"
            elif field == "labels" and not _VALUE.fullmatch(value or ""):
                yield (field, key), f"{shown(value)} is not a valid label; {_FORM}"
