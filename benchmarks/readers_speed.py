"""Time and peak memory of reading many launches in each format, beside pandas parsing the same file.

    python benchmarks/readers_speed.py [LAUNCHES] [FORMAT...]

The target for `sweep` at 100,000 kernels is 2 s. pandas.read_csv only splits the text into cells: it neither
reads the numbers' locale nor builds a profile.
"""

import random
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from dvfsmodel.readers.ncu_metrics import METRICS

KERNELS = 200
SECTIONS = {
    "GPU Speed Of Light Throughput": [
        ("DRAM Frequency", "Ghz", 2.62),
        ("SM Frequency", "Ghz", 1.98),
        ("Elapsed Cycles", "cycle", 575_641),
        ("Memory Throughput", "%", 82.19),
        ("DRAM Throughput", "%", 82.19),
        ("Duration", "us", 288.61),
        ("L1/TEX Cache Throughput", "%", 14.89),
        ("L2 Cache Throughput", "%", 79.18),
        ("SM Active Cycles", "cycle", 569_440.03),
        ("Compute (SM) Throughput", "%", 33.14),
    ],
    "Launch Statistics": [
        ("Block Size", "", 256),
        ("Grid Size", "", 262_144),
        ("Registers Per Thread", "register/thread", 16),
        ("Dynamic Shared Memory Per Block", "byte/block", 0),
        ("Static Shared Memory Per Block", "byte/block", 0),
        ("# SMs", "SM", 132),
        *[(f"Launch Setting {number}", "", 1024) for number in range(11)],
    ],
    "Occupancy": [
        ("Theoretical Occupancy", "%", 100),
        ("Achieved Occupancy", "%", 76.4),
        *[(f"Block Limit {number}", "block", 32) for number in range(21)],
    ],
}
CHOSEN = [
    ("gpu__time_duration.sum", "ns", 288_736),
    ("sm__cycles_elapsed.avg.per_second", "hz", 1_980_050_619.8),
    ("dram__cycles_elapsed.avg.per_second", "hz", 2_618_619_084.56),
    ("dram__bytes_read.sum", "byte", 536_881_664),
    ("dram__bytes_write.sum", "byte", 258_193_920),
    *[
        (name, "", 41_943_040)
        for name in METRICS
        if "thread_inst_executed_op" in name or "executed.sum" in name
    ],
]
NCU_HEADER = "ID,Process ID,Process Name,Host Name,Kernel Name,Context,Stream,Block Size,Grid Size,Device,CC"
MEASURE = """
import resource, sys
{}
usage = resource.getrusage(resource.RUSAGE_SELF)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6)
"""
OURS = "from dvfsmodel.readers.read import read_profiles; read_profiles([sys.argv[1]])"
PANDAS = "import pandas; pandas.read_csv(sys.argv[1], low_memory=False)"
noise = random.Random(0)


def quoted(*cells: object) -> str:
    return '"' + '","'.join(map(str, cells)) + '"\n'


def printed(value: float, unit: str) -> str:
    """Counts and settings repeat from launch to launch; whatever is measured varies."""
    if unit in ("", "SM", "block") or "/" in unit:
        return f"{value:,}"
    varied = value * noise.uniform(0.998, 1.002)
    return f"{varied:,.2f}" if isinstance(value, float) else f"{varied:,.0f}"


def name(launch: int) -> str:
    return f"void kernel_{launch % KERNELS}<float, 4>(float *, const float *, int)"


def launch_cells(launch: int) -> list[object]:
    return [launch, 1497, "app", "127.0.0.1", name(launch), 1, 7, "(256, 1, 1)", "(262144, 1, 1)", 0, "9.0"]


def long_form(launches: int, sections: dict[str, list[tuple[str, str, float]]]) -> Iterator[str]:
    yield quoted(*NCU_HEADER.split(","), "Section Name", "Metric Name", "Metric Unit", "Metric Value")
    for launch in range(launches):
        start = quoted(*launch_cells(launch))[:-1] + ","
        for section, metrics in sections.items():
            yield from (
                start + quoted(section, metric, unit, printed(value, unit)) for metric, unit, value in metrics
            )


def ncu_raw(launches: int) -> Iterator[str]:
    yield quoted(*NCU_HEADER.split(","), *(metric for metric, _, _ in CHOSEN))
    yield quoted(*[""] * len(launch_cells(0)), *(unit for _, unit, _ in CHOSEN))
    for launch in range(launches):
        yield quoted(*launch_cells(launch), *(printed(value, unit) for _, unit, value in CHOSEN))


def ncu_text(launches: int) -> Iterator[str]:
    rule = f"    {'-' * 32} {'-' * 15} {'-' * 15}\n"
    heading = f"    {'Metric Name':32} {'Metric Unit':>15} {'Metric Value':>15}\n"
    for launch in range(launches):
        yield f"  {name(launch)} (262144, 1, 1)x(256, 1, 1), Context 1, Stream 7, Device 0, CC 9.0\n"
        for section, metrics in SECTIONS.items():
            yield f"    Section: {section}\n{rule}{heading}{rule}"
            yield from (
                f"    {metric:32} {unit:>15} {printed(value, unit):>15}\n" for metric, unit, value in metrics
            )
            yield rule + "\n"


def nvprof_trace(launches: int) -> Iterator[str]:
    yield "Start,Duration,Grid X,Grid Y,Grid Z,Block X,Block Y,Block Z,Registers Per Thread,Device,Name\n"
    yield "ms,us,,,,,,,,,\n"
    for launch in range(launches):
        yield f'{launch / 3:.6f},{printed(288.7, "us")},4096,1,1,256,1,1,16,Tesla P100 (0),"{name(launch)}"\n'


def table(launches: int) -> Iterator[str]:
    """Every row is another kernel, so nothing merges."""
    yield "kernel,core_mhz,mem_mhz,time_ms,power_w,dram_bytes,warp_instructions\n"
    for launch in range(launches):
        time_ms, power_w = noise.uniform(1, 2), noise.uniform(90, 200)
        yield f"kernel_{launch},1380,877,{time_ms:.5f},{power_w:.1f},{launch},41943040\n"


def sweep(kernels: int) -> Iterator[str]:
    yield "kernel,gpu,core_mhz,mem_mhz,time_ms,power_w\n"
    for kernel in range(kernels):
        time_ms = noise.uniform(0.1, 5)
        for core_mhz in (1380, 1200, 1005, 900, 802):
            power_w = 60 + core_mhz * noise.uniform(0.098, 0.102)
            slower_ms = time_ms * (0.5 + 690 / core_mhz)
            yield f"kernel_{kernel},v100,{core_mhz},877,{slower_ms:.5f},{power_w:.2f}\n"


def row_per_launch(launches: int) -> Iterator[str]:
    yield "kernel,gpu,core_mhz,mem_mhz,time_ms\n"
    yield from (f"kernel_{n % KERNELS},v100,1380,877,{noise.uniform(1, 1.1):.5f}\n" for n in range(launches))


def ncu_full(launches: int) -> Iterator[str]:
    """`--set full` has about 1,000 columns. It is slow to collect, so it has a tenth of the launches."""
    others = [f"unit{number}__other_metric.sum" for number in range(1000)]
    yield quoted(*NCU_HEADER.split(","), *(metric for metric, _, _ in CHOSEN), *others)
    yield quoted(*[""] * len(launch_cells(0)), *(unit for _, unit, _ in CHOSEN), *["inst"] * len(others))
    unread = [f"{noise.randrange(10 ** noise.randrange(7)):,}" for _ in others]
    for launch in range(launches // 10):
        yield quoted(*launch_cells(launch), *(printed(value, unit) for _, unit, value in CHOSEN), *unread)


def nsys_trace(launches: int) -> Iterator[str]:
    yield "Start (ns),Duration (ns),CorrId,GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,Device,Ctx,Strm,Name\n"
    for launch in range(launches):
        times = f"{launch * 300_000},{noise.randrange(288_000, 289_000)}"
        yield f'{times},{launch},4096,1,1,256,1,1,16,Tesla T4 (0),1,7,"{name(launch)}"\n'


def smi_log(samples: int) -> Iterator[str]:
    yield "timestamp, index, name, utilization.gpu [%], clocks.current.sm [MHz], power.draw [W]\n"
    for sample in range(samples):
        minutes, seconds = divmod(sample // 8, 60)
        stamp = f"2026/03/01 {minutes // 60 % 24:02}:{minutes % 60:02}:{seconds:02}.00{sample % 8}"
        yield f"{stamp}, {sample % 8}, NVIDIA H200, 95 %, 1980 MHz, {noise.uniform(500, 690):.2f} W\n"


def exporter(samples: int) -> Iterator[str]:
    metrics = {"DEV_SM_CLOCK": 1410, "DEV_MEM_CLOCK": 1593, "DEV_POWER_USAGE": 290, "PROF_SM_ACTIVE": 0.9}
    for sample in range(samples):
        labels = f'gpu="{sample % 8}",modelName="NVIDIA A100-SXM4-80GB",Hostname="node"'
        yield from (f"DCGM_FI_{metric}{{{labels}}} {value}\n" for metric, value in metrics.items())


FORMATS = {
    "table": table,
    "sweep": sweep,
    "row-per-launch": row_per_launch,
    "smi-log": smi_log,
    "dcgm-exporter": exporter,
    "nsys-trace": nsys_trace,
    "ncu-full": ncu_full,
    "nvprof-trace": nvprof_trace,
    "ncu-raw": ncu_raw,
    "ncu-details": lambda launches: long_form(launches, {"Command line profiler metrics": CHOSEN}),
    "ncu-default-sections": lambda launches: long_form(launches, SECTIONS),
    "ncu-text": ncu_text,
}


def cost(code: str, path: Path) -> str:
    run = subprocess.run(
        [sys.executable, "-c", MEASURE.format(code), path], stdout=subprocess.PIPE, check=True
    )
    seconds, gigabytes = map(float, run.stdout.split())
    return f"{seconds:5.1f} s {gigabytes:5.2f} GB"


def main() -> None:
    launches = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
    print(f"{launches:,} launches; processor time and peak memory of the whole process")
    print(f"{'format':22}{'file':>8}  {'dvfsmodel':>16}  {'pandas.read_csv':>16}")
    for form in sys.argv[2:] or FORMATS:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, form)
            with path.open("w", encoding="utf-8") as stream:
                stream.writelines(FORMATS[form](launches))
            baseline = "-" if form in ("ncu-text", "dcgm-exporter") else cost(PANDAS, path)
            print(
                f"{form:22}{path.stat().st_size / 1e6:5.0f} MB  {cost(OURS, path)}  {baseline:>16}",
                flush=True,
            )


if __name__ == "__main__":
    main()
