"""The launches that a file's own main makes."""

import logging
from pathlib import Path

import numpy as np
import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.compiler.program import recording
from dvfsmodel.compiler.requests import launch_request
from dvfsmodel.emulator.source import profile_source
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.names import bare_name

MODES = Path(__file__).with_name("programs") / "modes.cu"
H100 = get_gpu("h100")
pytestmark = pytest.mark.usefixtures("nvcc")


def run(main_args, path=MODES, **launch):
    return prepare_launches(launch_request(path, main_args=main_args, **launch), H100)


def summary(launches):
    return [(each.name, each.grid[0], each.block[0], each.count, each.launch_from) for each in launches]


def test_shapes_arguments_counts_and_uploads_are_the_programs_own(integers, caplog):
    scale, repeat = run("plain 5000")
    assert summary([scale, repeat]) == [("scale", 20, 256, 100, "main"), ("repeat", 4, 64, 1, "main")]
    assert scale.assumptions == ("from main: --grid 20 --block 256 --arg factor=0.25 --arg n=5000",)
    assert (scale.file, integers(repeat)) == (str(MODES), {"trips": 10})
    pointer = scale.arguments[0]
    assert pointer.data == (4).to_bytes(8, "little")
    assert pointer.buffers[0].size_bytes == 4 << 14
    assert (pointer.buffers[0].contents == 2).all()
    assert repeat.arguments[0].buffers[0].is_stale
    assert "as main does not launch them: gather" in caplog.text


def test_uploaded_indices_decide_the_traffic():
    near, far = profile_source(launch_request(MODES, main_args="gather"), H100)
    assert (near.launches, far.launches, near.launch_from, near.file) == (2, 1, "main", str(MODES))
    assert (near.global_load_sectors, far.global_load_sectors) == (2048 + 2048, 2048 + 16384)
    assert far.emulation.data_dependence == 0


@pytest.mark.parametrize(("other_floats", "dram_bytes"), [(1 << 20, 0), (1 << 25, 4 << 20)])
def test_other_launches_push_a_kernels_buffers_out_of_l2(other_floats, dram_bytes):
    request = launch_request(MODES, main_args=["evict", other_floats], kernel="repeat")
    [profile] = profile_source(request, H100)
    assert profile.emulation.warm_dram_read_bytes == pytest.approx(dram_bytes, rel=0.05)


def test_questions_about_the_device_get_the_target_cards_answers(integers):
    scale, count = run("device")
    assert summary([scale, count]) == [("scale", 132 * 5, 32, 1, "main"), ("count", 132 * 2, 1024, 1, "main")]
    assert integers(scale)["n"] == 1_980_000


def test_symbols_memory_of_every_kind_graphs_templates_and_threads(caplog):
    blur, scale, batch, *_ = launches = run("features")
    assert [each[:4] for each in summary(launches)] == [
        ("blur", 10, 120, 1),
        ("scale", 10, 64, 1),
        ("batch", 2, 32, 1),
        ("fill<float, 4>", 3, 32, 14),
        ("hidden", 1, 1, 1),
    ]
    assert (3).to_bytes(4, "little") in [variable.data for variable in blur.variables.values()]
    assert not blur.arguments[0].buffers[0].contents.any()
    assert list(scale.arguments[0].buffers[0].contents) == list(range(640))
    views = batch.arguments[0].buffers[0]
    assert list(views.contents.view(np.int64)[::2]) == [0, 128]
    assert views.buffers[0] is views.buffers[16]
    assert list(views.buffers[0].contents) == [7] * 32 + [5] * 32
    assert "results known: cublasSscal." in caplog.text
    assert {each.left_out for each in launches} == {"cublasSscal"}


@pytest.mark.parametrize("card", ["h100", "b200"])  # newer CUB scans in another way on Blackwell
def test_the_kernels_of_cub_and_thrust_count_like_any_launch(card, caplog):
    profiles = profile_source(launch_request(MODES.with_name("algorithms.cu"), grid=7), get_gpu(card))
    by_name = {bare_name(each.kernel): each for each in profiles}
    scan, sort = by_name["DeviceScanKernel"], by_name["DeviceRadixSortOnesweepKernel"]
    # CUB's versions differ in whether a kernel or a memset clears the sort's workspace.
    counts = {name: each.launches for name, each in by_name.items() if name != "DeviceRadixSortInitKernel"}
    assert counts == {
        "DeviceScanInitKernel": 1,
        "DeviceScanKernel": 1,
        "DeviceRadixSortHistogramKernel": 1,
        "DeviceRadixSortExclusiveSumKernel": 1,
        "DeviceRadixSortOnesweepKernel": 4,
    }
    assert {(each.launch_from, each.left_out) for each in profiles} == {("main", None)}
    for each in scan, sort:  # a pass reads and writes every key once, and waits for no other block
        assert 1 <= 32 * each.global_load_sectors / (4 << 22) < 1.5
        assert 1 <= 32 * each.global_store_sectors / (4 << 22) < 2
    assert "Left out" not in caplog.text


def test_ten_thousand_launches_are_sampled_with_the_same_totals(integers):
    launches = run("many")
    scales, repeats = ([each for each in launches if each.name == name] for name in ("scale", "repeat"))
    assert len(launches) <= 24
    assert sum(each.count for each in scales) == sum(each.count for each in repeats) == 5000
    assert sum(each.count * each.grid[0] for each in scales) == pytest.approx(5000 * 5001 / 2, rel=0.001)
    assert sum(each.count * integers(each)["trips"] for each in repeats) == pytest.approx(
        5000 * 49.5, rel=0.02
    )


def test_a_fixed_loop_keeps_its_count_though_it_reads_results_and_fails_its_check(caplog):
    launches = run("fixed")
    assert sum(each.count for each in launches) == 500
    assert not any(each.count_is_unknown for each in launches)
    assert "main ended with status 1" in caplog.text


@pytest.mark.parametrize("mode", ["until", "while", "managed"])
def test_a_loop_that_waits_for_a_result_has_an_unknown_count(mode):
    count, *after = run(mode)
    assert (count.name, count.count, count.count_is_unknown) == ("count", 1, True)
    assert "number of launches is unknown" in count.assumptions[-1]
    assert [(each.name, each.count_is_unknown) for each in after] == [("repeat", False)] * (mode != "managed")


def test_an_endless_loop_is_cut_off(monkeypatch, caplog):
    monkeypatch.setattr(recording, "MOST_LAUNCHES", 1000)
    assert all(each.count_is_unknown for each in run("endless"))
    assert "stopped after 1,000 launches" in caplog.text


def test_a_size_that_comes_from_a_result_is_assumed_and_not_taken_as_zero(integers):
    count, scale = run("sized")
    assert (count.launch_from, scale.launch_from, scale.block[0]) == ("main", "assumed", 128)
    assert integers(scale)["n"] == 128 * scale.grid[0] > 0


def test_a_failed_check_does_not_hide_the_launches_after_it(caplog):
    assert summary(run("check")) == [("count", 1, 32, 1, "main"), ("repeat", 1, 32, 3, "main")]
    assert "It was made to go on" in caplog.text


@pytest.mark.parametrize(("test", "launches"), [("fabsf(got[i] - 3) > 0.1f", 102), ("got[i] != 3", 1)])
def test_a_check_that_frees_its_array_and_exits_is_passed_or_said_to_stop(tmp_path, caplog, test, launches):
    (path := tmp_path / "checks.cu").write_text(f"""#include <cmath>
        const int N = 1 << 20;
        __global__ void fill(float* out) {{ out[blockIdx.x * 256 + threadIdx.x] = 3; }}
        void check(const float* out) {{
          float* got = (float*)malloc(4 * N);
          cudaMemcpy(got, out, 4 * N, cudaMemcpyDeviceToHost);
          for (int i = 0; i < N; i++) if ({test}) free(got), exit(1);
          free(got);
        }}
        int main() {{
          float* out;
          cudaMalloc(&out, 4 * N);
          for (int k = 0; k < 2; k++) fill<<<N / 256, 256>>>(out), check(out);
          for (int k = 0; k < 100; k++) fill<<<N / 256, 256>>>(out);
        }}""")
    assert [(each.count, each.count_is_unknown) for each in run("", path)] == [(launches, False)]
    assert ("Any launches after that point are not counted" in caplog.text) == (launches == 1)


def test_a_crash_loses_no_launch(caplog):
    assert summary(launches := run("crash", kernel="count")) == [("count", 5, 32, 1, "main")]
    assert "main stopped" in launches[0].left_out
    assert "segmentation fault" in caplog.text


@pytest.mark.parametrize(
    ("flags", "grid", "block", "n", "keeps_upload"),
    [
        ({"args": {"n": 1 << 20}}, 4096, 256, 1 << 20, False),
        ({"args": {"factor": 3}}, 20, 256, 5000, True),
        ({"block": 128}, 40, 128, 5000, True),
        ({"grid": 7}, 7, 256, 5000, True),
    ],
)
def test_flags_override_and_a_size_brings_its_grid_and_buffers(integers, flags, grid, block, n, keeps_upload):
    launches = run("plain 5000", kernel="scale", **flags)
    assert summary(launches) == [("scale", grid, block, 100, "flags")]
    assert integers(launches[0])["n"] == n
    assert (launches[0].arguments[0].buffers[0].size_bytes is not None) == keeps_upload


def test_a_kernel_that_main_does_not_launch_can_be_named():
    assert [each.launch_from for each in run("plain 5000", kernel=["repeat", "count"])] == ["main", "assumed"]


def test_no_main_runs_nothing(monkeypatch):
    monkeypatch.setattr(recording, "child", None)
    assert [each.launch_from for each in run(None, kernel="scale", no_main=True)] == ["assumed"]
    with pytest.raises(DvfsError, match="Leave out one"):
        run("plain", no_main=True)


def test_a_file_that_is_sought_in_several_folders_is_named_once(tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(tmp_path)
    (path := tmp_path / "seeks.cu").write_text("""#include <cstdio>
        __global__ void mark(int* out) { out[threadIdx.x] = 1; }
        int main() { return !fopen("in.txt", "r") && !fopen("data/in.txt", "r"); }""")
    run("", path)
    assert "It did not find in.txt. " in caplog.text


def test_the_answer_follows_the_file_that_the_program_reads(tmp_path, monkeypatch, caplog):
    def grid():
        [profile] = profile_source(launch_request(MODES, kernel="repeat", main_args="file size.txt"), H100)
        return profile.grid[0] if profile.launch_from == "main" else None

    monkeypatch.chdir(tmp_path)
    assert grid() is None
    assert 'after printing "[2Jno such file". It did not find size.txt' in caplog.text
    for size in 3, 4:
        (tmp_path / "size.txt").write_text(str(size))
        assert grid() == size
    monkeypatch.setattr(recording, "child", None)
    assert grid() == 4


def test_standard_input_must_be_given(tmp_path, caplog):
    assert run("input", kernel="repeat")[0].launch_from == "assumed"
    assert "reads standard input" in caplog.text
    (tmp_path / "size.txt").write_text("6")
    assert summary(run(["input", "<", tmp_path / "size.txt"])) == [("repeat", 6, 32, 1, "main")]


def test_helpers_in_c_and_features_that_cuda_removed_are_built_with_it(tmp_path):
    (tmp_path / "sizes.h").write_text('extern "C" int blocks(void);\n')
    (tmp_path / "sizes.c").write_text("int blocks(void) { int new = 11; return new; }\n")
    (tmp_path / "old.cu").write_text("""#include "sizes.h"
        texture<float, 2> image;
        __global__ void k(float* a) { if (__any(a[0] > 0)) a[threadIdx.x] = tex2D(image, 0, 0); }
        int main() {
          float* a;
          if (cudaMalloc(&a, 256)) return 1;
          image.filterMode = cudaFilterModeLinear, image.addressMode[0] = cudaAddressModeWrap;
          cudaBindTexture(0, image, a, 256);
          k<<<blocks(), 64>>>(a);
        }""")
    [launch] = run(None, tmp_path / "old.cu")
    assert summary([launch]) == [("k", 11, 64, 1, "main")]
    assert launch.variables["image"].textures == (0,)


def test_kernels_in_the_file_beside_a_header_are_the_programs_too(tmp_path, integers, caplog):
    (tmp_path / "step.cuh").write_text("void step(float* a, int n);\n")
    (tmp_path / "step.cu").write_text("""#include "step.cuh"
        static __global__ void push(float* a, int n) { if (threadIdx.x < n) a[threadIdx.x] += 1; }
        __global__ void unused(float* a) { *a = 0; }
        void step(float* a, int n) { push<<<3, 64>>>(a, n); }""")
    (tmp_path / "solve.h").write_text("void solve(float* a);\n")
    (tmp_path / "solve.cpp").write_text(
        '#include "step.cuh"\nvoid solve(float* a) { step(a, 50), step(a, 50); }'
    )
    (tmp_path / "main.cu").write_text(
        '#include "solve.h"\nint main() { float* a; cudaMalloc(&a, 256); solve(a); }'
    )
    [launch] = run(None, tmp_path / "main.cu")
    assert (summary([launch]), integers(launch)) == ([("push", 3, 64, 2, "main")], {"n": 50})
    assert "unused" not in caplog.text


def test_a_main_that_cannot_be_built_or_run_is_one_line(source, caplog):
    broken = source("__global__ void k(int* a) { *a = 1; }\nint main() { k<<<1, size>>>(0); }\n")
    with caplog.at_level(logging.WARNING):
        assert (
            run(None, broken)[0].launch_from == run("elsewhere", kernel="count")[0].launch_from == "assumed"
        )
    built, ran = caplog.messages
    assert 'kernel.cu(2): error: identifier "size" is undefined' in built
    assert "needs elsewhere, which is not in this file" in ran
    assert "\n" not in built + ran
