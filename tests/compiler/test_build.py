"""Files as people have them."""

import random
import re
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler import processes
from dvfsmodel.compiler.cuda import ptxas, toolchain
from dvfsmodel.compiler.cuda.frontend import Source
from dvfsmodel.compiler.cuda.host_launches import launched_blocks
from dvfsmodel.compiler.cuda.outline import Outline
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.errors import DvfsError

PROGRAM = """
#include <cstdint>
#include <cstdio>
#include <vector>
#include <cublas_v2.h>
#define LAUNCHER inline

namespace ns {
template <typename T, int N>
static __global__ void scale(T* a, uint32_t n) { if (threadIdx.x < n) a[threadIdx.x] *= N; }
}
template <typename T> __global__ void deduced(T* a) { a[threadIdx.x] = 1; }
extern "C" __global__ void plain(__half* a) { a[threadIdx.x] = __float2half(1.f); }
namespace { __global__ void hidden(int* count) { *count = 1; } }

static cublasHandle_t handle;
struct Timer { cublasStatus_t status; void start() { cudaThreadSynchronize(); } };
template <int N> LAUNCHER void run(float* a) { ns::scale<float, N><<<1, 96>>>(a, 96); }

int main() {
  cudaDeviceProp properties;
  int blocks = properties.clockRate / 1000;
  double* wide = nullptr;
  float* a = nullptr;
  if (cublasCreate(&handle) != CUBLAS_STATUS_SUCCESS) return 1;
  run<4>(a);
  ns::scale<double, 2><<<blocks, 96>>>(wide, missing_size());
  deduced<<<blocks, 32>>>(wide);
  cudaThreadSynchronize();
  std::fclose(std::fopen("host_code_ran", "w"));
}
""".replace("\n", "\r\n")

TEMPLATES = """
typedef float real;
namespace ns { template <typename T, int N = 8> __global__ void k(T* a) { a[threadIdx.x] = N; } }
"""
SIMPLE = "__global__ void k(int* a) { a[threadIdx.x] = VALUE; }\n"


def test_host_code_that_cannot_compile_here_loses_no_kernel(
    either_compiler, launches, source, monkeypatch, caplog
):
    path = source(PROGRAM)
    monkeypatch.chdir(path.parent)
    found = launches(path)
    assert found.keys() - {"deduced<double>"} == {
        "ns::scale<float, 4>",
        "ns::scale<double, 2>",
        "plain",
        "hidden",
    }
    assert "Host code that does not compile here" in caplog.text
    # NVRTC takes no launch, so it cannot deduce a template's arguments from one.
    assert "deduced<double>" in found if toolchain.find_nvcc() else "deduced<typename T>" in caplog.text
    assert [argument.name for argument in found["hidden"].arguments] == ["count"]
    assert found["ns::scale<float, 4>"].block == (96, 1, 1)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(
    ("wanted", "count"), [("plain", 1), ("hidden", 1), ("scale", 2), ("ns::scale", 2), ("::plain", 1)]
)
def test_kernels_are_named_as_in_the_source(launches, wanted, count):
    assert len(launches(PROGRAM, kernel=wanted)) == count


def test_an_unknown_kernel_lists_those_there_are(launches):
    with pytest.raises(DvfsError, match=r"no kernel scal\b.*plain"):
        launches(PROGRAM, kernel="scal")


def test_a_template_that_is_never_instantiated_says_what_to_pass(launches):
    with pytest.raises(DvfsError, match=re.escape("--kernel 'ns::k<float, 8>'")):
        launches(TEMPLATES)
    with pytest.raises(DvfsError, match="never instantiates") as refusal:
        launches("template <class Op> __global__ void k(int* a) { *a = Op::value; }")
    assert "--kernel '" not in str(refusal.value)


@pytest.mark.parametrize(
    ("wanted", "name"), [("ns::k<int,4>", "ns::k<int, 4>"), ("k<real>", "ns::k<float, 8>")]
)
def test_naming_an_instance_instantiates_it(either_compiler, launches, wanted, name):
    assert list(launches(TEMPLATES, kernel=wanted)) == [name]


def test_wrong_template_arguments_show_the_parameters(launches):
    with pytest.raises(DvfsError, match=re.escape("does not fit ns::k<typename T, int N = 8>")):
        launches(TEMPLATES, kernel="k<4, float>")


def test_a_template_beside_other_kernels_is_not_lost_in_silence(launches, caplog):
    assert list(launches(TEMPLATES + SIMPLE.replace(" k(", " other("), defines=("VALUE=1",))) == ["other"]
    assert "ns::k<typename T" in caplog.text


def test_a_compile_error_shows_the_line(either_compiler, launches):
    code = "int main() { not_declared(); }\n__global__ void k(float* a) {\n  a[0] = 1\n}\n"
    with pytest.raises(DvfsError, match=r'kernel\.cu\(4\): error: expected a ";"'):
        launches(code)


def test_a_tuner_macro_is_asked_for_and_then_sets_the_block(launches):
    code = "__global__ void k(float* a) {\n  a[blockIdx.x * block_size_x * tile + threadIdx.x] = 0;\n}\n"
    with pytest.raises(DvfsError, match=r"(?s)kernel\.cu\(2\).*a\[blockIdx.*-D block_size_x=16 -D tile=16"):
        launches(code)
    assert launches(code, defines=("block_size_x=96", "tile=4"))["k"].block == (96, 1, 1)


def test_a_header_that_kernels_need_is_asked_for(either_compiler, launches, source, tmp_path):
    code = '#include "real.h"\ntypedef real_t real;\n__global__ void k(real* a) { *a = 1; }\n'
    with pytest.raises(DvfsError, match=r"(?s)real_t.*Not found: real\.h\. Pass -I"):
        launches(code)
    (tmp_path / "real.h").write_text("#pragma once\ntypedef double real_t;\n")
    assert launches(code, include_dirs=(tmp_path,))["k"].arguments[0].buffers[0].dtype == "f8"


def test_a_missing_header_that_might_hold_settings_is_mentioned(launches, caplog):
    launches('#include "../settings.h"\n' + SIMPLE, defines=("VALUE=1",))
    assert "compiled without ../settings.h" in caplog.text


def test_a_part_of_a_program_points_to_the_whole(launches, tmp_path):
    (tmp_path / "part.cu").write_text(SIMPLE)
    (tmp_path / "whole.cu").write_text('#define VALUE 1\n#include "part.cu"\n')
    with pytest.raises(DvfsError, match=r"try \S*whole\.cu"):
        launches(tmp_path / "part.cu")


def test_a_broken_specialisation_is_an_error_rather_than_dropped(launches):
    code = """template <class T> struct Tile { static const int size = 1; };
        template <> struct Tile<float> { static const int size = UNSET; };
        __global__ void k(int* a) { *a = Tile<float>::size; }"""
    with pytest.raises(DvfsError, match="-D UNSET=16"):
        launches(code)


def test_a_kernel_never_silently_skips_a_host_function(either_compiler, launches):
    with pytest.raises(DvfsError, match="host"):
        launches("void set(int* a) { *a = 1; }\n__global__ void k(int* a) { set(a); }\n")


def test_features_that_cuda_removed_still_compile(either_compiler, launches):
    code = """texture<float, 2, cudaReadModeElementType> image;
        texture<uchar4, 1, cudaReadModeNormalizedFloat> colours;
        __global__ void k(float* a) {
          float x = tex2D(image, threadIdx.x, 0) + tex1Dfetch(colours, threadIdx.x).w;
          if (__any(x > 0)) a[__ballot(x > 1)] = __shfl_down(x, 1);
        }
        void bind(float* a) { cudaBindTexture(0, image, a); }"""
    launch = launches(code)["k"]
    assert all(
        opcode in launch.kernel.ptx for opcode in ("tex.2d", "tex.1d", "vote.sync.any", "shfl.sync.down")
    )
    assert launch.variables["image"].textures == (0,)


def test_cub_and_cooperative_groups_in_a_header_file(nvcc, launches, source):
    code = """#pragma once
        #include <cooperative_groups.h>
        #include <cub/block/block_reduce.cuh>
        __global__ void total(const float* in, float* out, int n) {
          __shared__ cub::BlockReduce<float, 256>::TempStorage storage;
          int i = cooperative_groups::this_grid().thread_rank();
          out[blockIdx.x] = cub::BlockReduce<float, 256>(storage).Reduce(i < n ? in[i] : 0, cub::Max());
        }"""
    [launch] = launches(source(code, "total.cuh"), args={"n": 25600}).values()
    assert (launch.grid, launch.block) == ((100, 1, 1), (256, 1, 1))


@pytest.mark.parametrize(("opening", "scope"), [("", "thrust::"), ("using namespace thrust;", "")])
def test_thrusts_tuples_and_iterators_need_no_include_of_their_own(nvcc, launches, source, opening, scope):
    code = f"""#include <thrust/device_ptr.h>
        {opening}
        __global__ void fill(float* out, int n) {{
          int i = blockIdx.x * blockDim.x + threadIdx.x;
          auto both = {scope}make_tuple({scope}make_pair(i, 1), {scope}make_constant_iterator(2.f));
          if (i < {scope}distance(out, out + n)) out[{scope}get<0>(both).first] = *{scope}get<1>(both);
        }}"""
    [launch] = launches(source(code), args={"n": 25600}).values()
    assert launch.name == "fill"


def test_a_kernel_of_a_large_header_library_keeps_its_name_and_parameters(nvcc, launches, tmp_path):
    (tmp_path / "library").mkdir()
    long_name = "Tile" + "s" * 1100  # too long to demangle
    (tmp_path / "library" / "gemm.h").write_text(f"""// {"padding " * 40_000}
        namespace library {{
        struct {long_name} {{ struct Params {{ long unused[60]; float* out; int n; }}; }};
        template <class Op, int N> __global__ void Kernel(typename Op::Params params) {{
          if (threadIdx.x < params.n) {{ params.out[threadIdx.x] = '}}'; }}
        }}
        template <int N> void run() {{ Kernel<{long_name}, N><<<1, N>>>({{}}); }}
        }}""")
    code = "#include <library/gemm.h>\nvoid start() { library::run<32>(); }\n"
    found = launches(code, include_dirs=(tmp_path,), args={"params.n": 5})
    assert found["library::Kernel<…>"].arguments[0].data[488] == 5


@pytest.mark.parametrize("code", ["", "int main() {}\n"])
def test_a_file_without_a_kernel(launches, code):
    with pytest.raises(DvfsError, match="has no kernel"):
        launches(code)


def test_missing_paths(launches, tmp_path):
    with pytest.raises(DvfsError, match=r"no file .*absent\.cu"):
        launches(tmp_path / "absent.cu")
    with pytest.raises(DvfsError, match=r"-I .*absent: there is no such folder"):
        launches(SIMPLE, include_dirs=(tmp_path / "absent",))


def test_names_and_macros_stay_text(launches, tmp_path):
    folder = tmp_path / "a b,c $(false) `x` 'é'"
    folder.mkdir()
    (folder / "one.h").write_text("#define ONE 1\n")
    (folder / "$HOME;k.cu").write_bytes(b"// caf\xe9\n#include <one.h>\n" + SIMPLE.encode())
    defines = ("VALUE=max(ONE, 12345)", f"UNUSED=$(touch {tmp_path}/made)")
    assert "12345" in launches(folder / "$HOME;k.cu", include_dirs=(folder,), defines=defines)["k"].kernel.ptx
    assert not (tmp_path / "made").exists()
    with pytest.raises(DvfsError, match="-D takes NAME"):
        launches(SIMPLE, defines=("1x",))


def test_the_wheels_nvcc_comes_before_the_systems(nvcc):
    if not any(toolchain.Path(entry, "nvidia/cu13/bin/nvcc").exists() for entry in sys.path):
        pytest.skip("the nvcc wheel is not installed")
    assert toolchain.find_nvcc().parts[-4:] == ("nvidia", "cu13", "bin", "nvcc")


def test_an_older_card_is_analysed_through_sm_75(launches):
    kernel = launches(SIMPLE, gpu="v100", defines=("VALUE=1",))["k"].kernel
    assert ".target sm_75" in kernel.ptx
    assert kernel.registers > 0
    if kernel.cubin:  # a CUDA 12 ptxas is installed; the low byte of the ELF flags is the target
        assert kernel.cubin.read_bytes()[48] == 70


def test_a_feature_that_the_card_lacks_says_so(launches):
    code = '__global__ void k() { asm volatile("cp.async.wait_all;"); }\n'
    with pytest.raises(DvfsError, match=r"(?s)requires \.target sm_80.*--gpu"):
        launches(code, gpu="v100")


def test_an_intrinsic_that_the_card_lacks_is_called_that(launches):
    code = "__global__ void k(int* a) { *a = __reduce_add_sync(~0u, *a); }\n"
    with pytest.raises(DvfsError, match=r"v100 lacks __reduce_add_sync\. .*--gpu a100") as refusal:
        launches(code, gpu="v100")
    assert "-D" not in str(refusal.value)


def test_a_pytorch_extension_gives_the_instances_that_it_launches(nvcc, launches):
    found = launches(Path(__file__).with_name("programs") / "extension.cu")
    assert found.keys() == {"relu<float, 256>", "gate<float>", "deduced<double>", "negate<128>"}
    assert found["relu<float, 256>"].block == (256, 1, 1)


def test_machine_code_is_only_what_the_driver_loads(source):
    request = LaunchRequest(path=source(SIMPLE), defines=("VALUE=1",))
    has_cuda_12 = any("cuda_nvcc" in path.parts for path in toolchain.cuda_files("bin/ptxas"))
    [old], [oldest] = (prepare_launches(request, get_gpu("a100"), newest_cuda=major) for major in (12, 11))
    assert (bool(old.kernel.cubin), oldest.kernel.cubin) == (has_cuda_12, None)
    assert oldest.kernel.registers > 0


def test_tensor_cores_on_a_card_without_them(launches):
    code = """__global__ void k(int* a) {
        asm("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%0}, {%1}, {%0,%1};"
            : "+r"(a[0]), "+r"(a[1]));
    }"""
    with pytest.raises(DvfsError, match="tensor cores, which the p100 lacks"):
        launches(code, gpu="p100")


def test_the_cubin_is_built_from_the_ptx_that_is_counted_and_keeps_denormals(either_compiler, launches):
    code = """__global__ void k(float* a) {
        __shared__ float s[64]; s[threadIdx.x] = *a; __syncthreads(); *a *= s[9];
    }"""
    kernel = launches(code)["k"].kernel
    assert "mul.f32" in kernel.ptx
    assert ".ftz" not in kernel.ptx
    assert kernel.static_shared_bytes == 256
    assert kernel.cubin.read_bytes().startswith(b"\x7fELF")
    assert kernel.entry.encode() in kernel.cubin.read_bytes()


def test_ptx_files_take_arguments_by_position(launches, source):
    code = """struct View { double* data; int n; };
        __global__ void k(View v, float* a, size_t n, float x) {
          size_t i = blockIdx.x * blockDim.x + threadIdx.x;
          if (i < n) a[i] = x * v.data[i % v.n];
        }"""
    ptx = source(launches(code)["k"].kernel.ptx.replace("\n", "\r\n"), "kernel.ptx")
    launch = launches(ptx, gpu="a100", args={2: 2560, "3": 1.5})["k"]
    view, pointer, size, factor = launch.arguments
    assert launch.grid == (10, 1, 1)
    assert (view.buffers[0].dtype, pointer.buffers[0].dtype) == ("f8", "f4")
    assert (size.data, factor.data) == (struct.pack("q", 2560), struct.pack("f", 1.5))


@pytest.mark.parametrize("text", ["", "\x00\xff", ".version 8.0\n.target sm_75\n.entry k( {"])
def test_mangled_ptx_gives_a_message(launches, source, text):
    with pytest.raises(DvfsError, match="does not assemble"):
        launches(source(text, "kernel.ptx"))


def test_threads_compile_side_by_side(launches, source):
    path = source(SIMPLE)
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda value: launches(path, defines=(f"VALUE={value}",))["k"], [55555, 7, 55555, 7])
    assert ["55555" in launch.kernel.ptx for launch in found] == [True, False, True, False]


def test_a_compiler_that_does_not_finish_is_stopped(monkeypatch, tmp_path):
    monkeypatch.setattr(processes, "TOOL_LIMIT_S", 0.1)
    with pytest.raises(DvfsError, match="sleep did not finish"):
        processes.run_tool(["sleep", "600"], tmp_path)


def test_a_long_kernel_that_ptxas_is_slow_on_still_gets_an_answer(monkeypatch, launches, caplog):
    monkeypatch.setattr(ptxas, "LONG_STATEMENTS", 1)
    monkeypatch.setattr(ptxas, "LONG_LIMIT_S", 1e-6)
    kernel = launches(SIMPLE, defines=("VALUE=271",))["k"].kernel
    assert (kernel.cubin, kernel.registers > 0) == (None, True)
    assert "less optimised build" in caplog.text


def test_a_misspelt_kernel_shows_the_error_rather_than_no_kernel(launches):
    with pytest.raises(DvfsError, match=r"kernel\.cu\(1\): error"):
        launches("__globl__ void k(float* a) { *a = 1; }\n")


def test_any_mangled_text_has_an_outline_of_nested_pieces():
    rng = random.Random(0)
    for _ in range(500):
        words = re.findall(r"\w+|\W", PROGRAM)
        for _ in range(6):
            words[rng.randrange(len(words))] = rng.choice(["", *"{}()<>;=", "if", "namespace", "<<<", "case"])
        text = '#line 1 "k.cu"\n' + "".join(
            words[: rng.randrange(len(words)) if rng.random() < 0.5 else None]
        )
        outline = Outline(Source(text=text, user_files=frozenset({"k.cu"}), missing_headers=()))
        launched_blocks(outline)
        for piece in outline.pieces:
            outer = (piece.parent or piece).tokens
            assert outer[0].start <= piece.tokens[0].start <= piece.tokens[-1].start <= outer[-1].start


@pytest.mark.parametrize(("version", "target"), [("6.0", "sm_35"), ("9.9", "sm_120")])
def test_ptx_from_an_older_or_a_newer_cuda(launches, source, version, target):
    text = f".version {version}\n.target {target}\n.address_size 64\n.entry k()\n.reqntid 64, 2\n{{ ret; }}"
    assert launches(source(text, "kernel.ptx"))["k"].block == (64, 2, 1)


@pytest.mark.parametrize(("factor", "stores"), [(1, 1), (2, 2)])
def test_a_tuners_unroll_factor_reaches_its_pragma(either_compiler, launches, factor, stores):
    code = """__global__ void k(volatile int* a) {
        #pragma unroll loop_unroll_factor_0
        for (int i = 0; i < 64; ++i) a[i] = i;
    }"""
    ptx = launches(code, defines=(f"loop_unroll_factor_0={factor}",))["k"].kernel.ptx
    assert ptx.count("st.volatile") == stores
