"""A diff as text, as a comment for a pull request, or as data."""

import re
from collections import Counter
from collections.abc import Iterator
from html import escape
from itertools import takewhile, zip_longest
from typing import Any

from tide_operator.review.diff.change import CLOSE, OPEN, Change, Diff, FieldChange, code, listing, plain, value
from tide_operator.review.findings import count, printable

MAX_COMMENT = 60_000  # bytes; GitHub takes 65,536 characters
LEAD = 10
_FIELDS = 20  # for one object, in a comment
_VALUE = 200
_SPAN = re.compile(f"{OPEN}([^{CLOSE}]*){CLOSE}")


def headline(diff: Diff) -> str:
    if not diff.changes and not diff.overall:
        return "No change in behaviour"
    tally = Counter(change.what for change in diff.changes)
    parts = [f"{tally[what]:,} {what}" for what in ("refused", "removed", "changed", "added") if tally[what]]
    return ", ".join(parts + [f"{diff.unchanged:,} unchanged"] * bool(diff.unchanged))


def _values(field: FieldChange) -> tuple[str, str]:
    """Long texts start near the place where they first differ."""
    before, after = field.before, field.after
    if isinstance(before, str) and isinstance(after, str) and max(len(before), len(after)) > _VALUE:
        same = sum(1 for _ in takewhile(bool, map(str.__eq__, before, after)))
        start = max(same - 40, 0)
        before, after = ("…" * bool(start) + text[start:] for text in (before, after))
    return value(before, _VALUE), value(after, _VALUE)


def _downstream(change: Change) -> list[str]:
    return [f"Downstream: {listing([code(name) for name in change.downstream], 12)}."] if change.downstream else []


def as_text(diff: Diff) -> str:
    lines = [headline(diff), *[""] * bool(diff.sentences)]
    lines += [f"{'!' if sentence.is_risk else '-'} {sentence.text}" for sentence in diff.sentences]
    for change in diff.changes:
        lines += "", f"{change.kind} {printable(change.name)}: {change.what}"
        for label, runs in (("before:", change.runs_before), ("after: ", change.runs_after)):
            if change.runs_before or change.runs_after:
                lines.append(f"  runs {label} {', '.join(runs) or 'none'}")
        lines += [f"  {code(field.path, 300)}: {' → '.join(_values(field))}" for field in change.fields]
        lines += [f"  {note}" for note in (*change.notes, *_downstream(change))]
    return plain("\n".join(lines))


def as_data(diff: Diff) -> dict[str, Any]:
    return {
        "at": diff.at,
        "summary": [{"text": plain(sentence.text), "risk": sentence.is_risk} for sentence in diff.sentences],
        "changes": [
            {
                "kind": change.kind,
                "id": change.id,
                "change": change.what,
                "fields": [field._asdict() for field in change.fields],
                "runsBefore": change.runs_before,
                "runsAfter": change.runs_after,
                "downstream": change.downstream,
                "notes": [plain(note) for note in change.notes],
            }
            for change in diff.changes
        ],
        "unchanged": diff.unchanged,
    }


def as_markdown(diff: Diff) -> str:
    sentences = diff.sentences
    lead = [f"- {'⚠️ ' * sentence.is_risk}{_markdown(sentence.text)}" for sentence in sentences[:LEAD]]
    if rest := sentences[LEAD:]:
        risks = sum(sentence.is_risk for sentence in rest)
        lead.append(f"- … and {len(rest):,} more" + (f", {count(risks, 'risk')} among them." if risks else "."))
    graph = diff.diagram.mermaid()
    drawn = [f"```mermaid\n{graph}\n```"] if diff.diagram.arrows and len(graph) < MAX_COMMENT // 4 else []
    blocks = [f"### Tide: {headline(diff)}", "\n".join(lead), *drawn]
    room = MAX_COMMENT - 500 - sum(len(block.encode()) + 2 for block in blocks)
    told = set(sentences[:LEAD])
    folded = [_details(change, [s.text for s in change.sentences if s not in told]) for change in diff.changes]
    if others := [f"- {_markdown(sentence.text)}" for sentence in diff.overall if sentence not in told]:
        folded.insert(0, _fold("Across the set", ["\n".join(others[:20] + ["- …"] * (len(others) > 20))]))
    for shown, block in enumerate(folded):
        if (room := room - len(block.encode()) - 2) < 0:
            blocks.append(f"{len(folded) - shown:,} more do not fit in a comment; `tide diff` prints them all.")
            break
        blocks.append(block)
    if any(change.runs_before or change.runs_after for change in diff.changes):
        blocks.append(f"<sub>Coming runs are as if this were applied at {diff.at}.</sub>")
    return "\n\n".join(filter(None, blocks))


def _details(change: Change, sentences: list[str]) -> str:
    intent = [f"Intent: {code(' '.join(change.intent.split()), 200)}"] if change.intent else []
    parts = [*map(_markdown, (*intent, *sentences))]
    if change.runs_before or change.runs_after:
        rows = zip_longest(change.runs_before or ["none"], change.runs_after or ["none"], fillvalue="")
        parts.append(_table(("Coming runs before", "After"), *rows))
    if change.fields:
        more = [(f"… and {len(change.fields) - _FIELDS:,} more", "", "")] * (len(change.fields) > _FIELDS)
        fields = [(code(field.path), *_values(field)) for field in change.fields[:_FIELDS]]
        parts.append(_table(("Field", "Before", "After"), *fields, *more))
    parts += map(_markdown, (*change.notes, *_downstream(change)))
    kind = "" if change.kind == "Reflex" else f"{change.kind} "
    return _fold(f"{kind}<code>{escape(printable(change.name[:320]))}</code>: {change.what}", parts)


def _fold(summary: str, parts: list[str]) -> str:
    return "\n\n".join([f"<details><summary>{summary}</summary>", *parts, "</details>"])


def _table(head: tuple[str, ...], *rows: tuple[str, ...]) -> str:
    def line(cells: Iterator[str]) -> str:
        return f"| {' | '.join(cells)} |"

    body = (line(_markdown(cell).replace("|", "\\|") for cell in row) for row in rows)
    return "\n".join([line(iter(head)), line("---" for _ in head), *body])


def _markdown(text: str) -> str:
    """What came from a manifest goes in a code span, where no link, mention or markup works."""

    def span(match: re.Match[str]) -> str:
        inner = match[1] or " "
        fence = "`" * (1 + max(map(len, re.findall("`+", inner)), default=0))
        pad = " " if len(fence) > 1 or inner != inner.strip() else ""
        return f"{fence}{pad}{inner}{pad}{fence}"

    return _SPAN.sub(span, text)
