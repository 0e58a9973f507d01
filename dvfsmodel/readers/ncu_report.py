"""Nsight Compute's binary report, which only Nsight Compute can open."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.files import File
from dvfsmodel.readers.ncu import launches_in
from dvfsmodel.readers.rows import Row

INSTALL_REMEDY = (
    "Install Nsight Compute (it is part of the CUDA toolkit, and on conda-forge) and put ncu on PATH."
)


def find_ncu() -> str | None:
    toolkit = Path(os.environ.get("CUDA_HOME") or "/usr/local/cuda")
    return shutil.which("ncu") or shutil.which("ncu", path=toolkit / "bin")


def is_ncu_report(file: File) -> bool:
    return file.head.startswith(b"NVR\0")


def read_ncu_report(file: File) -> list[Row]:
    ncu = find_ncu()
    if ncu is None:
        raise DvfsError(
            f"{file.name} is an Nsight Compute report, and there is no ncu to open it with. {INSTALL_REMEDY} "
            "Or export it where there is one: ncu --import FILE --csv --page raw."
        )
    command = [ncu, "--import", str(file.path.resolve()), "--csv", "--page", "raw", "--print-units", "base"]
    with tempfile.TemporaryFile("w+", encoding="utf-8", errors="replace") as text:
        subprocess.run(command, stdout=text, stderr=subprocess.STDOUT, env=os.environ | {"LC_ALL": "C"})
        text.seek(0)
        return launches_in(file.name, text)
