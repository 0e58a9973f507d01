"""The process that puts a GPU's settings back when the collector dies without doing so."""

import signal
import sys
from pathlib import Path

from dvfsmodel.device.changes import parse_changes, record
from dvfsmodel.device.control import undo
from dvfsmodel.device.nvml import NvmlDevice
from dvfsmodel.errors import DvfsError


def watch_over(gpu_uuid: str, record_path: Path) -> None:
    # A batch system signals every process of a job at once, and this one must outlive the collector.
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
    # While it is open, a GPU without persistence mode also keeps its settings between two workers.
    nvml = NvmlDevice(gpu_uuid)
    print("ready", flush=True)
    announcements = sys.stdin.readlines()  # until the collector ends, however it does
    if announcements:
        undo(nvml, parse_changes(announcements[-1]))
        record(record_path, {})


if __name__ == "__main__":
    try:
        watch_over(sys.argv[1], Path(sys.argv[2]))
    except DvfsError as failure:
        sys.exit(f"error: {failure}")
