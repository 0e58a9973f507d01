"""Run the notebooks and store their results in them: python notebooks/refresh.py [NOTEBOOK...]"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

FOLDER = Path(__file__).parent


def executed(path):
    notebook = nbformat.read(path, as_version=4)
    resources = {"metadata": {"path": FOLDER}}
    return NotebookClient(notebook, timeout=900, record_timing=False, resources=resources).execute()


if __name__ == "__main__":
    for path in sys.argv[1:] or sorted(FOLDER.glob("*.ipynb")):
        nbformat.write(executed(path), path)
