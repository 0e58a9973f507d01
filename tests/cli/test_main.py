import json
import re

import pytest

import dvfsmodel
from dvfsmodel.cli.clock_options import parse_clocks, parse_slowdown
from dvfsmodel.cli.main import COMMANDS
from dvfsmodel.cli.output import Format, print_records
from dvfsmodel.curves.choice import checked_slowdown


@pytest.mark.parametrize("command", ["", *COMMANDS, "clocks reset", "data fetch"])
def test_every_help_has_an_example(cli, command):
    result = cli(*command.split(), "--help")
    assert result.returncode == 0
    assert "Example" in result.stdout
    assert not re.search(r"<(bool|str|int|float|[pP]ath|list)\b[^,]|\.\.\.\]\.\.\.", result.stdout)


def test_results_are_utf_8_under_any_locale(cli):
    result = cli("predict", "examples/trace.json", env={"PYTHONIOENCODING": "ascii"})
    assert (result.returncode, "µs" in result.stdout) == (0, True)


def test_version(cli):
    assert cli("--version").stdout == f"dvfsmodel {dvfsmodel.__version__}\n"


def test_gpus_lists_every_card_with_its_sources(cli):
    rows = json.loads(cli("gpus", "--format", "json").stdout)
    assert {row["gpu"] for row in rows} >= {
        "v100",
        "p100",
        "gtx980",
        "titanx",
        "a100",
        "h100",
        "h200",
        "l40s",
    }
    assert all(row["sources"] for row in rows)


def test_clocks_and_limits_as_people_type_them():
    assert parse_clocks("900, 1200MHz,900", "core") == [900, 1200]
    assert checked_slowdown(parse_slowdown("5%")) == parse_slowdown("0.05") == 0.05
    for text in ("5", "-1%", "fast"):
        with pytest.raises(dvfsmodel.DvfsError, match="5%"):
            parse_slowdown(text)


def test_a_name_stays_text_in_a_table(capsys):
    print_records([{"kernel": "[red]k\x1b[2J"}], Format.table)
    assert capsys.readouterr().out.splitlines()[1] == "[red]k [2J"
