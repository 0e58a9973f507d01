"""The lines that `recommend` prints, and what they do when a shell runs them on the fake."""

import subprocess
from dataclasses import replace

import pytest

from dvfsmodel.catalogue.gpu import ClockPair
from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.device import commands
from dvfsmodel.device.commands import slurm_commands, smi_commands
from dvfsmodel.errors import DvfsError
from tests.fake_gpu.fake_machine import AMPERE, H100, HERE

TWO_MEMORY_CLOCKS = replace(get_gpu("a100"), compute_capability=8.6, mem_clocks_mhz=(5001, 9251))


@pytest.fixture(autouse=True)
def _no_local_gpu(monkeypatch):
    monkeypatch.setattr(commands, "local_gpus", list)


@pytest.mark.parametrize(
    ("gpu", "clocks", "options"),
    [
        (get_gpu("p100"), (1012, 715), ["--applications-clocks=715,1012"]),
        (get_gpu("v100"), (1200, 877), ["--lock-gpu-clocks=1200,1200"]),
        (TWO_MEMORY_CLOCKS, (1470, 9251), ["--lock-gpu-clocks=1470,1470"]),
        (TWO_MEMORY_CLOCKS, (1470, 5001), ["--lock-gpu-clocks=1470,1470", "--lock-memory-clocks=5001,5001"]),
    ],
)
def test_each_card_gets_the_options_that_it_has_and_memory_is_locked_only_to_lower_it(gpu, clocks, options):
    lines = smi_commands(gpu, ClockPair(*clocks)).apply
    assert lines == tuple(f"nvidia-smi -i 0 {option}" for option in ("--persistence-mode=1", *options))


@pytest.mark.parametrize(
    ("version", "gpu", "clocks", "option"),
    [
        ("23.11.4", get_gpu("v100"), (1200, 877), "1200,memory=877"),
        ("", get_gpu("v100"), (1200, 877), "1200,memory=877"),
        ("26.05.1", get_gpu("v100"), (1200, 877), "1200"),
        ("26.05.1", get_gpu("h100"), (1200, 2619), "1200"),
        ("26.11.0", TWO_MEMORY_CLOCKS, (1470, 5001), "1470,memory=5001"),
        ("26.05.1", get_gpu("p100"), (1012, 715), None),
    ],
)
def test_slurm_gets_the_form_that_its_version_takes(monkeypatch, version, gpu, clocks, option):
    monkeypatch.setenv("PATH", str(HERE / "bin"))
    monkeypatch.setenv("FAKE_SLURM_VERSION", version)
    if option:
        assert slurm_commands(gpu, ClockPair(*clocks)).lines == (f"--gpu-freq={option}",)
    else:
        with pytest.raises(DvfsError, match="cannot lock"):
            slurm_commands(gpu, ClockPair(*clocks))


def test_slurm_cannot_set_a_limit():
    with pytest.raises(DvfsError, match="no option for a GPU's power limit"):
        slurm_commands(get_gpu("h100"), power_limit_w=400)


def test_the_lines_act_on_cudas_card_last_on_a_headless_machine_and_can_be_undone(fake_machine):
    machine = fake_machine(AMPERE, H100 | {"persistent": False})
    before = machine.state["cards"]
    script = """
from dvfsmodel.device.commands import ClockPair, local_gpus, smi_commands
result = smi_commands(local_gpus()[0].gpu, ClockPair(1200, 2619), 400)
"""
    apply, undo, _ = machine.evaluate(script, env={"CUDA_VISIBLE_DEVICES": "1"})

    def after(*lines):
        """With a last call that changes nothing, but finds what the card has kept."""
        subprocess.run(["sh", "-ec", "\n".join([*lines, "nvidia-smi"])], env=machine.environment, check=True)
        return machine.state["cards"]

    assert after(*apply[1:]) == before  # without the first line, the card forgets
    other, chosen = after(*apply)
    assert (other, chosen["core_lock"], chosen["power_limit_w"]) == (before[0], 1200, 400)
    assert after(*undo) == before


@pytest.mark.parametrize("words", [smi_commands, slurm_commands])
def test_clocks_that_the_driver_may_not_list_come_with_a_warning(monkeypatch, words):
    monkeypatch.setattr(commands, "slurm_version", lambda: (23, 11))
    for name, is_doubted in ("gtx980", True), ("v100", False):
        notes = words(get_gpu(name), get_gpu(name).default_clocks).notes
        assert ("SUPPORTED_CLOCKS" in " ".join(notes)) == is_doubted
