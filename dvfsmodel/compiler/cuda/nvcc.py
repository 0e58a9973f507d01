"""Compiling with nvcc, which takes system headers and host code but needs g++."""

import re
from dataclasses import dataclass
from pathlib import Path

from dvfsmodel.compiler.cuda.diagnostics import compile_error, read_errors
from dvfsmodel.compiler.cuda.frontend import LANGUAGE_FLAGS, LEGACY_HEADER, Source, stand_in
from dvfsmodel.compiler.cuda.library_headers import library_headers
from dvfsmodel.compiler.cuda.thrust_headers import thrust_headers
from dvfsmodel.compiler.processes import run_tool

_FLAGS = (
    *LANGUAGE_FLAGS,
    "--expt-relaxed-constexpr",
    "--extended-lambda",
    "-allow-unsupported-compiler",
    "-DCCCL_DISABLE_CTK_COMPATIBILITY_CHECK",  # installing PyTorch later changes the runtime's headers alone
)
_LIBRARY_BYTES = 1 << 18
_MAIN = "command line"
_STUBS = "stubs" + "/up" * 8  # deep enough for a header named ../../common/x.h
_USUAL_INCLUDES = "".join(f"#include <c{name}>\n" for name in ("stdint", "stdio", "float", "assert"))
_MISSING_HEADER = re.compile(r"fatal error: (.+): No such file or directory")
_ENTERED_FILE = re.compile(r'^# 1 "(.*)" 1$', re.MULTILINE)  # a system header's marker goes on with a 3
_LINKED_FOLDER = re.compile(r'(?<=")include(\d+)(?=/)|^include(\d+)(?=/)', re.MULTILINE)


@dataclass(frozen=True)
class Nvcc:
    program: Path
    target: str
    folder: Path  # empty, and ours to write in

    def read(self, text: str, include_dirs: list[Path]) -> Source:
        self.write_main(text)
        # Links keep the user's folder names away from the shell that nvcc runs its steps in.
        for number, include_dir in enumerate(include_dirs):
            (self.folder / f"include{number}").symlink_to(include_dir)
        source = self._preprocess(include_dirs, [])
        if not (headers := library_headers(source) | thrust_headers(source)):
            return source
        for header, declarations in headers.items():
            self._supply(header, declarations)
        return self._preprocess(include_dirs, list(source.missing_headers))

    def _preprocess(self, include_dirs: list[Path], missing: list[str]) -> Source:
        while True:
            succeeded, output = self.run("-E", *self.search_path(include_dirs), "main.cu", "-o", "main.ii")
            if succeeded:
                break
            header = _MISSING_HEADER.search(output)
            if not header or header[1] in missing or not self._supply(header[1], stand_in(header[1])):
                raise compile_error(read_errors(self.unlinked(output, include_dirs)), missing, output)
            missing.append(header[1])
        text = (self.folder / "main.ii").read_text("utf-8", "surrogateescape")
        text = self.unlinked(text, include_dirs) if include_dirs else text
        entered = set(_ENTERED_FILE.findall(text))
        cuda = next(str(Path(file).parent) for file in entered if file.endswith("/crt/host_config.h"))
        theirs = Path(cuda).parent, LEGACY_HEADER.parent
        user_files = {file for file in entered if not any(map(Path(file).is_relative_to, theirs))}
        libraries = _library_files(user_files, include_dirs)
        return Source(
            text=text,
            user_files=frozenset({_MAIN, *user_files}) - libraries,
            library_files=libraries,
            missing_headers=tuple(missing),
        )

    def to_ptx(self, text: str, *, debug: bool) -> tuple[str | None, str]:
        stem = "debug" if debug else "kernels"
        (self.folder / f"{stem}.cup").write_text(text, "utf-8", "surrogateescape")
        detail = "-G" if debug else "-lineinfo"
        succeeded, output = self.run("-ptx", detail, "-Xcudafe=--error_limit=10000", f"{stem}.cup")
        return (self.folder / f"{stem}.ptx").read_text("utf-8", "replace") if succeeded else None, output

    def write_main(self, text: str) -> None:
        (self.folder / "main.cu").write_text(f'#line 1 "{_MAIN}"\n{text}', "utf-8", "surrogateescape")

    def run(self, *words: str, virtual: bool = False) -> tuple[bool, str]:
        """A `virtual` target gets no machine code."""
        target = self.target.replace("sm", "compute") if virtual else self.target
        return run_tool([self.program, f"-arch={target}", *_FLAGS, *words], self.folder)

    def search_path(self, include_dirs: list[Path]) -> list[str]:
        return [*(f"-Iinclude{number}" for number in range(len(include_dirs))), f"-isystem={_STUBS}"]

    def unlinked(self, output: str, include_dirs: list[Path]) -> str:
        return _LINKED_FOLDER.sub(lambda link: str(include_dirs[int(link[1] or link[2])]), output)

    def _supply(self, header: str, text: str) -> bool:
        """Put `text` in the place of a missing header, unless its name leads out of the folder."""
        (self.folder / _STUBS).mkdir(parents=True, exist_ok=True)
        stub = (self.folder / _STUBS / header).resolve()
        if inside := stub.is_relative_to((self.folder / "stubs").resolve()):
            stub.parent.mkdir(parents=True, exist_ok=True)
            stub.write_text(_USUAL_INCLUDES + text)
        return inside


def _library_files(files: set[str], include_dirs: list[Path]) -> frozenset[str]:
    """The headers of each subfolder of an `-I` folder that brings as much as CUTLASS or Eigen does."""
    by_folder: dict[Path, list[str]] = {}
    for file in files:
        for include_dir in include_dirs:
            if (
                Path(file).parent != include_dir
                and Path(file).is_relative_to(include_dir)
                and not file.endswith(".cu")
            ):
                by_folder.setdefault(include_dir / Path(file).relative_to(include_dir).parts[0], []).append(
                    file
                )
    large = (
        some
        for some in by_folder.values()
        if sum(Path(file).stat().st_size for file in some) > _LIBRARY_BYTES
    )
    return frozenset(file for some in large for file in some)
