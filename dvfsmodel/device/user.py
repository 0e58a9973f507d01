"""Under sudo: going on as the user who asked, with root kept for changing settings and reading counters."""

import os
import pwd
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from dvfsmodel.device.local import local_gpus
from dvfsmodel.errors import DvfsError

# Where `sudo NAME=value dvfsmodel …` sets one of these, that value wins over the caller's own.
_OWN_PREFIXES = ("CUDA_", "DVFSMODEL_")

_root_environment: dict[str, str] = {}
# Only where we stay root: the keywords with which `subprocess` starts a program as the caller.
_caller: dict[str, Any] = {}


def become_caller(user: str | None = None) -> None:
    """Continue as `user`, else as the one who called sudo, in the environment that sudo reset.

    Call it before anything looks for a GPU. Files then belong to that user, and no child process is root.
    """
    if os.geteuid() != 0:
        if user and _account(user).pw_uid != os.geteuid():
            raise DvfsError(f"Only root can run as {user}. Leave --user out.")
        return
    before_sudo = _environment_before_sudo() if "SUDO_UID" in os.environ else {}
    os.environ.update(_own(before_sudo) | _own(os.environ))
    ids = _account(user)[2:4] if user else [int(os.environ.get(name, 0)) for name in ("SUDO_UID", "SUDO_GID")]
    uid, gid = ids
    if uid == 0:
        return
    environment, groups = os.environ | before_sudo | _own(os.environ), [gid]
    with suppress(KeyError):  # a container need not list its users
        account = pwd.getpwuid(uid)
        groups = os.getgrouplist(account.pw_name, gid)
        if user or not before_sudo:
            environment |= {"HOME": account.pw_dir, "USER": account.pw_name, "LOGNAME": account.pw_name}
    local_gpus()  # NVML starts while we are root
    own_gid, own_groups = os.getegid(), os.getgroups()
    _switch(uid, gid, groups)
    if all(os.access(path, os.R_OK) for path in (os.__file__, __file__, sys.executable)):
        path = os.pathsep.join(filter(None, (os.environ.get("PATH"), environment.get("PATH"))))  # for ncu
        _root_environment.update(os.environ, PATH=path, PYTHONDONTWRITEBYTECODE="1")
        _replace_environment(environment)
    else:  # this Python is root's alone
        os.setresuid(0, 0, 0)
        _switch(0, own_gid, own_groups)
        _caller.update(user=uid, group=gid, extra_groups=groups, env=environment)


def program_keywords(variables: Mapping[str, str]) -> dict[str, Any]:
    """For `subprocess`: a program runs as the caller, with the caller's variables and these."""
    return _caller | {"env": {**_caller.get("env", os.environ), **variables}}


def would_run_as_root() -> bool:
    return os.geteuid() == 0 and not _caller


def give_to_caller(path: Path) -> None:
    """For what we have just made."""
    if _caller:
        os.lchown(path, _caller["user"], _caller["group"])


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


def _switch(uid: int, gid: int, groups: list[int]) -> None:
    os.setgroups(groups)
    os.setresgid(gid, gid, gid)
    os.setresuid(uid, uid, 0)  # starting a program gives up the saved root for good


def _own(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name.startswith(_OWN_PREFIXES)}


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
