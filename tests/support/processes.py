from contextlib import suppress
from pathlib import Path


def running_in(directory):
    """The names of the live processes whose working directory is below `directory`."""
    names = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(directory):
                names.append((process / "comm").read_text().strip())
    return names
