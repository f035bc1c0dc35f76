"""Usage: unpack_conda_package.py NAME 'VERSION BUILD' DIR. One package of conda-forge, without what it depends on."""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def unpack(name: str, version: str, folder: Path) -> None:
    system = rattler.VirtualPackage.detect()
    packages = await rattler.solve(["conda-forge"], [f"{name} =={version}"], virtual_packages=system)
    wanted = [package for package in packages if package.name.normalized == name]
    await rattler.install(wanted, target_prefix=folder, cache_dir=folder / "cache", show_progress=False)


if __name__ == "__main__":
    asyncio.run(unpack(sys.argv[1], sys.argv[2], Path(sys.argv[3])))
    os._exit(0)  # rattler's threads cannot be stopped, and now and then crash Python's own shutdown
