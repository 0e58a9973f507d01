"""Under sudo: going on as the user who asked, with root kept for changing settings and reading counters."""

import logging
import os
import pwd
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from dvfsmodel.device.local import local_gpus
from dvfsmodel.errors import DvfsError

log = logging.getLogger(__name__)

# Where `sudo NAME=value dvfsmodel …` sets one of these, that value wins over the caller's own.
_OWN_PREFIXES = ("CUDA_", "DVFSMODEL_")

_root_environment: dict[str, str] = {}


def become_caller(user: str | None = None) -> None:
    """Continue as `user`, else as the one who called sudo, in the environment that sudo reset.

    Call it before anything looks for a GPU. Files then belong to that user, and no child process is root.
    """
    if os.geteuid() != 0:
        if user and _account(user).pw_uid != os.geteuid():
            raise DvfsError(f"Only root can run as {user}. Leave --user out.")
        return
    _root_environment.update(os.environ, PYTHONDONTWRITEBYTECODE="1")
    callers = _environment_before_sudo() if "SUDO_UID" in os.environ else {}
    os.environ.update(callers | {k: v for k, v in os.environ.items() if k.startswith(_OWN_PREFIXES)})
    if user:
        uid, gid = _account(user)[2:4]
    else:
        uid, gid = (int(os.environ.get(name, 0)) for name in ("SUDO_UID", "SUDO_GID"))
    if uid == 0:
        return
    local_gpus()  # NVML starts while we are root
    os.setgroups([gid])
    with suppress(KeyError):  # a container need not list its users
        account = pwd.getpwuid(uid)
        os.initgroups(account.pw_name, gid)
        if user or not callers:
            os.environ.update(HOME=account.pw_dir, USER=account.pw_name, LOGNAME=account.pw_name)
        log.info("Running as %s. Root is used only to change settings and read counters.", account.pw_name)
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, 0)  # starting a program gives up the saved root for good


def can_be_root() -> bool:
    return 0 in os.getresuid()


@contextmanager
def privileged() -> Iterator[None]:
    """Root again, in root's environment, if `become_caller` gave that up. Otherwise nothing changes."""
    real, effective, saved = os.getresuid()
    if effective == saved:
        yield
        return
    callers = dict(os.environ)
    try:
        os.setresuid(saved, saved, saved)
        _replace_environment(_root_environment)
        yield
    finally:
        _replace_environment(callers)
        os.setresuid(real, effective, saved)


def _replace_environment(variables: Mapping[str, str]) -> None:
    os.environ.clear()
    os.environ.update(variables)


def _account(user: str) -> pwd.struct_passwd:
    try:
        return pwd.getpwnam(user)
    except KeyError:
        raise DvfsError(f"There is no user '{user}' on this machine. Pass another --user.") from None


def _environment_before_sudo() -> dict[str, str]:
    """That of the sudo process which started us. It holds the choice of GPU, and the guard."""
    process = Path("/proc", str(os.getppid()))
    with suppress(OSError):
        while (process / "comm").read_text().strip() != "sudo":
            process = process.with_name((process / "stat").read_text().rpartition(")")[2].split()[1])
        entries = (
            entry.partition("=") for entry in os.fsdecode((process / "environ").read_bytes()).split("\0")
        )
        return {name: value for name, _, value in entries if name}
    return {}
