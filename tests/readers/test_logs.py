import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

HEADER = (
    "timestamp, index, name, utilization.gpu [%], utilization.memory [%], clocks.current.sm [MHz], "
    "clocks.current.memory [MHz], power.draw [W], power.limit [W]\n"
)
IDLE, BUSY = (0, 0, 345, 75), (95, 40, 1500, 690)
RUN = [IDLE, (2, 0, 1980, 120), *[(95, 40, 1560, lagging) for lagging in (260, 440, 560)], *[BUSY] * 9, IDLE]
SUMMARY = (
    "Time (%),Total Time (ns),Instances,Avg (ns),Name\n75,3000000,3,1000000,gemm\n25,1000000,2,500000,add\n"
)


def smi_log(*gpus):
    """Each GPU is a list of (utilisation, memory utilisation, clock, power), four a second."""
    return HEADER + "".join(
        f"2026/03/01 10:00:{step / 4 + index / 500:06.3f}, {index}, NVIDIA H100 80GB HBM3, {busy} %, "
        f"{memory} %, {core_mhz} MHz, 2619 MHz, {power_w:.2f} W, 700.00 W\n"
        for step, samples in enumerate(zip(*gpus, strict=True))
        for index, (busy, memory, core_mhz, power_w) in enumerate(samples)
    )


def without(text, column):
    lines = [line.split(", ") for line in text.splitlines()]
    return "".join(", ".join(cells[:column] + cells[column + 1 :]) + "\n" for cells in lines)


LOG = smi_log(RUN)
NO_UNITS = HEADER + LOG.removeprefix(HEADER).replace(" %", "").replace(" MHz", "").replace(" W", "")


def test_idle_stretches_and_lagging_readings_are_left_out(read):
    [job] = read({"train.csv": LOG})
    assert (job.kernel, job.gpu, job.core_mhz, job.mem_mhz) == ("train", "h100", 1500, 2619)
    assert (job.power_w, job.power_limit_w, job.core_is_cap) == (690, 700, False)
    assert (job.time_ms, job.sm_activity, job.dram_utilisation) == pytest.approx((3000, 0.95, 0.34))


def test_a_real_log_settles_at_the_power_limit(exports):
    [job] = read_profiles([exports / "h100-traces/smi-log-mlp.csv"])
    assert (job.power_w, job.core_mhz, job.time_ms) == pytest.approx((692, 1510, 6000), rel=0.005)


@pytest.mark.parametrize(
    "text",
    [
        NO_UNITS,
        NO_UNITS.replace(" [%]", "").replace("clocks.current.sm [MHz]", "clocks.sm").replace(", ", ","),
        LOG.replace("\n", "\r\n"),
        LOG.replace(".00 W", ",00 W").replace(", ", ";"),
        LOG + HEADER + "Unable to determine the device handle for GPU 1: Unknown Error\n",
        LOG.replace("75.00 W", "[N/A]").replace("345 MHz", "[Not Supported]"),
        LOG
        + "2026/03/01 10:00:04.000, 0, NVIDIA H100 80GB HBM3, 95 %, 40 %, 1500 MHz, 2619 MHz, 690.00 W, 7",
        without(LOG, 1),
    ],
)
def test_a_log_as_really_saved_reads_like_the_clean_one(read, text):
    assert read(text) == read(LOG)


@pytest.mark.parametrize("column", [0, 3])
def test_the_power_needs_neither_timestamps_nor_utilisation(read, column):
    [job] = read(without(without(LOG, 4), column))
    assert (job.power_w, job.core_mhz, len(job.notes)) == (690, 1500, 2)


@pytest.mark.parametrize("is_indexed", [True, False])
def test_each_busy_gpu_is_a_workload(read, is_indexed):
    text = smi_log([IDLE] * len(RUN), RUN, [(50, 80, 1980, 400)] * len(RUN))
    jobs = read({"node.csv": text if is_indexed else without(text, 1)})
    assert [(job.kernel, job.power_w) for job in jobs] == [("node/GPU 1", 690), ("node/GPU 2", 400)]


def test_only_logs_of_a_whole_job_refine_one_curve(read):
    slow = [IDLE, *[(95, 30, 1200, 450)] * 15, IDLE]
    [job] = read({"job-1500.csv": LOG, "job-1200.csv": smi_log(slow)})
    assert [row.time_ms for row in job.rows] == pytest.approx([3000, 3750])
    assert len(read({"job-1500.csv": smi_log([BUSY] * 9), "job-1200.csv": smi_log(slow[1:10])})) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (smi_log([IDLE] * 5), "no sample in which a GPU was busy"),
        ("name, power.draw [W]\n" + "Tesla V100-PCIE-16GB, 24.10 W\n" * 5, "idle"),
        (LOG.removeprefix(HEADER), "line 1 is a sample of nvidia-smi with no header"),
        (NO_UNITS.replace("690.00", "690000"), "milliwatts"),
    ],
)
def test_a_log_that_cannot_be_used_says_why(read, text, message):
    with pytest.raises(DvfsError, match=message):
        read(text)


def test_a_log_beside_a_run_gives_it_card_clocks_and_power(read):
    gemm, add = read(SUMMARY, smi_log([IDLE] * len(RUN), RUN))
    assert (gemm.gpu, gemm.core_mhz, gemm.core_is_cap, gemm.power_w) == ("h100", 1500, False, None)
    assert gemm.timeline is add.timeline
    assert gemm.timeline.power_w == 690


def test_nvidia_smi_dmon(read):
    header = "#Time  gpu  pwr  gtemp  sm  mem  mclk  pclk\n#HH:MM:SS  Idx  W  C  %  %  MHz  MHz\n"
    samples = [
        f" 10:00:{2 * step:02}     0   {'250  -  90  50' if step else '60  -  0  0'}  1593  1410\n"
        for step in range(6)
    ]
    [job] = read(header + "".join(samples))
    assert (job.gpu, job.core_mhz, job.power_w, job.time_ms) == ("a100", 1410, 250, 10_000)


def scrape(gpu=0, labels="", **metrics):
    return "".join(
        f"# TYPE DCGM_FI_{name} gauge\n"
        f'DCGM_FI_{name}{{gpu="{gpu}",modelName="NVIDIA A100-SXM4-80GB"{labels}}} {value}\n'
        for name, value in metrics.items()
    )


CARD = {"DEV_SM_CLOCK": 1410, "DEV_MEM_CLOCK": 1593, "DEV_POWER_USAGE": 290}


def test_one_scrape_is_a_second_of_each_busy_gpus_job(read):
    idle = scrape(1, **CARD, PROF_SM_ACTIVE=0)
    [job] = read(
        scrape(**CARD, PROF_SM_ACTIVE=0.9, PROF_DRAM_ACTIVE=0.69, PROF_PIPE_TENSOR_ACTIVE=0.2) + idle
    )
    assert (job.gpu, job.core_mhz, job.mem_mhz, job.power_w, job.time_ms) == ("a100", 1410, 1593, 290, 1000)
    assert (job.sm_activity, job.dram_utilisation, job.tensor_utilisation) == (0.9, 0.69, 0.2)


def test_scrapes_one_after_another_are_a_log(read):
    text = "".join(
        scrape(
            **CARD,
            DEV_GPU_UTIL=busy,
            DEV_TOTAL_ENERGY_CONSUMPTION=step * 290 * 5000,
            DEV_MEM_COPY_UTIL=2**31 - 14,
        )
        for step, busy in enumerate([0, 80, 90, 0])
    )
    [job] = read(text)
    assert (job.time_ms, job.sm_activity, job.dram_utilisation) == (10_000, pytest.approx(0.85), None)


def test_mig_slices_are_one_card_with_one_power(read):
    slices = [(',GPU_I_PROFILE="3g.40gb",GPU_I_ID="1"', 0.7), (',GPU_I_PROFILE="4g.40gb",GPU_I_ID="2"', 0.35)]
    [card] = read("".join(scrape(0, labels, **CARD, PROF_SM_ACTIVE=active) for labels, active in slices))
    assert (card.power_w, card.sm_activity) == (290, pytest.approx(0.5))
