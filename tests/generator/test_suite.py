import json
import math
from collections import Counter
from dataclasses import replace

import pytest

from dvfsmodel.catalogue.lookup import get_gpu
from dvfsmodel.compiler.launch import LaunchRequest
from dvfsmodel.compiler.manifest import read_manifest, write_manifest
from dvfsmodel.errors import DvfsError
from dvfsmodel.generator.families import make_family, read_families
from dvfsmodel.generator.mix import CLASSES
from dvfsmodel.generator.recipe import KNOBS
from dvfsmodel.generator.source import render
from dvfsmodel.generator.suite import default_families, plan_suite, write_plans, write_suite

H100 = get_gpu("h100")


@pytest.fixture(scope="module")
def suite():
    return plan_suite(default_families(), H100)


def test_the_default_suite_uses_every_class_and_every_knob(suite):
    assert {kind for plan in suite for kind in plan.counts} == set(CLASSES)
    assert {knob for plan in suite for knob in plan.recipe.changed_knobs} == set(KNOBS)
    waves = [plan.grid / plan.resident_blocks / H100.sms for plan in suite]
    assert sum(wave < 1 for wave in waves) > 40
    assert sum(1 < wave < 4 and 0.1 < wave % 1 < 0.6 for wave in waves) > 20


def test_the_quick_suite_is_a_part_of_the_full_one(suite):
    quick = plan_suite(default_families(), H100, quick=True)
    assert 35 <= len(quick) <= 50
    assert all(plan in suite for plan in quick)


def test_the_seed_decides_the_suite(suite):
    assert plan_suite(default_families(), H100) == suite
    other = plan_suite(default_families(), H100, seed=1)
    assert sum(ours.recipe != theirs.recipe for ours, theirs in zip(suite, other, strict=True)) > 400


def test_the_h100_and_h200_run_the_same_launches(suite):
    assert list(map(render, plan_suite(default_families(), get_gpu("h200")))) == list(map(render, suite))


@pytest.mark.parametrize(
    ("name", "lacking"), [("gtx980", {"fp16", "tensor"}), ("p100", {"tensor"}), ("v100", set())]
)
def test_the_suite_is_sized_for_the_card_and_leaves_out_what_it_lacks(name, lacking):
    gpu = get_gpu(name)
    plans = plan_suite(default_families(), gpu)
    assert len(plans) >= 400
    assert {kind for plan in plans for kind in plan.counts} == set(CLASSES) - lacking
    assert max(plan.shared_bytes for plan in plans) <= 1024 * gpu.sm.block_shared_kib
    assert max(sum(plan.buffer_bytes.values()) for plan in plans) <= 32 * 1024 * gpu.l2_kib


@pytest.mark.parametrize(
    ("capability", "sms", "l2_mib", "bus_bits", "mem_mhz"),
    [(5.2, 8, 1, 128, 3500), (7.5, 40, 4, 256, 5000), (8.9, 58, 48, 192, 6250), (12.0, 170, 96, 512, 14000)],
)
def test_cards_outside_the_catalogue_get_the_whole_suite(suite, capability, sms, l2_mib, bus_bits, mem_mhz):
    facts = {"sms": sms, "l2_kib": 1024 * l2_mib, "bus_bits": bus_bits, "default_mem_mhz": mem_mhz}
    gpu = replace(H100, compute_capability=capability, **facts)
    assert len(plan_suite(default_families(), gpu)) == len(suite)


def test_choices_are_dealt_evenly():
    table = {"count": 24, "mix": {"fp32": 1}, "ilp": [1, 2, 4, 8], "time_us": list(range(50, 74))}
    plans = plan_suite([make_family("even", table)], H100)
    assert Counter(plan.recipe.ilp for plan in plans) == {1: 6, 2: 6, 4: 6, 8: 6}


def test_each_class_has_a_like_part_in_the_even_mixes(suite):
    uses = Counter(kind for plan in suite if plan.name.startswith("mixed") for kind in plan.recipe.mix)
    assert len(uses) == 10
    assert min(uses.values()) > 0.7 * max(uses.values())


def test_a_family_does_not_depend_on_the_others(suite):
    assert plan_suite(default_families()[-1:], H100) == suite[-default_families()[-1].count :]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[a\n", "is not TOML"),
        ("", "from 1 to 10,000"),
        ("[a]\nmix = {fp32 = 1}\ncount = 10001", "from 1 to 10,000"),
        ("count = 3", r"\[count\]: A family is a \[table\]"),
        ("[a]\nmix = 'fp32'", "weights by class"),
        ("[a]\nmix = {fp32 = [1, 'x']}", "weight of fp32"),
        ("[a]\nmix = {fp32 = 1}\nipl = 2", r"\[a\]: 'ipl' is not a knob.* ilp"),
        ("[a]\nmix = {fp32 = 1}\nilp = [1, 99]", "not 99"),
        ("[a]\nmix = {fp32 = 1}\nilp = []", "empty list"),
        ("[a]\nmix = {fp32 = 1}\ncount = 0", "from 1 up"),
        ("['../a']\nmix = {fp32 = 1}", "A name is a letter"),
        ("[a]\nmix = {fp32 = 1}\ncount = 3\nilp = [1, 2]", "only 2 different kernels"),
        ("[a]\nmix = {tensor = 1}\ndivergence = 2", "a_000: tensor and shuffle need the whole warp"),
        ("[a]\nmix = {dram = 1}\nwaves = 1\ntrips = 1", "L2 would serve the dram accesses"),
        ("[a]\nmix = {shared_atomic = 1}\natomic_addresses = 1048576", "does not fit on an SM"),
    ],
)
def test_a_faulty_suite_is_refused_with_the_place_and_cause(tmp_path, text, message):
    path = tmp_path / "suite.toml"
    path.write_text(text)
    with pytest.raises(DvfsError, match=message):
        plan_suite(read_families(path), H100)


def test_the_manifest_reads_back_and_can_be_written_again(tmp_path):
    write_suite(tmp_path, H100, quick=True, seed=1)
    requests = write_suite(tmp_path, H100, quick=True)
    assert read_manifest(tmp_path) == requests
    assert all(request.synthetic and request.kernel in request.path.read_text() for request in requests)


def test_files_of_the_user_are_never_overwritten(tmp_path):
    own = tmp_path / "mixed_000.cu"
    own.write_text("// mine")
    with pytest.raises(DvfsError, match=r"mixed_000\.cu was edited, or not written by"):
        write_suite(tmp_path, H100, quick=True)
    write_manifest(tmp_path, [LaunchRequest(path=own.rename(tmp_path / "mine.cu"))])
    with pytest.raises(DvfsError, match=r"manifest\.json was edited, or not written by"):
        write_suite(tmp_path, H100, quick=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["manifest.json", "mine.cu"]


def test_an_edit_is_kept_unless_forced_and_a_half_written_folder_is_finished(tmp_path):
    plans = plan_suite(default_families(), H100, quick=True)
    first, second, *_ = requests = write_plans(tmp_path, plans)
    whole = first.path.read_text()
    first.path.write_text(whole + "// tuned\n")
    with pytest.raises(DvfsError, match=r"was edited.*--force"):
        write_plans(tmp_path, plans)
    assert first.path.read_text().endswith("// tuned\n")
    write_plans(tmp_path, plans, force=True)
    for cut in (first.path, tmp_path / "manifest.json"):
        cut.write_bytes(cut.read_bytes()[:100])
    second.path.unlink()
    assert write_plans(tmp_path, plans) == requests == read_manifest(tmp_path)
    assert first.path.read_text() == whole


def test_the_command_writes_one_mix(cli, tmp_path):
    words = (
        "generate --gpu gtx980 --mix fp32=3,dram=1,tensor=1 --set occupancy=0.5,gather=dram --set waves=1.5"
    )
    done = cli(*words.split(), "--format", "json", cwd=tmp_path)
    [record] = json.loads(done.stdout)
    assert (record["one_trip"], record["occupancy"]) == ("fp32=24 dram=8", 0.5)
    assert record["grid"] == math.ceil(1.5 * 4 * 16)
    assert "leaving out tensor, which the gtx980 lacks" in done.stderr
    assert "scatter(" in (tmp_path / "suite" / f"{record['kernel']}.cu").read_text()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--mix fp32", "NAME=VALUE"),
        ("--mix fp32=1,fp32=2", "given twice"),
        ("--set ilp=2", "Add --mix"),
        ("--mix fp32=1 --set mix=dram", "not by --set"),
        ("--mix tensor=1 --gpu p100", "none of the classes"),
        ("--suite absent.toml", "absent.toml"),
    ],
)
def test_the_command_fails_with_one_message_and_writes_nothing(cli, tmp_path, words, message):
    done = cli("generate", *words.split(), cwd=tmp_path)
    assert done.returncode == 1
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not any(tmp_path.iterdir())
