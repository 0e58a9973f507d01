import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles
from dvfsmodel.readers.traces import kineto
from dvfsmodel.readers.traces.shapes import operation_of

EXAMPLE = Path(__file__).parents[3] / "examples" / "trace.json"
HALF = "c10::Half"


def totals(profiles):
    return sum(each.launches for each in profiles), sum(each.launches * each.time_ms for each in profiles)


def written(tmp_path, trace, name="trace.json"):
    (tmp_path / name).write_bytes(trace if isinstance(trace, bytes) else json.dumps(trace).encode())
    return [tmp_path / name]


@pytest.fixture
def trace():
    return json.loads(EXAMPLE.read_text())


def kernels(trace):
    return [event for event in trace["traceEvents"] if event["cat"] == "kernel"]


def test_launches_and_time_are_the_files_and_the_clocks_the_cards(trace):
    profiles = read_profiles([EXAMPLE])
    assert totals(profiles) == (
        len(kernels(trace)),
        pytest.approx(sum(e["dur"] for e in kernels(trace)) / 1e3),
    )
    assert {(each.gpu, each.core_mhz, each.core_is_cap) for each in profiles} == {("h100", 1980, True)}
    assert profiles[0].timeline.busy_ms == pytest.approx([each.launches * each.time_ms for each in profiles])


@pytest.mark.parametrize(
    ("name", "launches", "time_ms", "sms"),
    [
        ("h100-traces/torch-mlp-shapes.json", 12, 2.54, 132),
        ("h100-traces/torch-mlp-plain.json", 12, 2.54, 132),
        ("public/torch-alexnet-a100.json.gz", 79, 10.69, 108),
        ("public/torch-nccl-rank0.json.gz", 1154, 606.5, 108),
    ],
)
def test_real_traces(exports, name, launches, time_ms, sms):
    profiles = read_profiles([exports / name])
    assert totals(profiles) == (launches, pytest.approx(time_ms, rel=0.003))
    assert profiles[0].sms == sms


def test_pieces_of_any_size_give_the_same(tmp_path, trace, monkeypatch):
    kernels(trace)[3]["name"] = 'odd}, {"ph": "X"}, {name'
    trace["deviceProperties"] = trace.pop("deviceProperties")  # now after the events
    path = written(tmp_path, gzip.compress(json.dumps(trace, indent=2).encode()), "trace.json.gz")
    whole = read_profiles(path)
    monkeypatch.setattr(kineto, "PIECE_BYTES", 2999)
    assert read_profiles(path) == whole
    assert whole[0].gpu == "h100"


@pytest.mark.parametrize("piece_bytes", [5000, kineto.PIECE_BYTES])
@pytest.mark.parametrize("kept", [0.3, 0.77, 0.99999])
def test_a_cut_off_trace_is_called_that(tmp_path, monkeypatch, piece_bytes, kept):
    monkeypatch.setattr(kineto, "PIECE_BYTES", piece_bytes)
    text = EXAMPLE.read_bytes()
    with pytest.raises(DvfsError, match="is cut off"):
        read_profiles(written(tmp_path, text[: int(kept * len(text))]))


def test_what_some_releases_print_for_numbers_and_names_is_read(tmp_path):
    text = EXAMPLE.read_bytes().replace(b'"args":{', b'"args":{"memory bandwidth (GB/s)": inf, "a": N/A,')
    text = text.replace(b"aten::silu", b"aten::\x01silu\xff").replace(b'"cat":"kernel"', b'"cat":"Kernel"')
    assert totals(read_profiles(written(tmp_path, text))) == totals(read_profiles([EXAMPLE]))


def test_a_kernel_that_lost_its_timestamp_or_its_grid_is_counted_and_spoils_nothing(tmp_path, trace):
    trace["traceEvents"][0]["args"] |= {"grid": "grid(4096,)", "device": "cuda:0"}
    kernels(trace)[5]["ts"], kernels(trace)[6]["args"]["grid"] = -1e9, [0, 0, 0]
    spoilt, clean = read_profiles(written(tmp_path, trace)), read_profiles([EXAMPLE])
    assert totals(spoilt) == pytest.approx(totals(clean))
    walls_ms = [each[0].timeline.wall_ms(np.ones(len(each))) for each in (spoilt, clean)]
    assert walls_ms[0] == pytest.approx(walls_ms[1], rel=0.01)


def test_a_trace_of_the_cpu_alone_says_what_to_record(tmp_path, trace):
    trace["traceEvents"] = [event for event in trace["traceEvents"] if event["cat"] == "cpu_op"]
    with pytest.raises(DvfsError, match=r"ProfilerActivity\.CUDA"):
        read_profiles(written(tmp_path, trace))


def test_gpus_and_ranks_are_kept_apart(tmp_path, trace):
    rank = written(tmp_path, trace, "rank1.json")
    for event in kernels(trace)[::2]:
        event["args"]["device"] = 3
    profiles = read_profiles(written(tmp_path, trace) + rank)
    devices = [Path(each.device).name for each in dict.fromkeys(each.timeline for each in profiles)]
    assert devices == ["trace.json:0", "trace.json:3", "rank1.json:0"]


def operations(profiles):
    return {(each.kernel, each.operation, each.launches) for each in profiles}


def test_operators_are_found_by_time_where_kernels_do_not_name_them(tmp_path, trace):
    for event in trace["traceEvents"]:
        if event["cat"] != "cpu_op":
            event["args"]["External id"] = event["args"]["correlation"]
    assert operations(read_profiles(written(tmp_path, trace))) == operations(read_profiles([EXAMPLE]))


def test_a_thread_that_only_polls_changes_nothing(tmp_path, trace):
    call = {"ph": "X", "cat": "cuda_runtime", "name": "cudaEventSynchronize", "pid": 1, "tid": 99, "dur": 90}
    trace["traceEvents"] += [call | {"ts": 100 * n, "args": {"correlation": n}} for n in range(150)]
    polled, alone = (read_profiles(paths)[0].timeline for paths in (written(tmp_path, trace), [EXAMPLE]))
    stretch = np.full_like(alone.busy_ms, 2)
    assert polled.wall_ms(stretch) == alone.wall_ms(stretch)


def test_a_graphs_kernels_take_no_shapes_from_the_call_that_launched_it(tmp_path, trace):
    for event in trace["traceEvents"]:
        if "Launch" in event["name"]:
            event["name"] = "cudaGraphLaunch"
    assert not any(each.operation for each in read_profiles(written(tmp_path, trace)))


def test_a_product_has_its_operators_bytes_and_arithmetic():
    longest = max(read_profiles([EXAMPLE]), key=lambda each: each.launches * each.time_ms).operation
    assert longest[:2] == ("aten::mm", "1×4096 4096×14336")
    assert (longest.product_flops, longest.read_bytes, longest.share) == (
        2 * 4096 * 14336,
        2 * 4096 * 14337,
        1,
    )


QUERY = [2, 128, 4, 64]
SCORES = 2 * 4 * 128 * 128 * 64
IMAGE, WEIGHT, STRIDED = [8, 16, 32, 32], [24, 16, 3, 3], [8, 24, 16, 16]
CONVOLVED = 2 * np.prod(STRIDED) * 16 * 9


@pytest.mark.parametrize(
    ("name", "dims", "values", "flops", "written_elements"),
    [
        ("addmm", [[6], [4, 5], [5, 6], [], []], [], 240, 24),
        ("bmm", [[3, 4, 5], [3, 5, 6]], [], 720, 72),
        ("_flash_attention_forward", [QUERY] * 3, ["128", "128", "0.", "False", "False"], 4 * SCORES, 65536),
        ("_efficient_attention_forward", [QUERY] * 3, ["", "0.1", "1", "False"], 2 * SCORES, 65536),
        ("_cudnn_attention_backward", [[2, 4, 128, 64]] * 5, ["128", "0.", "True"], 5 * SCORES, 3 * 65536),
        ("cudnn_convolution", [IMAGE, WEIGHT], ["", "", "[1, 1]", "[2, 2]", "[1, 1]"], CONVOLVED, 49152),
        ("convolution_backward", [STRIDED, IMAGE, WEIGHT], ["[False, True, False]"], CONVOLVED, 3456),
        ("add", [[4, 5], [5], []], [], None, 20),
        ("sum", [[4, 5]], [], None, 0),
    ],
)
def test_operators_work(name, dims, values, flops, written_elements):
    columns = dims, [HALF if each else "Scalar" for each in dims], None, values
    operation = operation_of(f"aten::{name}", *(json.dumps(column).encode() for column in columns))
    assert (operation.product_flops, operation.written_bytes) == (flops, 2 * written_elements)


def test_a_broadcast_input_is_read_once_and_odd_shapes_are_unknown():
    assert operation_of("aten::neg", b"[[100, 8]]", b'["float"]', b"[[0, 1]]", b"null").read_bytes == 32
    assert operation_of("aten::mm", b"[[4, 5]]", b'["float"]', b"null", b"null") is None
    assert operation_of("aten::mm", b'"[[4, 5"', b"7", b"null", b"null") is None
