"""`python -m tide_operator.local.conda PREFIX SPEC... [--runs-at PATH]` installs conda-forge packages."""

import argparse
import asyncio
import os
import sys
from pathlib import Path

import rattler

from tide_operator.local.programs import cache_directory


async def install(prefix: Path, specs: list[str], runs_at: Path | None = None) -> None:
    """`runs_at` is where the prefix will be when its programs run, as inside an image."""
    downloads = cache_directory() / "downloads"
    records = await rattler.solve(
        ["conda-forge"],
        specs,
        gateway=rattler.Gateway(cache_dir=downloads / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    await rattler.install(
        records, prefix, cache_dir=downloads / "packages", show_progress=False, alternative_target_prefix=runs_at
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("prefix", type=Path)
    parser.add_argument("specs", nargs="+")
    parser.add_argument("--runs-at", type=Path)
    try:
        asyncio.run(install(**vars(parser.parse_args())))
    except Exception as error:  # rattler's errors share no base class
        sys.exit(str(error))
    os._exit(0)  # rattler's threads can crash an interpreter that is shutting down
