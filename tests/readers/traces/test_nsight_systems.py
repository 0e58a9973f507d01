import gzip
import sqlite3
from contextlib import closing

import numpy as np
import pytest

from dvfsmodel.errors import DvfsError
from dvfsmodel.readers.read import read_profiles

SCHEMA = """
CREATE TABLE StringIds (id, value);
CREATE TABLE TARGET_INFO_GPU (id, name, computeMajor, computeMinor, smCount);
CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
CREATE TABLE CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId);
CREATE TABLE CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, correlationId, globalPid, demangledName,
    gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread, staticSharedMemory, dynamicSharedMemory);
INSERT INTO StringIds VALUES (1, 'void scale<4>(float *)'), (2, 'cudaLaunchKernel_v7000'),
    (3, 'cudaDeviceSynchronize_v3020'), (4, 'TOKEN=secret');
INSERT INTO TARGET_INFO_GPU VALUES (0, 'Tesla T4', 7, 5, 40), (1, 'Tesla T4', 7, 5, 40);
INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (0, 0, 71), (1, 0, 72);
"""
MS = 10**6


@pytest.fixture
def export(tmp_path):
    """Two processes with a GPU each. Only the first waits for its kernels."""
    with closing(sqlite3.connect(path := tmp_path / "run 1?.sqlite")) as database, database:
        database.executescript(SCHEMA)
        for pid, step in np.ndindex(2, 5):
            process, start = (1 << 48) + (71 + pid << 24), step * 10 * MS
            kernel = start, start + 2 * MS, 0, step, process, 1, 80, 2, 1, 256, 1, 1, 32, 1024, 512
            database.execute(f"INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL VALUES {kernel}")
            calls = [
                (start - 9000, start - 4000, process + 1, step, 2),
                (start, kernel[1], process + 1, 99, 3),
            ]
            database.executemany(
                "INSERT INTO CUPTI_ACTIVITY_KIND_RUNTIME VALUES (?,?,?,?,?)", calls[: 2 - pid]
            )
    return path


def test_each_process_has_its_own_gpu_and_its_own_waits(export):
    waiting, free = read_profiles([export])
    assert (waiting.kernel, waiting.gpu, waiting.launches, waiting.time_ms) == ("scale<4>", "t4", 5, 2)
    assert (waiting.grid, waiting.block, waiting.shared_bytes) == ((80, 2, 1), (256, 1, 1), 1536)
    assert [each.timeline.device[-2:] for each in (waiting, free)] == [":0", ":1"]
    assert [each.timeline.wall_ms(np.array([2.0])) for each in (waiting, free)] == pytest.approx(
        [52, 44], 0.01
    )


def test_a_gzipped_export_reads_the_same(export):
    (packed := export.with_suffix(".gz")).write_bytes(gzip.compress(export.read_bytes()))
    assert read_profiles([packed]) == read_profiles([export])


def test_a_graph_that_was_traced_whole_is_one_workload(export):
    with closing(sqlite3.connect(export)) as database, database:
        graphs = "SELECT *, 1 AS graphId FROM CUPTI_ACTIVITY_KIND_KERNEL"
        database.execute(f"CREATE TABLE CUPTI_ACTIVITY_KIND_GRAPH_TRACE AS {graphs}")
        database.execute("DROP TABLE CUPTI_ACTIVITY_KIND_KERNEL")
    graph, _ = read_profiles([export])
    assert (graph.kernel, graph.launches) == ("CUDA graph", 5)
    assert "--cuda-graph-trace node" in graph.notes[0]


@pytest.mark.parametrize(
    ("dropped", "message"),
    [
        (["CUPTI_ACTIVITY_KIND_KERNEL", "CUPTI_ACTIVITY_KIND_RUNTIME"], "holds no CUDA kernel"),
        (["CUPTI_ACTIVITY_KIND_KERNEL"], "recorded nothing on the GPU"),
        (["StringIds"], "nvprof"),
    ],
)
def test_other_databases_are_refused(export, dropped, message):
    with closing(sqlite3.connect(export)) as database, database:
        for table in dropped:
            database.execute(f"DROP TABLE {table}")
    with pytest.raises(DvfsError, match=message):
        read_profiles([export])


def test_a_cut_off_export_is_called_that(export):
    export.write_bytes(export.read_bytes()[:9000])
    with pytest.raises(DvfsError, match="cut off"):
        read_profiles([export])


def test_a_real_export_is_read_without_its_environment(exports, monkeypatch):
    tables, connect = set(), sqlite3.connect

    def watched(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_authorizer(lambda _, table, *__: tables.add(table) or sqlite3.SQLITE_OK)
        return database

    monkeypatch.setattr(sqlite3, "connect", watched)
    profiles = read_profiles([exports / "public" / "nsys-t4.sqlite"])
    assert sum(each.launches for each in profiles) == 3689
    assert sum(each.launches * each.time_ms for each in profiles) == pytest.approx(1131.7, abs=0.05)
    assert "CUPTI_ACTIVITY_KIND_KERNEL" in tables
    assert not tables & {"TARGET_INFO_SYSTEM_ENV", "META_DATA_CAPTURE", "PROCESSES"}
