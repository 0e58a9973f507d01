"""Run the operator suite and the networks on the local GPU, and keep every raw reading in a folder.

    python benchmarks/traces/record.py FOLDER [--times-only]

Needs PyTorch, nvidia-ml-py and, for the counters, Nsight Compute. No setting of the GPU is changed.
The stages start together, since loading PyTorch is slow, and then measure in turn.
"""

import argparse
import subprocess
import sys
import threading
import time
from pathlib import Path

import pynvml

_ELAPSED = ".avg.pct_of_peak_sustained_elapsed"
# As many as one pass can read on an H100: a second pass would find L2 in another state.
METRICS = (
    "gpu__time_duration.sum,gpc__cycles_elapsed.avg.per_second,gpc__cycles_elapsed.max,sm__cycles_active.avg,"
    f"dram__bytes_read.sum,dram__bytes_write.sum,gpu__dram_throughput{_ELAPSED},smsp__inst_executed.sum,"
    f"sm__pipe_tensor_cycles_active{_ELAPSED},sm__pipe_fp64_cycles_active{_ELAPSED},"
    "lts__t_sectors_srcunit_tex_op_read.sum,lts__t_sectors_srcunit_tex_op_write.sum,"
    "sm__warps_active.avg.pct_of_peak_sustained_active,l1tex__data_pipe_lsu_wavefronts_mem_shared.sum,"
    "l1tex__data_pipe_lsu_wavefronts.sum"
)
NCU = (
    "ncu --clock-control none --cache-control none --profile-from-start off --nvtx --csv --page raw "
    f"--print-units base --metrics {METRICS}"
)
POLL_S = 0.025
LONGEST_WARM_UP_S = 70
STAGES = {"operators": 125, "networks": 130, "operator-counters": 45, "network-counters": 60}  # seconds


def log_sensors(path):
    pynvml.nvmlInit()
    card = pynvml.nvmlDeviceGetHandleByIndex(0)
    with path.open("w", buffering=1) as log:
        print("at_s,power_w,core_mhz,celsius", file=log)
        while True:
            [power] = pynvml.nvmlDeviceGetFieldValues(card, [pynvml.NVML_FI_DEV_POWER_INSTANT])
            core_mhz = pynvml.nvmlDeviceGetClockInfo(card, pynvml.NVML_CLOCK_SM)
            celsius = pynvml.nvmlDeviceGetTemperature(card, pynvml.NVML_TEMPERATURE_GPU)
            print(time.time(), power.value.uiVal / 1e3, core_mhz, celsius, sep=",", file=log)
            time.sleep(POLL_S)


def start(stage, folder, times_only):
    command = [sys.executable, Path(__file__).with_name("stages.py"), stage, folder, str(STAGES[stage])]
    profiler = [*NCU.split(), "--log-file", folder / f"{stage}.csv"] if stage.endswith("counters") else []
    return subprocess.Popen([*profiler, *command, *["--times-only"] * times_only])


def wait_for(mark, process, deadline_s):
    while not mark.exists() and process.poll() is None and time.time() < deadline_s:
        time.sleep(0.05)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--times-only", action="store_true", help="no counters, and little power")
    parser.add_argument("--stage", action="append", choices=STAGES)
    options = parser.parse_args()
    folder, began_s = options.folder, time.time()
    folder.mkdir(parents=True, exist_ok=True)
    threading.Thread(target=log_sensors, args=[folder / "sensors.csv"], daemon=True).start()
    stages = options.stage or list(STAGES)[: 2 if options.times_only else None]
    processes = {stage: start(stage, folder, options.times_only) for stage in stages}
    for stage, process in processes.items():
        wait_for(folder / f"{stage}.ready", process, began_s + LONGEST_WARM_UP_S)
    for stage, process in processes.items():
        print(f"{time.time() - began_s:.0f} s: {stage}", flush=True)
        (folder / f"{stage}.go").touch()
        wait_for(folder / f"{stage}.done", process, time.time() + STAGES[stage] + 15)
    for process in processes.values():
        process.wait()


if __name__ == "__main__":
    main()
