import pytest

from tachava.files import textfile
from tachava.files.textfile import read_text
from tachava.state.errors import InputError

TEXT = "Add 5 € for the café\nHalve it\n"
UNICODE = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", UNICODE)
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, mark, newline):
    path = tmp_path / "steps.txt"
    path.write_bytes((mark + TEXT.replace("\n", newline)).encode(encoding))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"\x89PNG\r\n\x1a\n\x00\x00\x00\rIHDR", "binary"),
        (b"Add 1\nAdd 2 \x00\n", "control character"),
        ("Add 1".encode("utf-16")[:-1], "damaged"),
        (b"{\\rtf1 Add 1}", "formatted document"),
        (b"x" * 101, "larger than"),
    ],
)
def test_what_is_not_plain_text_is_refused(tmp_path, monkeypatch, data, message):
    monkeypatch.setattr(textfile, "MAX_BYTES", 100)
    path = tmp_path / "steps.txt"
    path.write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_text(path)


def test_a_path_that_is_no_readable_file_is_named(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    for name, cause in [("gone.txt", "no such file"), ("", "directory"), ("loop", "be read")]:
        with pytest.raises(InputError, match=cause) as caught:
            read_text(tmp_path / name)
        assert str(caught.value).startswith(f"{tmp_path / name}: ")
