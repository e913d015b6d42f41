"""Plain `kubectl apply` takes a null as "remove this key", before the API server sees it.

In `params` and in templates a null is data: `{"coupon": null}` is not `{}`. kubectl records the manifest as it was
written in an annotation, so those nulls are put back from there.
"""

import json
from collections.abc import Mapping
from typing import Any

# How many keys below `spec` the data begins: `params.<key>`, `effect.<kind>.<field>.<key>`.
_DATA_BEGINS = {"params": 2, "effect": 4, "select": 4}


def last_applied(manifest: Mapping[str, Any]) -> str | None:
    """kubectl's record, if it can hold a null."""
    text = _get(_get(_get(manifest, "metadata"), "annotations"), "kubectl.kubernetes.io/last-applied-configuration")
    return text if isinstance(text, str) and "null" in text else None


def with_nulls(manifest: Mapping[str, Any]) -> Mapping[str, Any]:
    spec, text = manifest.get("spec"), last_applied(manifest)
    if text is None or not isinstance(spec, dict):
        return manifest
    try:
        written = _get(json.loads(text), "spec")
        data = {key: _restore(spec[key], _get(written, key), n - 2) for key, n in _DATA_BEGINS.items() if key in spec}
    except (ValueError, RecursionError):
        return manifest
    return {**manifest, "spec": spec | data}


def _restore(live: Any, written: Any, levels_to_go: int) -> Any:
    if isinstance(live, dict) and isinstance(written, dict):
        nulls = {key: None for key, value in written.items() if value is None and levels_to_go <= 0}
        return nulls | {key: _restore(value, written.get(key), levels_to_go - 1) for key, value in live.items()}
    if isinstance(live, list) and isinstance(written, list) and len(live) == len(written):
        return [_restore(item, as_written, levels_to_go - 1) for item, as_written in zip(live, written, strict=True)]
    return live


def _get(document: object, key: str) -> Any:
    return document.get(key) if isinstance(document, Mapping) else None
