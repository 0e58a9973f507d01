"""Run the manual's examples and store their output in it: python docs/refresh.py [PAGE...]

A `text` block right after an `sh` or `python` block shows that block's standard output. If its last line is
"…", it keeps its number of lines.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("[!.]*/README.md")), *sorted(ROOT.glob("docs/*.md"))]
EXAMPLE = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>.*?)^```\n(?:\n```text\n(?P<output>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
SEPARATOR = "=== end of example ==="
INTERPRETERS = {
    "sh": (["bash", "-euo", "pipefail", "-c"], f"echo '{SEPARATOR}'\n"),
    "python": ([sys.executable, "-c"], f"print('{SEPARATOR}')\n"),
}


def outputs(text: str, folder: Path) -> dict[int, str]:
    """Each example's output, by its position in the text. Examples of one language run as one script."""
    checkout = folder / "checkout"
    checkout.mkdir()
    for name in ("benchmarks", "data", "examples", "models", "synth_kernels"):
        (checkout / name).symlink_to(ROOT / name)
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "DVFSMODEL_HOME": str(folder / "home"),
        "CUDA_VISIBLE_DEVICES": "",
        "MPLBACKEND": "Agg",
    }
    printed = {}
    for language, (command, ending) in INTERPRETERS.items():
        examples = [each for each in EXAMPLE.finditer(text) if each["language"] == language]
        script = "".join(each["code"] + ending for each in examples)
        run = subprocess.run(
            [*command, script], cwd=checkout, env=environment, capture_output=True, text=True
        )
        if run.returncode:
            raise RuntimeError(run.stderr)
        *parts, _ = run.stdout.split(SEPARATOR + "\n")
        printed |= {each.start(): part for each, part in zip(examples, parts, strict=True)}
    return printed


def refreshed(text: str, folder: Path) -> str:
    printed = outputs(text, folder)

    def with_output(example: re.Match[str]) -> str:
        if example["output"] is None:
            return example[0]
        shown, lines = example["output"].splitlines(), printed[example.start()].splitlines()
        if shown[-1:] == ["…"]:
            lines = [*lines[: len(shown) - 1], "…"]
        return text[example.start() : example.start("output")] + "\n".join([*lines, "```\n"])

    return EXAMPLE.sub(with_output, text)


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or PAGES:
        text = page.read_text(encoding="utf-8")
        if any(example["output"] is not None for example in EXAMPLE.finditer(text)):
            with tempfile.TemporaryDirectory() as folder:
                page.write_text(refreshed(text, Path(folder)), encoding="utf-8")
