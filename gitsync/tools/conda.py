"""A script that installs one conda-forge package: conda.py PACKAGE VERSION PREFIX.

It draws its progress on stderr, and on failure prints the cause on stdout.
"""

import asyncio
import os
import shutil
import sys
from pathlib import Path

import rattler

_UNUSED = {"kubernetes-node"}  # the kubelet: large, and never run here


async def install(package: str, version: str, prefix: Path) -> None:
    downloads = prefix / ".downloads"
    records = await rattler.solve(
        ["conda-forge"],
        [f"{package}=={version}"],
        gateway=rattler.Gateway(cache_dir=prefix.parent / ".index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    wanted = [record for record in records if record.name.normalized not in _UNUSED]
    await rattler.install(wanted, prefix, cache_dir=downloads, execute_link_scripts=False, show_progress=True)
    shutil.rmtree(downloads)


def main(package: str, version: str, prefix: str) -> int:
    try:
        asyncio.run(install(package, version, Path(prefix)))
    except Exception as error:  # rattler's errors share no base class
        print(" ".join(str(error).split()), flush=True)
        return 1
    return 0


if __name__ == "__main__":
    # rattler's native threads can crash an interpreter that is shutting down.
    os._exit(main(*sys.argv[1:]))
