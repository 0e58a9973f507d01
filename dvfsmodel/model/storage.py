"""A model's folder. It holds one JSON file, so a single rename replaces a model whole."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dvfsmodel.drafts import draft_of
from dvfsmodel.errors import DvfsError

FORMAT = "dvfsmodel model"
FORMAT_VERSION = 2
MODEL_FILE = "model.json"


def read_document(folder: Path) -> dict[str, Any]:
    path = folder / MODEL_FILE
    if not path.is_file():
        raise DvfsError(
            f"{folder} is not a model: it has no {MODEL_FILE}. `dvfsmodel train -o DIR` writes one."
        )
    try:
        document = json.loads(path.read_bytes())
    except ValueError as error:
        raise DvfsError(f"{path} is damaged ({error}). Copy or train the model again.") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise DvfsError(f"{path} was not written by dvfsmodel. `dvfsmodel train -o DIR` writes a model.")
    if document.get("format_version") not in range(1, FORMAT_VERSION + 1):
        raise DvfsError(
            f"{path} has format version {document.get('format_version')}, and this release reads "
            f"up to {FORMAT_VERSION}. Upgrade dvfsmodel."
        )
    return document


def check_destination(folder: Path) -> None:
    """A model may go into a new or empty folder, or take the place of a model."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return
    try:
        read_document(folder)
    except DvfsError as error:
        raise DvfsError(
            f"{folder} exists and is not a model that this release can replace. "
            "Choose another with -o, or pass --force."
        ) from error


def write_document(folder: Path, parts: Mapping[str, Any], force: bool = False) -> None:
    if not force:
        check_destination(folder)
    document = {"format": FORMAT, "format_version": FORMAT_VERSION, **parts}
    # A line a part, and the provenance spread out for people to read.
    lines = (
        f'"{key}": {json.dumps(part, indent=2 if key == "provenance" else None)}'
        for key, part in document.items()
    )
    text = "{\n" + ",\n".join(lines) + "\n}\n"
    folder.mkdir(parents=True, exist_ok=True)
    with draft_of(folder / MODEL_FILE) as draft:
        draft.write_text(text, encoding="utf-8")
