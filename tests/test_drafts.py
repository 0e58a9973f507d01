import pytest

from dvfsmodel.drafts import output_file
from dvfsmodel.errors import DvfsError


def write(path, text, command="profile", **options):
    with output_file(path, command, **options) as draft:
        draft.write_text(text)


def test_a_command_replaces_its_own_file_and_keeps_its_permissions(tmp_path):
    path = tmp_path / "out.csv"
    write(path, "first")
    path.chmod(0o640)
    write(path, "second")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("second", 0o640)


@pytest.mark.parametrize("origin", ["edited", "another command", "measured", "the user"])
def test_any_other_file_needs_force(tmp_path, origin):
    path = tmp_path / "out.csv"
    if origin != "the user":
        write(
            path,
            "old",
            "train" if origin == "another command" else "profile",
            repeatable=origin != "measured",
        )
    if origin in ("edited", "the user"):
        path.write_text("old, and mine")
    with pytest.raises(DvfsError, match="--force"):
        write(path, "new")
    assert path.read_text().startswith("old")
    write(path, "new", force=True)
    assert path.read_text() == "new"


def test_a_link_stays_a_link(tmp_path):
    (link := tmp_path / "link.csv").symlink_to(tmp_path / "real.csv")
    write(link, "text")
    assert (link.is_symlink(), (tmp_path / "real.csv").read_text()) == (True, "text")
