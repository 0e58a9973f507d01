"""Writing the measurements table. docs/formats.md describes it; readers/table.py reads it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from dvfsmodel.drafts import output_file
from dvfsmodel.profiles.profile import Profile
from dvfsmodel.tables.csv_text import write_columns
from dvfsmodel.tables.records import to_record
from dvfsmodel.tables.timelines import place_on


def _records(profiles: Sequence[Profile]) -> Iterator[dict[str, Any]]:
    """A record for each workload at each setting. `variant` numbers those of one name and shape."""
    names = Counter((profile.kernel, profile.gpu) for profile in profiles)
    shapes = Counter((profile.kernel, profile.gpu, profile.grid, profile.block) for profile in profiles)
    # A row with no shape would be read as one of its namesakes.
    alike = {
        (kernel, gpu)
        for (kernel, gpu, grid, _), count in shapes.items()
        if (count if grid else names[kernel, gpu]) > 1
    }
    numbered = Counter[tuple[str, str | None]]()
    runs = {each: number for number, each in enumerate(dict.fromkeys(row.timeline for row in profiles))}
    for profile in profiles:
        name = profile.kernel, profile.gpu
        numbered[name] += 1
        for row in profile.rows:
            record = to_record(row)
            record["variant"] = numbered[name] if name in alike else None
            record["operator_work"] = row.operation and _json(row.operation)
            record["timeline"] = row.timeline and _json(
                place_on(row.timeline, row.timeline_index, runs[profile.timeline])
            )
            yield record


def write_table(
    profiles: Sequence[Profile], path: Path, force: bool = False, *, repeatable: bool = True
) -> None:
    """Without `force`, it replaces only a `repeatable` table that it wrote itself, whole or not at all."""
    names = [*to_record(Profile(kernel="")), "variant"]
    names += ["operator_work"] * any(each.operation for each in profiles)
    names += ["timeline"] * any(each.timeline for each in profiles)
    with (
        output_file(path, "profile", force, repeatable=repeatable) as draft,
        draft.open("w", encoding="utf-8", newline="") as stream,
    ):
        write_columns(names, _records(profiles), stream)


def _json(value: object) -> str:
    return msgspec.json.encode(value, enc_hook=float).decode()
