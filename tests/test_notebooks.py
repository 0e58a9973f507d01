import nbformat
import pytest

from notebooks.refresh import FOLDER, executed


def pictures(notebook):
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", ()))
    return sum("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_runs_and_is_stored_with_its_pictures(path, request, monkeypatch):
    if "data fetch" in path.read_text(encoding="utf-8"):
        monkeypatch.setenv("DVFSMODEL_DATA", str(request.getfixturevalue("public_data")))
    monkeypatch.delenv("MPLBACKEND", raising=False)
    assert pictures(executed(path)) == pictures(nbformat.read(path, as_version=4)) > 0
