"""conda_install.py PREFIX SPEC...: installs conda-forge packages without micromamba."""

import asyncio
import sys

import rattler


async def main(prefix: str, *specs: str) -> None:
    # As micromamba does by itself. The tests of the Python package need it.
    if any(spec.startswith("python=") for spec in specs):
        specs = (*specs, "pip")
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, target_prefix=prefix, show_progress=False)


asyncio.run(main(*sys.argv[1:]))
