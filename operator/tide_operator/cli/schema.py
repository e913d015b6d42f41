"""`tide schema`."""

from tide_operator.cli.offline import print_data
from tide_operator.review.schema import manifest_schema, scenario_schema


def schema(*, scenario: bool = False) -> None:
    """Print the JSON Schema of Reflex, Intake and ReflexRequest, for editors.

    Parameters
    ----------
    scenario
        Print that of scenario files instead.
    """
    print_data(scenario_schema() if scenario else manifest_schema())
