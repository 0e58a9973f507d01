import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

SUMMARY = """==12== NVPROF is profiling process 12, command: ./app
==12== Profiling result:
"Type","Time(%)","Time","Calls","Avg","Min","Max","Name"
,%,ms,,us,us,us,
"GPU activities",60.0,0.600000,2,300.000000,290.0,310.0,"void k<float>(float*)"
"GPU activities",40.0,0.400000,1,400.000000,400.0,400.0,"[CUDA memcpy HtoD]"
"API calls",99.0,90.000000,3,30000.0,1.0,9.0,"cudaMalloc"

==12== Unified Memory profiling result:
"Device","Count","Avg Size","Min Size","Max Size","Total Size","Total Time","Name"
"Tesla P100-PCIE-16GB (0)",3,1.0,1.0,1.0,3.0,1.0,"Host To Device"
"""
TRACE = """==13== Profiling result:
"Start","Duration","Grid X","Grid Y","Grid Z","Block X","Block Y","Block Z","Registers Per Thread",\
"Static SMem","Dynamic SMem","Size","Device","Context","Stream","Name"
ms,us,,,,,,,,KB,B,MB,,,,
1.0,400.000000,,,,,,,,,,4.0,"Tesla P100-PCIE-16GB (0)","1","7","[CUDA memcpy HtoD]"
2.0,290.000000,64,2,1,128,1,1,20,1.500000,64,,"Tesla P100-PCIE-16GB (0)","1","7","void k<float>(float*) [110]"
3.0,310.000000,64,2,1,128,1,1,20,1.500000,64,,"Tesla P100-PCIE-16GB (0)","1","7","void k<float>(float*) [117]"
"""
METRICS = """==14== Event result:
"Device","Kernel","Invocations","Event Name","Min","Max","Avg","Total"
"Tesla P100-PCIE-16GB (0)","void k<float>(float*)",2,"inst_executed",9000,9000,9000,18000

==14== Metric result:
"Device","Kernel","Invocations","Metric Name","Metric Description","Min","Max","Avg"
""" + "".join(
    f'"Tesla P100-PCIE-16GB (0)","void k<float>(float*)",2,"{name}","Words",{value},{value},{value}\n'
    for name, value in [
        ("gld_transactions", 4096),
        ("warp_execution_efficiency", "50.000000%"),
        ("inst_integer", 16000),
        ("dram_utilization", '"Low (1)"'),
        ("gld_throughput", "1.5GB/s"),
    ]
)
EACH_LAUNCH = """"Device","Context","Stream","Kernel","Correlation_ID","gld_transactions","sm_efficiency"
,,,,,,%
"Tesla V100-PCIE-16GB (0)","1","7","k(int)",43,4096,90.5
"Tesla V100-PCIE-16GB (0)","1","7","k(int)",44,4096,91.5
"""


@pytest.mark.parametrize("text", [SUMMARY, TRACE])
def test_times_leave_out_copies_and_api_calls(read, text):
    [profile] = read(text)
    assert (profile.kernel, profile.launches, profile.time_ms) == ("k<float>", 2, pytest.approx(0.3))


def test_summary_trace_and_metrics_join_into_one_profile(read):
    [profile] = read(SUMMARY, TRACE, METRICS)
    assert (profile.gpu, profile.launches, profile.time_ms) == ("p100", 2, pytest.approx(0.3))
    assert (profile.grid, profile.block, profile.shared_bytes) == ((64, 2, 1), (128, 1, 1), 1600)
    assert (profile.warp_instructions, profile.integer_instructions) == (9000, 1000)
    assert profile.global_load_sectors == 2048  # Pascal counts each twice


def test_a_summary_of_different_launches_is_not_counted_again(read, caplog):
    profiles = read(SUMMARY, TRACE.replace("310.000000,64", "310.000000,32"), METRICS)
    assert [(p.grid[0], p.launches, p.warp_instructions) for p in profiles] == [(64, 1, None), (32, 1, None)]
    assert "average counts are left out" in caplog.text


def test_one_slow_launch_does_not_cost_the_others_their_counts(read):
    usual = TRACE.splitlines(keepends=True)[-1]
    trace = TRACE + usual * 7 + usual.replace("310.0", "900.0")
    profiles = read(trace, METRICS.replace('",2,"', '",10,"'))
    assert [(p.launches, p.warp_instructions) for p in profiles] == [(9, 9000), (1, None)]


def test_a_row_of_sums_is_no_kernel(read):
    assert read(METRICS + "Total,,10,,,1,1,1\n") == read(METRICS)


def test_metrics_for_each_launch(read):
    [profile] = read(EACH_LAUNCH)
    assert (profile.launches, profile.global_load_sectors, profile.time_ms) == (2, 4096, None)
    assert profile.sm_activity == pytest.approx(0.91)


def test_a_v100s_is_not_passed_off_as_a_v100(exports):
    [profile] = read_profiles(sorted((exports / "public").glob("nvprof-*")))
    assert (profile.kernel, profile.gpu, profile.launches) == ("transposeNaive", "v100s", 101)
    assert (profile.time_ms, profile.global_load_sectors) == (pytest.approx(0.026445, rel=1e-5), 131072)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "==12== Profiling result:\n  Type  Time(%)  Time  Calls  Avg  Min  Max  Name\n",
            "no measurement of a kernel",
        ),
        (SUMMARY.replace(",%,ms,,us,us,us,\n", ""), "no stated unit"),
        (SUMMARY.replace("void k<float>(float*)", "[CUDA memset]"), "no measurement of a kernel"),
    ],
)
def test_a_log_that_cannot_be_used_says_why(read, text, message):
    with pytest.raises(DvfsError, match=message):
        read(text)


PLAIN_SUMMARY = """==12== Profiling result:
            Type  Time(%)      Time     Calls       Avg       Min       Max  Name
 GPU activities:   60.00%  600.00us         2  300.00us  290.00us  310.00us  void k<float>(float*)
                   40.00%  400.00us         1  400.00us  400.00us  400.00us  [CUDA memcpy HtoD]
      API calls:   99.00%  90.000ms         3  30.000ms  1.0000us  9.0000us  cudaMalloc
                    1.00%  1.00000s         1  1.00000s  1.00000s  1.00000s  cuDeviceGet
"""
PLAIN_TRACE = """==13== Profiling result:
   Start  Duration   Grid Size  Block Size  Regs*    SSMem*  DSMem*      Size           Device  Stream  Name
1.0000ms  400.00us           -           -      -         -       -  4.0000MB  GeForce GTX 108       7  [CUDA memcpy HtoD]
2.0000ms  290.00us    (64 2 1)   (128 1 1)     20  1.5000KB     64B         -  GeForce GTX 108       7  void k<float>(float*) [110]
3.0000ms  0.3100ms    (64 2 1)   (128 1 1)     20  1.5000KB     64B         -  GeForce GTX 108       7  void k<float>(float*) [117]

Regs: Number of registers used per CUDA thread. This number includes registers used internally.
"""  # noqa: E501
PLAIN_METRICS = """==14== Metric result:
Invocations                Metric Name          Metric Description         Min         Max         Avg
Device "Tesla P100-PCIE-16GB (0)"
    Kernel: void k<float>(float*)
          2           gld_transactions    Global Load Transactions        4096        4096        4096
          2           dram_utilization   Device Memory Utilization     Low (1)     Low (1)     Low (1)
          2              sm_efficiency     Multiprocessor Activity      90.00%      92.00%      91.00%
"""


@pytest.mark.parametrize("text", [PLAIN_SUMMARY, PLAIN_TRACE, SUMMARY.replace('"', "")])
def test_plain_text_gives_the_same_times(read, text):
    [profile] = read(text)
    assert (profile.kernel, profile.launches, profile.time_ms) == ("k<float>", 2, pytest.approx(0.3))
    assert profile.gpu is None  # a name that was cut short is no card


def test_plain_times_and_metrics_join_at_the_default_clocks(read, caplog):
    caplog.set_level("INFO")
    [profile] = read(PLAIN_TRACE, PLAIN_METRICS)
    assert (profile.grid, profile.shared_bytes, profile.global_load_sectors) == ((64, 2, 1), 1600, 2048)
    assert (profile.gpu, profile.core_mhz, profile.core_is_cap) == ("p100", 1328, True)
    assert "states no clocks" in caplog.text


def test_a_summary_whose_names_were_never_quoted(read):
    [profile] = read(SUMMARY.replace("<float>(float*)", "<float, 4>(float*, int)").replace('"', ""))
    assert (profile.kernel, profile.launches) == ("k<float, 4>", 2)
