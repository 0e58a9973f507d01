import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared"


@pytest.fixture(scope="session", autouse=True)
def _safe_environment(tmp_path_factory):
    """No test may change a real clock or touch the user's cache."""
    os.environ["DVFSMODEL_NO_CLOCK_CHANGES"] = "1"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or every command would compile the package again
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore Ctrl-C
    os.environ["DVFSMODEL_CACHE"] = str(tmp_path_factory.mktemp("cache"))
    os.environ["DVFSMODEL_HOME"] = str(tmp_path_factory.mktemp("home"))


def _shared(name):
    if not (SHARED / name).is_dir():
        pytest.skip(f"the public files are not at ../shared/{name}")
    return SHARED / name


@pytest.fixture(scope="session")
def public_data():
    return _shared("data")


@pytest.fixture(scope="session")
def exports():
    return _shared("exports")


@pytest.fixture(scope="session")
def cli():
    """Run the real command in its own process."""

    def run(*words, cwd=ROOT, env=None):
        command = [sys.executable, "-m", "dvfsmodel", *map(str, words)]
        environment = os.environ | {"PYTHONPATH": str(ROOT)} | (env or {})
        return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=600)

    return run
