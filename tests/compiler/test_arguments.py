import struct

import numpy as np
import pytest

from dvfsmodel.errors import DvfsError

CODE = """
#include <cuda_bf16.h>
struct Base { short tag; };
struct Problem : Base { const double* data; int shape[2]; bool flag; };
struct Node { float weight; int next; };
__constant__ float weights[2][8];
__constant__ int radius;
__constant__ int fixed[2] = {1, 2};
__device__ unsigned counter;
namespace tables { __device__ float* lookup; }

__global__ void k(Problem p, const int* idx, float4* out, unsigned char level, float gain, float2 shift,
                  __nv_bfloat16* narrow, Node* nodes, cudaTextureObject_t image) {
  int i = threadIdx.x;
  float x = p.data[i % p.shape[1]] + p.tag + p.flag + weights[0][i % 8];
  x += radius + fixed[i % 2] + tables::lookup[i];
  out[idx[i]].x = x * gain + level + shift.y + (float)narrow[i];
  out[i].y = nodes[i].weight + tex1Dfetch<float>(image, i);
  atomicAdd(&counter, 1);
}
__global__ void other(float gain, long long n, float* a) { a[n] = gain; }
"""


@pytest.fixture
def given(launches):
    def by_name(args, **fields):
        launch = launches(CODE, kernel="k", args=args, **fields)["k"]
        return {item.name: item for item in (*launch.arguments, *launch.variables.values())}

    return by_name


def test_pointers_get_the_type_that_they_point_to(given):
    arguments = given({})
    buffers = {buffer.name: buffer for item in arguments.values() for buffer in item.buffers.values()}
    assert {name: buffer.dtype.str[1:] for name, buffer in buffers.items()} == {
        "p.data": "f8", "idx": "i4", "out": "f4", "narrow": "f2", "nodes": "i4", "tables::lookup": "f4",
    }  # fmt: skip
    assert len({buffer.seed for buffer in buffers.values()}) == len(buffers)
    assert list(arguments["p"].buffers) == [8]
    assert arguments["image"].textures == (0,)


def test_struct_members_are_set_by_name(given):
    data = given({"p.tag": -3, "p.shape": "5,6", "p.flag": "true"})["p"].data
    assert struct.unpack("h6x8xii?7x", data) == (-3, 5, 6, True)
    assert struct.unpack("ii", given({"0.shape[1]": 9})["p"].data[16:24])[1] == 9


@pytest.mark.parametrize(
    "value",
    [1024, "1024", "1<<10", "2**10", "32*32", "0x400", "1.024e3", 1024.0, np.int8(1) * np.int64(1024)],
)
def test_ways_to_write_an_integer(given, value):
    assert given({"radius": value})["radius"].data == struct.pack("i", 1024)


def test_scalars_by_name_or_position(given):
    arguments = given({3: 255, "4": "0.25f", "shift": (1, -2)})
    assert arguments["level"].data == b"\xff"
    assert arguments["gain"].data == struct.pack("f", 0.25)
    assert arguments["shift"].data == struct.pack("2f", 1, -2)


def test_an_argument_goes_to_the_kernels_that_have_it(launches):
    found = launches(CODE, args={"gain": 2, "n": 2**40})
    assert found["k"].arguments[4].data == found["other"].arguments[0].data == struct.pack("f", 2)
    assert found["other"].arguments[1].data == struct.pack("q", 2**40)


def test_npy_contents_are_flattened_into_the_kernels_type(given, tmp_path):
    np.save(tmp_path / "idx.npy", np.asfortranarray(np.arange(6, dtype=">i8").reshape(2, 3)))
    arguments = given({"idx": f"@{tmp_path}/idx.npy", "narrow": np.array([1.0, -2.0])})
    buffer = arguments["idx"].buffers[0]
    assert (buffer.contents.dtype, buffer.contents.tolist(), buffer.size_bytes) == (
        "i4",
        [0, 1, 2, 3, 4, 5],
        24,
    )
    assert arguments["narrow"].buffers[0].contents.tobytes() == struct.pack("2H", 0x3F80, 0xC000)


def test_records_fill_a_buffer_of_structs(given):
    nodes = np.array([(0.5, 7)], [("weight", "f4"), ("next", "i4")])
    assert given({"nodes": nodes})["nodes"].buffers[0].contents.tobytes() == struct.pack("fi", 0.5, 7)


def test_constant_data_is_given_or_seeded(given, launches):
    assert given({"weights": np.arange(3)})["weights"].data == struct.pack("16f", 0, 1, 2, *[0] * 13)
    launch = launches(CODE, kernel="k")["k"]
    assert np.all(np.frombuffer(launch.variables["weights"].data, "f4") > 0)
    assert "--arg weights=@file.npy" in launch.assumptions[1]
    assert "--arg radius=" in launch.assumptions[0]
    assert not {"fixed", "counter"} & launch.variables.keys()


def test_buffer_sizes(given):
    assert given({}, buffer_bytes={"p.data": 4096})["p"].buffers[8].size_bytes == 4096
    with pytest.raises(DvfsError, match="gain is not a pointer"):
        given({}, buffer_bytes={"gain": 4})
    with pytest.raises(DvfsError, match="40 or more"):
        given({"idx": np.arange(10)}, buffer_bytes={"idx": 8})


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ({"gian": 1}, "--arg gian: k has no parameter.*gain"),
        ({9: 1}, "--arg 9: k has no parameter"),
        ({"level": 256}, "uint8, which goes from 0 to 255"),
        ({"level": "-1"}, "from 0 to 255"),
        ({"radius": 10**400}, "which goes from"),
        ({"radius": "1.5"}, "must be whole"),
        ({"radius": "inf"}, "must be whole"),
        ({"radius": "9**9**9"}, "is not a number"),
        ({"radius": "many"}, "'many' is not a number"),
        ({"radius": None}, "must hold numbers"),
        ({"gain": "nan"}, "is not a number"),
        ({"gain": 1e60}, "beyond the range of float32"),
        ({"gain": 10**400}, "beyond the range of float32"),
        ({"gain": np.arange(2)}, "takes 1 plain number, not 2"),
        ({"shift": 1}, "takes 2 plain numbers, not 1"),
        ({"idx": 5}, "it is a pointer"),
        ({"idx": "idx.npy"}, "after an @"),
        ({"idx": np.array([0.5])}, "must be whole"),
        ({"idx": np.array([2**31])}, "int32"),
        ({"idx": np.array([])}, "must hold numbers"),
        ({"idx": np.array(["a"])}, "must hold numbers"),
        ({"idx": [[1], [2, 3]]}, "must hold numbers"),
        ({"p": 1}, "members one by one"),
        ({"image": 1}, "texture"),
        ({"gain": 1, 4: 2}, "another --arg gives gain"),
        ({"fixed[0]": 1}, "all of it or none"),
    ],
)
def test_wrong_arguments_are_named(given, args, message):
    with pytest.raises(DvfsError, match=message):
        given(args)


@pytest.mark.parametrize("damage", ["absent", "empty", "text", "cut", "objects", "archive", "header"])
def test_bad_npy_files_are_named(given, tmp_path, damage):
    path = tmp_path / "idx.npy"
    np.save(path, np.array([{}], object) if damage == "objects" else np.arange(100))
    if damage == "absent":
        path.unlink()
    elif damage == "archive":
        with path.open("wb") as file:
            np.savez(file, idx=np.arange(3))
    elif damage != "objects":
        saved = path.read_bytes()
        path.write_bytes(
            {"empty": b"", "text": b"1,2,3", "cut": saved[:-8], "header": saved.replace(b"}", b"(", 1)}[
                damage
            ]
        )
    with pytest.raises(DvfsError, match=r"--arg idx: .*idx\.npy"):
        given({"idx": path})


TWO_CHAINS = """__global__ void first(float* a, int k) { for (int i = 0; i < k; i++) a[threadIdx.x] *= a[i]; }
__global__ void second(float* a, int k) { for (int i = 0; i < k; i++) a[threadIdx.x] += a[i]; }
__global__ void third(float* a) { a[threadIdx.x] = 0; }"""


def test_several_kernels_can_be_named_and_one_given_its_own_argument(launches, integers):
    found = launches(TWO_CHAINS, kernel=("second", "first"), args={"first.k": 2000, "k": 7})
    assert {name: integers(launch) for name, launch in found.items()} == {
        "second": {"k": 7},
        "first": {"k": 2000},
    }
    with pytest.raises(DvfsError, match="no kernel fourth"):
        launches(TWO_CHAINS, kernel=("first", "fourth"))
    with pytest.raises(DvfsError, match=r"--arg third\.k: no kernel has"):
        launches(TWO_CHAINS, args={"third.k": 1}, among_others=True)


def test_a_name_may_belong_to_another_input(launches, caplog):
    assert list(launches(TWO_CHAINS, kernel=("third", "fourth"), args={"n": 1}, among_others=True)) == [
        "third"
    ]
    assert "--arg n is not used" in caplog.text
    assert not launches(TWO_CHAINS, kernel="fourth<3>", among_others=True)


def test_members_of_one_name_get_buffers_of_their_own(launches):
    code = """template <int place> struct Leaf { float* data; };
        struct Pair : Leaf<0>, Leaf<1> {};
        __global__ void copy(Pair pair) { *pair.Leaf<0>::data = *pair.Leaf<1>::data; }"""
    [pair] = launches(code, grid=1, block=32)["copy"].arguments
    assert [buffer.name for buffer in pair.buffers.values()] == ["pair.data_0", "pair.data_8"]
