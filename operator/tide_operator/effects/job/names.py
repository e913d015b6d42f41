"""The names, labels and annotations of Jobs."""

import hashlib

# Labels, on a Job and on its pods.
REFLEX = "tide.dev/reflex"
RUN = "tide.dev/run"
TASK = "tide.dev/task"
ATTEMPT = "tide.dev/attempt"

# Annotations.
INPUT = "tide.dev/input"
CONTAINERS = "tide.dev/containers"  # those that the Reflex declares, as against injected ones
TTL = "tide.dev/ttl-seconds"

INPUT_FOLDER = "/var/run/tide"
INPUT_VOLUME = "tide-input"
TIDE_ENV = ("TIDE_TASK_KEY", "TIDE_ATTEMPT", "TIDE_SCHEDULED_AT")

_LABEL_LENGTH = 63


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def job_name(reflex_name: str, task_id: str, attempt: int) -> str:
    """A DNS label, with room for the index that an Indexed Job adds to its pods' host names."""
    return f"{reflex_name[:30].replace('.', '-').rstrip('-')}-{_digest(task_id)}-{attempt}"


def reflex_label(name: str) -> str:
    """A Reflex's name can be four times as long as a label's value."""
    return name if len(name) <= _LABEL_LENGTH else f"{name[:46]}-{_digest(name)}"
