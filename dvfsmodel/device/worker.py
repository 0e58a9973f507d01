"""Kernels run in a process of their own: a fault spoils a CUDA context for good, and a hang never returns."""

import subprocess
from multiprocessing import Pipe
from typing import Any, Self

from dvfsmodel.compiler.launch import Launch
from dvfsmodel.device.children import child_environment, python_module
from dvfsmodel.device.local import LocalGpu
from dvfsmodel.device.options import AS_FOUND, KernelFailure, Method, Setting
from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.profile import Profile

# For starting CUDA and filling buffers, CuPy's first compilations included.
SETUP_TIMEOUT_S = 300.0


class Worker:
    def __init__(self, local: LocalGpu) -> None:
        self._local = local
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns at once, so that CUDA can start while the caller compiles."""
        if self._process is None:
            self._connection, theirs = Pipe()
            with theirs:
                self._process = subprocess.Popen(
                    python_module("dvfsmodel.device.serve", theirs.fileno(), self._local.uuid),
                    env=child_environment(self._local.uuid),
                    pass_fds=[theirs.fileno()],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,  # a kernel's printf, thousands of times over
                    process_group=0,  # Ctrl-C is the parent's to handle
                )
            self._ready = False

    def stop(self) -> None:
        if self._process is not None:
            with self._process, self._connection:
                self._process.kill()
            self._process = None

    def measure(self, launch: Launch, method: Method, request: Setting = AS_FOUND) -> Profile:
        """Time, power and clocks of the launch. `request` is what the caller has set the clocks to."""
        self.wait_until_ready()
        try:
            self._connection.send((launch, method, request))
            profile: Profile = self._reply()
            return profile
        except TimeoutError:
            failure = KernelFailure(
                f"{launch.name} hangs: it had not finished after {method.timeout_s:g} s and was stopped. "
                "Check the arguments that bound its loops."
            )
        except (EOFError, ConnectionError):
            failure = KernelFailure(f"{launch.name} crashed the process that ran it. Check its launch.")
        except KernelFailure as reported:
            failure = reported
        self.stop()
        raise failure

    def found_setting(self) -> Setting:
        """What the card runs at when nothing more is asked of it."""
        self.wait_until_ready()
        self._connection.send(None)
        found: Setting = self._first_reply()
        return found

    def wait_until_ready(self) -> None:
        self.start()
        self._ready = self._ready or self._first_reply()

    def _first_reply(self) -> Any:
        """One that no user's kernel has a part in."""
        try:
            return self._reply()
        except (TimeoutError, EOFError) as error:
            raise DvfsError("CUDA did not start. `dvfsmodel doctor` says what is missing.") from error

    def _reply(self) -> Any:
        """The child says, as a number, how many seconds its next step may take."""
        message: Any = SETUP_TIMEOUT_S
        while isinstance(message, float):
            if not self._connection.poll(message):
                raise TimeoutError
            message = self._connection.recv()
        if isinstance(message, DvfsError):
            raise message
        return message
