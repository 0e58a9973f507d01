import numpy as np
import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

CSV = """Processing [run.sqlite] with [reports/cuda_api_sum.py]...
Time (%),Total Time (ns),Num Calls,Avg (ns),Name
100.0,50000,3,16666.7,cudaLaunchKernel

Time (%),Total Time (ns),Instances,Avg (ns),Name
75.0,3000000,2,1500000.0,"void blur<(int)4, float>(const T2 *, int)"
25.0,1000000,1,1000000.0,nvjet_hsh_128x256

Processing [run.sqlite] with [reports/cuda_gpu_mem_time_sum.py]...
Time (%),Total Time (ns),Count,Avg (ns),Operation
100.0,400000,1,400000.0,[CUDA memcpy Host-to-Device]
"""
COLUMNS = """ ** NVTX Range Summary (nvtx_sum):

 Time (%)  Total Time (ns)  Instances   Avg (ns)     Style   Range
 --------  ---------------  ---------  -----------  -------  -----
    100.0        9,000,000          1  9,000,000.0  PushPop  step

 ** CUDA GPU Kernel Summary (cuda_gpu_kern_sum):

 Time (%)  Total Time (ns)  Instances   Avg (ns)                     Name
 --------  ---------------  ---------  -----------  --------------------------------------
     75.0        3,000,000          2  1,500,000.0  void blur<(int)4, float>(const T2 *, …
     25.0        1,000,000          1  1,000,000.0  nvjet_hsh_128x256

[7/8] Executing 'cuda_gpu_mem_time_sum' stats report

 Time (%)  Total Time (ns)  Count  Avg (ns)            Operation
 --------  ---------------  -----  ---------  ----------------------------
    100.0          400,000      1  400,000.0  [CUDA memcpy Host-to-Device]
"""
BY_SHAPE = """ Time (%)  Total Time (ms)  Instances     GridXYZ         BlockXYZ                Name
 --------  ---------------  ---------  --------------  --------------  ------------------------
     75.0           3.0000          2    64    2    1   128    1    1  void blur<4, float>(int)
     25.0           1.0000          1   132    1    1   384    1    1  nvjet_hsh_128x256
"""
WITH_COPIES = """Time (%),Total Time (us),Instances,Category,Operation
68.2,3000.0,2,CUDA_KERNEL,"void blur<4, float>(int)"
22.7,1000.0,1,CUDA_KERNEL,nvjet_hsh_128x256
9.1,400.0,1,MEMORY_OPER,[CUDA memcpy Host-to-Device]
"""
KERNELS = [("blur<4, float>", 2, 1.5), ("nvjet_hsh_128x256", 1, 1.0)]


@pytest.mark.parametrize(
    "text",
    [
        CSV,
        CSV.replace('"', ""),
        COLUMNS,
        COLUMNS.replace(" (ns)", "     "),
        BY_SHAPE,
        WITH_COPIES,
        CSV + BY_SHAPE,
    ],
)
def test_every_summary_gives_the_files_launches_and_times(read, text):
    assert [(each.kernel, each.launches, each.time_ms) for each in read(text)] == KERNELS


def test_a_summary_is_at_the_default_clocks_of_the_card_that_is_named(read):
    assert read(CSV)[0].core_mhz is None
    blur, _ = read(BY_SHAPE, measured_on="h100")
    assert (blur.core_mhz, blur.mem_mhz, blur.core_is_cap, blur.grid) == (1980, 2619, True, (64, 2, 1))
    assert blur.timeline.busy_ms.tolist() == [3, 1]


def test_kernels_whose_names_were_cut_alike_keep_their_launches(read):
    row = "50.0,2000,2,1000.0,void fill<float, 4, Long…\n"
    profiles = read("Time (%),Total Time (ns),Instances,Avg (ns),Name\n" + row + row)
    assert sum(profile.launches for profile in profiles) == 4


def test_a_real_summary(exports):
    profiles = read_profiles([exports / "public/nsys-kern-sum.csv"])
    assert sum(each.launches for each in profiles) == 387
    assert sum(each.launches * each.time_ms for each in profiles) == pytest.approx(3.425, abs=5e-4)


def test_output_with_no_kernel_says_why(read):
    with pytest.raises(DvfsError, match="does not contain CUDA kernel data"):
        read("SKIPPED: run.sqlite does not contain CUDA kernel data.\n")


TRACE = """\
Start (ns),Duration (ns),GrdX,GrdY,GrdZ,BlkX,BlkY,BlkZ,Reg/Trd,StcSMem (MB),DymSMem (MB),Device,Name
6000000,400000,,,,,,,,,,Tesla T4 (0),[CUDA memcpy Host-to-Device]
2000000,1400000,64,2,1,128,1,1,32,0.004,0.001,Tesla T4 (0),"void blur<(int)4, float>(const T2 *, int)"
3400000,1600000,64,2,1,128,1,1,32,0.004,0.001,Tesla T4 (0),"void blur<(int)4, float>(const T2 *, int)"
9000000,1000000,132,1,1,384,1,1,168,0.000,0.000,Tesla T4 (0),nvjet_hsh_128x256
"""


@pytest.mark.parametrize("text", [TRACE, TRACE.replace('"', ""), CSV + TRACE])
def test_the_gpu_trace_gives_shapes_the_card_and_the_gaps(read, text):
    blur, nvjet = profiles = read(text)
    assert [(each.kernel, each.launches, each.time_ms) for each in profiles] == KERNELS
    assert (blur.gpu, blur.core_is_cap, blur.grid, blur.shared_bytes) == ("t4", True, (64, 2, 1), 5000)
    assert nvjet.timeline.wall_ms(np.ones(2)) == pytest.approx(8)


def test_the_gpus_of_one_trace_are_kept_apart(read):
    blur, nvjet = read(TRACE.replace("(0),nvjet", "(1),nvjet"))
    assert (blur.timeline.device[-2:], nvjet.timeline.device[-2:]) == (":0", ":1")


def test_a_card_outside_the_catalogue_gets_a_similar_ones_clocks(read):
    blur, _ = read(TRACE.replace("Tesla T4", "NVIDIA A100-XY123"))
    assert (blur.gpu, blur.core_mhz) == ("NVIDIA A100-XY123", 1410)
