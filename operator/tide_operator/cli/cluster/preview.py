"""`tide preview`."""

from typing import Annotated

from cyclopts import Parameter, validators

from tide_operator.cli.cluster.options import HERE, Input, Output, Where, checked_id, connect, json_text, reflex_name
from tide_operator.cli.cluster.output import compact, count, dump, one_line, progress, safe, warn
from tide_operator.errors import Failure, Misuse
from tide_operator.resources.base import API_VERSION, REFLEX, Json
from tide_operator.resources.request import MAX_PAGE


async def preview(
    name: str | None = None,
    /,
    *,
    filename: Annotated[str | None, Parameter(alias="-f", allow_leading_hyphen=True)] = None,
    fact: str | None = None,
    input: Input = None,
    limit: Annotated[int, Parameter(validator=validators.Number(gte=1, lte=MAX_PAGE))] = 20,
    output: Output = None,
    where: Where = HERE,
) -> int:
    """Show what a run would do: the real condition, selection and templates, with no effect and no write.

    A schedule uses its latest occurrence, and a fact trigger its latest fact. It exits 1 if the run or a unit that is
    shown would fail.

    Parameters
    ----------
    name
        The Reflex. With -f, it picks one of those in the file.
    filename
        A file with a Reflex that need not be applied, or `-` for standard input.
    fact
        The id of a stored fact to try it on.
    input
        JSON to try it on: the payload of a signal or a firing, or the row of a write. `@FILE` reads a file.
    limit
        How many units to show.
    """
    if name is None and filename is None:
        raise Misuse("pass the name of a Reflex, or -f FILE")
    if fact is not None and input is not None:
        raise Misuse("--fact and --input do not go together; pass one")
    name, spec, written = name and reflex_name(name), None, None
    if filename is not None:
        name, written, spec = _from_file(filename, name)
        if written and where.namespace not in (None, written):
            raise Misuse(f"{filename} puts {name} in namespace {written}, but -n says {where.namespace}")
    arguments = {
        "spec": spec,
        "fact": fact and checked_id(fact, "fact", "tide facts"),
        "payloadJson": None if input is None else json_text("--input", input),
        "limit": limit,
    }
    async with connect(where) as (client, namespace):
        with progress(f"previewing {name}"):
            found = await client.ask(written or namespace, "preview", arguments, name)
    warn(found)
    if not dump(found, output):
        _show(found, 1 << 20 if output == "wide" else 1000)
    return int(bool(found["error"]) or any(unit["error"] for unit in found["units"]))


def _from_file(filename: str, name: str | None) -> tuple[str, str | None, Json]:
    """The Reflex's name, the namespace that it names, if any, and its spec."""
    from tide_operator.review.manifests import read

    reading = read([filename])
    if reading.problems:
        raise Failure("\n".join(map(str, reading.problems)))
    reflexes = [m for m in reading.manifests if (m.body.get("apiVersion"), m.kind) == (API_VERSION, REFLEX.kind)]
    chosen = [manifest for manifest in reflexes if name in (None, manifest.name)]
    if len(chosen) > 1:
        raise Misuse(f"{filename} has several Reflexes; name one: {', '.join(m.name for m in chosen[:20])}")
    if not chosen:
        raise Failure(f"{filename} has no Reflex{f' named {name}' if name else ''} of {API_VERSION}")
    body = chosen[0].body
    if not isinstance(body.get("spec"), dict):
        raise Failure(f"{filename}: Reflex {chosen[0].name} has no spec")
    return reflex_name(chosen[0].name), body.get("metadata", {}).get("namespace"), body["spec"]


def _show(found: Json, width: int) -> None:
    name, units = found["reflex"], found["units"]
    at = f" for occurrence {found['occurrence']['key']}" if found["occurrence"] else ""
    if found["error"]:
        print(f"{name} would start no run{at}: {safe(found['error'])}")
    elif not found["matched"]:
        print(f"{name} would start no run: it turns this fact down.")
    else:
        part = f"; the first {len(units):,} follow" if len(units) < found["total"] else ""
        print(f"{name} would run {count(found['total'], 'task')}{at}{part}.")
    for unit in units:
        print(f"\nunit {one_line(unit['unit'])}" if unit["unit"] else "")
        # What an effect shows of itself is its input made plain, with Secrets left out.
        shown = unit["input"] if unit["shown"] is None else unit["shown"]
        fields = shown if isinstance(shown, dict) else {"input": shown}
        for key, value in {**fields, **({"error": unit["error"]} if unit["error"] else {})}.items():
            if value not in (None, {}, []):
                print(f"  {one_line(f'{key}: {value if isinstance(value, str) else compact(value)}', width)}")
