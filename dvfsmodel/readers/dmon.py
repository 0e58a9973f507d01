"""Logs of `dcgmi dmon` and `nvidia-smi dmon`: a line for each GPU and sample, with spaces between values."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator

from dvfsmodel.errors import DvfsError
from dvfsmodel.profiles.columns import first_known
from dvfsmodel.readers.dcgm import DCGM_COLUMNS, dcgm_fields
from dvfsmodel.readers.logs import Logged, interval_from_energy, log_rows
from dvfsmodel.readers.rows import Row
from dvfsmodel.readers.sheet import Sheet
from dvfsmodel.readers.smi import interval_ms
from dvfsmodel.readers.source import LINE_ENDS, MOST_ROWS, Source, refuse_too_many

log = logging.getLogger(__name__)

_DCGM_HEADER = re.compile(r"\s*#\s*Entity\s+\S", re.IGNORECASE)
_DCGM_SAMPLE = re.compile(r"\s*(?P<entity>GPU(?:-C?I)? +\d+)\s+(?P<cells>.*)", re.IGNORECASE)
_DCGM_UNITS = {
    **dict.fromkeys(["gract", "totec", *DCGM_COLUMNS], ""),
    **dict.fromkeys(["smclk", "saclk", "mmclk", "maclk"], "mhz"),
    **dict.fromkeys(["gputl", "mcutl"], "%"),
    **dict.fromkeys(["power", "pmlmt", "eplmt"], "w"),
}
_SMI_HEADER = re.compile(r"\s*#\s*(?:Date\s+)?(?:Time\s+)?gpu\s.*\b(?:pwr|sm)\b", re.IGNORECASE)
_SMI_SAMPLE = re.compile(r"\s*(?:\d{8}\s+)?(?P<cells>(?:[\d:]{8}\s+)?(?P<entity>\d{1,2})\s.*)")
_SMI_UNITS = {"pwr": "w", "sm": "%", "mem": "%", "mclk": "mhz", "pclk": "mhz"}


def starts_dcgm_dmon(line: str) -> bool:
    return bool(_DCGM_HEADER.match(line))


def starts_smi_dmon(line: str) -> bool:
    return bool(_SMI_HEADER.match(line))


def read_dcgm_dmon(source: Source) -> list[Row]:
    sheets = _samples(source, _DCGM_SAMPLE, source.text.lower().replace("#", " ").split()[1:])
    cards = {entity.removeprefix("GPU "): sheet for entity, sheet in sheets.items() if "-" not in entity}
    if sheets and not cards:
        raise DvfsError(
            f"{source.name} shows only MIG slices. Clocks and power belong to the whole card, so log that "
            "too: dcgmi dmon -i 0,i:0."
        )
    if len(cards) < len(sheets):
        log.info(f"{source.name}: MIG slices share their card's clocks and power, so only the card is read.")
    return log_rows(
        source.name,
        _dcgm_gpus(cards),
        "dcgmi dmon -e 1001,1002,1003,1004,1005,1006,1007,1008,100,101,155,156 -d 100",
        "Its time assumes a sample a second: log fields 155 and 156 for the true interval.",
    )


def read_smi_dmon(source: Source) -> list[Row]:
    header = [name for name in source.text.lower().replace("#", " ").split() if name != "date"]
    gpus = []
    for device, sheet in _samples(source, _SMI_SAMPLE, header).items():
        read = sheet.numbers(_SMI_UNITS)
        columns = {"busy": read["sm"], "memory_busy": read["mem"], "power_w": read["pwr"]}
        columns |= {"core_mhz": read["pclk"], "mem_mhz": read["mclk"]}
        gpus.append(Logged(device, None, columns, interval_ms(sheet.text("time"))))
    return log_rows(
        source.name,
        gpus,
        "nvidia-smi dmon -o T",
        "Its time assumes a sample a second: log with -o T for the true interval.",
    )


def _samples(source: Source, sample_pattern: re.Pattern[str], header: list[str]) -> dict[str, Sheet]:
    name_at = header.index("dvnam") if "dvnam" in header else None
    samples: dict[str, dict[int, list[str]]] = defaultdict(dict)
    for number, line in source.rest:
        if not (sample := sample_pattern.match(line)):
            continue
        cells = sample["cells"].split()
        if name_at is not None:
            name_end = name_at + 1 + len(cells) - len(header)
            cells[name_at:name_end] = [" ".join(cells[name_at:name_end])]
        if len(cells) == len(header):
            samples[" ".join(sample["entity"].upper().split())][number] = cells
        elif line.endswith(LINE_ENDS):  # a monitor is stopped in the middle of its last line
            raise DvfsError(
                f"{source.name}, line {number} has {len(cells)} values, not {len(header)}. Delete it."
            )
        if number - source.line > MOST_ROWS:
            refuse_too_many(source.name)
    return {entity: Sheet.of(source, header, rows) for entity, rows in samples.items()}


def _dcgm_gpus(sheets: dict[str, Sheet]) -> Iterator[Logged]:
    for device, sheet in sheets.items():
        read = sheet.numbers(_DCGM_UNITS)
        columns = dcgm_fields(read) | {
            "busy": first_known(read["gract"], read["gputl"]),
            "memory_busy": read["mcutl"],
            "power_w": read["power"],
            "power_limit_w": first_known(read["eplmt"], read["pmlmt"]),
            "core_mhz": read["smclk"],
            "mem_mhz": read["mmclk"],
            "requested_core_mhz": read["saclk"],
            "requested_mem_mhz": read["maclk"],
        }
        yield Logged(
            device, sheet.text("dvnam")[0], columns, interval_from_energy(read["totec"], read["power"])
        )
