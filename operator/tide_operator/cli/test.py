"""`tide test`."""

from typing import Annotated, Literal

from tide_operator.cli.offline import OUTPUT, Handlers, Namespace, Paths, print_data, required
from tide_operator.errors import Failure
from tide_operator.review import annotations
from tide_operator.review.findings import printable
from tide_operator.review.manifests import SCENARIOS, Reading, files, load
from tide_operator.review.scenario.play import Outcome, play


async def test(
    *paths: Paths,
    output: Annotated[Literal["text", "json", "yaml", "github"], OUTPUT] = "text",
    namespace: Namespace = "default",
    handlers: Handlers = (),
) -> int:
    """Run scenario files on the real engine, in simulated time. In a folder, they are named *.test.yaml."""
    outcomes: list[Outcome] = []

    def report(outcome: Outcome) -> None:
        outcomes.append(outcome)
        if output in ("text", "github"):
            print(printable(f"{'FAIL' if outcome.failures else 'ok  '}  {outcome.file}: {outcome.name}"), flush=True)
            for failure in outcome.failures:
                print(annotations.github(failure) if output == "github" else f"      {failure}")

    for file, named in files(required(paths)):
        if named or file.endswith(SCENARIOS):
            reading = Reading()
            for document in reading.documents(file, load(file)):
                if document.value is not None:
                    report(await play(file, document, namespace, handlers))
            if reading.problems:
                report(Outcome(file, "cannot be read", reading.problems))
    if not outcomes:
        raise Failure("no scenarios found; in a folder, their files are named *.test.yaml")
    failed = sum(bool(outcome.failures) for outcome in outcomes)
    if output in ("json", "yaml"):
        listed = [{"file": o.file, "name": o.name, "failures": [str(f) for f in o.failures]} for o in outcomes]
        print_data(listed, output)
    else:
        print(f"{len(outcomes) - failed} passed, {failed} failed")
    return int(bool(failed))
