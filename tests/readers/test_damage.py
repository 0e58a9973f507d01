"""However a file is damaged, it gives sound profiles or a message."""

import random
import re

import pytest

from dvfsmodel.errors import DvfsError

TEXTS = [
    "kernel,gpu,core_mhz,mem_mhz,time_ms,power_limit_w,n\n"
    "k,v100,1380,877,1.5,250,8\nk,v100,945,877,2,250,8\n",
    "Time (%),Total Time (ns),Instances,Avg (ns),Name\n75,3000,3,1000,gemm\n25,1000,2,500,add\n",
    "Start (ns),Duration (ns),GrdX,GrdY,GrdZ,Device,Name\n"
    "10,40,,,,T4 (0),[CUDA memset]\n60,20,4,1,1,T4 (0),k\n",
    "Time(%)  Time  Calls  Avg  Min  Max  Name\n60.00%  600.00us  2  300.00us  290.00us  310.00us  k(int)\n",
    "timestamp, utilization.gpu [%], clocks.sm, power.draw\n"
    "10:00:01, 90 %, 1980, 400\n10:00:02, 0 %, 345, 70\n",
    "#Entity  SMACT  POWER  TOTEC  SMCLK\nGPU 0  0.9  300.0  20000  1410\nGPU 0  0.8  280.0  40000  1410\n",
    'DCGM_FI_DEV_SM_CLOCK{gpu="0"} 1410\nDCGM_FI_DEV_POWER_USAGE{gpu="0"} 290\n'
    'DCGM_FI_DEV_GPU_UTIL{gpu="0"} 90\n',
]


def damaged(text, chance):
    word = chance.choice(list(re.finditer(r"[\w.]+", text)))
    other = chance.choice(["", "0", "-1", "N/A", "x", "1e400", "1,5"])
    return chance.choice([text[: word.end()], text[: word.start()] + other + text[word.end() :], text + text])


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_damaged_file_gives_sound_profiles_or_a_message(read):
    chance, times_ms = random.Random(0), []
    for _ in range(400):
        texts = [damaged(text, chance) for text in chance.sample(TEXTS, chance.choice([1, 2]))]
        try:
            times_ms += [profile.time_ms for profile in read(*texts, measured_on="h100")]
        except DvfsError:
            continue
    assert len(times_ms) > 100
    assert all(0 < time_ms < 1e9 for time_ms in times_ms)
