"""A script that confines its own process, and only then loads the user's program into it.

As the program is a shared library, nothing needs `execve`, and its constructors come after the filter too.
The script imports nothing of dvfsmodel. Its one argument holds the settings, as JSON.
"""

import ctypes
import errno
import json
import os
import resource
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

LARGEST_FILE_BYTES = 1 << 28  # of each of the files in memory that take the program's output
MOST_THREADS = 1 << 14  # of this user, all programs together

_ALLOWED = """
    read readv pread64 write writev pwrite64 lseek close dup dup2 dup3 ftruncate getdents64 getcwd chdir
    stat lstat fstat newfstatat statx access faccessat faccessat2 readlink readlinkat
    brk mmap munmap mprotect mremap futex set_robust_list rseq sched_yield sched_getaffinity exit exit_group
    rt_sigaction rt_sigprocmask rt_sigreturn sigaltstack restart_syscall setitimer
    clock_gettime clock_getres gettimeofday time times getrusage getrandom uname sysinfo
    getpid gettid getuid geteuid getgid getegid getcpu getrlimit
"""
# These seem to succeed and do nothing: a folder for the output is made, and a pause is over at once.
_IGNORED = "mkdir mkdirat fsync fdatasync madvise nanosleep clock_nanosleep"
_SAFE_FCNTL = (0, 1, 2, 3, 1030)  # F_DUPFD, F_GETFD, F_SETFD, F_GETFL and F_DUPFD_CLOEXEC
_CLONE_THREAD = 0x10000
_PR_SET_PDEATHSIG = 1


def limit_resources(processor_s: int, memory_bytes: int) -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for kind, limit in (
        (resource.RLIMIT_CPU, processor_s),
        (resource.RLIMIT_AS, memory_bytes),
        (resource.RLIMIT_FSIZE, LARGEST_FILE_BYTES),
        (resource.RLIMIT_NPROC, MOST_THREADS),
        (resource.RLIMIT_CORE, 0),
    ):
        current = resource.getrlimit(kind)[1]
        lowest = limit if current == resource.RLIM_INFINITY else min(limit, current)
        resource.setrlimit(kind, (lowest, lowest))


def restrict_files() -> None:
    """Where the kernel has Landlock: nothing can be written, and of the devices only a few can be read."""
    import landlock

    try:
        ctypes.set_errno(0)
        rules = landlock.Ruleset()
    except (landlock.LandlockError, ValueError):  # the latter, where it cannot read the kernel's version
        return
    devices = [Path("/dev", name) for name in ("null", "zero", "random", "urandom", "shm")]
    for path in [*(entry for entry in Path("/").iterdir() if entry.name != "dev"), *devices]:
        with suppress(OSError):
            rules.allow(path, rules=landlock.FSAccess.READ_FILE | landlock.FSAccess.READ_DIR * path.is_dir())
        ctypes.set_errno(0)  # the library takes an earlier call's error for a failure
    rules.apply()


def system_call_filter() -> Any:
    """Whatever is not listed fails with EPERM. The only files open for writing are pipes and memory."""
    import pyseccomp as seccomp

    calls = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))
    for action, names in (seccomp.ALLOW, _ALLOWED), (seccomp.ERRNO(0), _IGNORED):
        for name in names.split():
            if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:  # each processor lacks some
                calls.add_rule(action, name)
    # runtime/files.h takes the opens that trap.
    checked = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC | os.O_NOCTTY
    calls.add_rule(seccomp.ALLOW, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, checked, os.O_NOCTTY))
    calls.add_rule(seccomp.TRAP, "openat", seccomp.Arg(2, seccomp.MASKED_EQ, os.O_NOCTTY, 0))
    # A filter cannot read the flags of clone3, so the C library is made to fall back on clone.
    calls.add_rule(seccomp.ERRNO(errno.ENOSYS), "clone3")
    calls.add_rule(seccomp.ALLOW, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, _CLONE_THREAD))
    calls.add_rule(seccomp.ALLOW, "tgkill", seccomp.Arg(0, seccomp.EQ, os.getpid()))  # abort()
    calls.add_rule(seccomp.ALLOW, "prlimit64", seccomp.Arg(0, seccomp.EQ, 0), seccomp.Arg(2, seccomp.EQ, 0))
    for command in _SAFE_FCNTL:
        calls.add_rule(seccomp.ALLOW, "fcntl", seccomp.Arg(1, seccomp.EQ, command))
    return calls


def main(settings: dict[str, Any]) -> None:
    """Any failure ends the process before the program is loaded."""
    sys.path[:] = settings["path"]
    calls = system_call_filter()
    runtime = ctypes.CDLL(settings["runtime"], ctypes.RTLD_GLOBAL)
    prepare, run = runtime.dvfsmodel_prepare, runtime.dvfsmodel_run
    words = (ctypes.c_char_p * (len(settings["words"]) + 1))(*map(os.fsencode, settings["words"]))
    prepare(*settings["pipes"], settings["is_second"], settings["quiet_s"])
    limit_resources(settings["processor_s"], settings["memory_bytes"])
    restrict_files()
    calls.load()
    run(os.fsencode(settings["program"]), len(settings["words"]), words)


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
