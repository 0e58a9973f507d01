"""The local GPU, ready for a study's kernels."""

from pathlib import Path
from typing import TYPE_CHECKING

from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.prepare import prepare_launches
from dvfsmodel.device.local import LocalGpu, newest_cuda
from dvfsmodel.folders import shipped

if TYPE_CHECKING:
    from dvfsmodel.device.kernel import LoadedKernel


def study_source(name: str) -> Path:
    return shipped("synth_kernels") / "studies" / f"{name}.cu"


class Bench:
    """Times with the collector's own timer, at the clocks that it finds."""

    def __init__(self, local: LocalGpu) -> None:
        from dvfsmodel.device.kernel import use_device
        from dvfsmodel.device.timer import Timer

        use_device(local)
        self.gpu, self._cuda = local.gpu, newest_cuda(local)
        self.timer = Timer()

    def load(self, request: LaunchRequest) -> "LoadedKernel":
        from dvfsmodel.device.kernel import LoadedKernel, release_memory

        release_memory()
        [launch] = prepare_launches(request, self.gpu, newest_cuda=self._cuda)
        return LoadedKernel(launch)
