import numpy as np
import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.cuda import toolchain
from dvfsmodel.compiler.launch import LaunchRequest, dim3
from dvfsmodel.compiler.prepare import prepare_launches


@pytest.fixture(scope="session")
def source(tmp_path_factory):
    """Write CUDA text to a file of its own. The same text gives the same file, and so one compilation."""
    paths = {}

    def write(text, name="kernel.cu"):
        if (text, name) not in paths:
            paths[text, name] = tmp_path_factory.mktemp("source") / name
            paths[text, name].write_bytes(text.encode())
        return paths[text, name]

    return write


@pytest.fixture(scope="session")
def launches(source):
    """The launches of some CUDA text or of a file, by kernel name."""

    def prepare(code, gpu="h100", grid=None, block=None, **fields):
        fields.setdefault("runs_main", False)
        path = source(code) if isinstance(code, str) else code
        request = LaunchRequest(path=path, grid=dim3(grid, "grid"), block=dim3(block, "block"), **fields)
        return {launch.name: launch for launch in prepare_launches(request, get_gpu(gpu))}

    return prepare


@pytest.fixture(scope="session")
def integers():
    """A launch's 4-byte arguments, read as ints, by name."""

    def read(launch):
        return {
            item.name: int(np.frombuffer(item.data, "i4")[0])
            for item in launch.arguments
            if len(item.data) == 4
        }

    return read


@pytest.fixture
def no_host_compiler(monkeypatch):
    monkeypatch.setattr(toolchain.shutil, "which", lambda name: None)
    monkeypatch.delenv("NVCC_CCBIN", raising=False)
    assert toolchain.find_nvcc() is None


@pytest.fixture(params=["nvcc", "nvrtc"])
def either_compiler(request):
    if request.param == "nvrtc":
        request.getfixturevalue("no_host_compiler")
    elif not toolchain.find_nvcc():
        pytest.skip("nvcc needs g++")


@pytest.fixture
def nvcc():
    if not toolchain.find_nvcc():
        pytest.skip("nvcc needs g++")
