"""A file keeps its characters, its encoding, its byte order mark and its line endings."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from repositories import CALC, TESTS, edit, git, needs_sandbox, patch, repository, write

from tachava.jobs.code import actions
from tachava.jobs.code.encoding import decoded

JAPANESE = "合計金額を計算して、結果を画面に表示する"
# The encoding, the text's first line, and a word that an edit adds.
FILES = [
    ("cp1252", "# Café", "5 €"),
    ("latin-1", "# coding: latin-1 (Größe)", "naïve"),
    ("latin-1", "# -*- coding: latin-1 -*-", "é"),
    ("cp437", "#!/bin/python\n# coding=cp437 é", "½"),
    ("utf-16-le", "\ufeff# Café", "日本"),
    ("utf-16-be", "\ufeff# Café", "😀"),
    ("utf-16-le", "# Café", "é"),
    ("utf-32-le", "\ufeff# Café", "é"),
    ("utf-8", "\ufeff# Café", "→"),
    ("utf-8", "# plain, with an escape \x1b[0m", "→"),
    ("utf-8", "<?xml version='1.0' encoding='utf-16'?>", "é"),
    ("shift_jis", f"# {JAPANESE}", "表"),
    ("cp1251", "# Функция складывает два числа и возвращает сумму", "ёж"),
]


@pytest.mark.parametrize("ending", ["\n", "\r\n"], ids=["LF", "CRLF"])
def test_each_encoding_lasts_through_read_search_edit_and_write(workspace, ending):
    def saved(text, encoding):
        return text.replace("\n", ending).encode(encoding)

    own = workspace({f"f{n}.py": saved(f"{f[1]}\n{CALC}", f[0]) for n, f in enumerate(FILES)})
    for n, (encoding, first, word) in enumerate(FILES):
        path, shown, new = f"f{n}.py", first.removeprefix("\ufeff"), f"a + b  # {word}"
        assert own.look(f"read(path={path!r})") == f"--- {path}\n{shown}\n{CALC.rstrip()}"
        line = shown.rpartition("\n")[2]
        assert f"{path}:{shown.count(chr(10)) + 1}:{line}" in own.look(f"search(text={line[2:]!r})")
        wanted = saved(f"{first}\n{CALC}".replace("a - b", new), encoding)
        assert own.bytes_after(edit("a - b", new, path)) == wanted
        assert own.bytes_after(write(path, f"{shown}\n{CALC}".replace("a - b", new))) == wanted


@needs_sandbox
def test_the_commit_holds_the_file_in_its_own_encoding(solve):
    text = f"# coding: cp1252\nNAME = 'Café'\n{CALC}"
    repo = repository({"calc.py": text.encode("cp1252"), "test_calc.py": TESTS})
    mended = text.replace("a - b", "a + b  # déjà 5 €")
    output = solve(repo, patch(write("calc.py", mended)), settings={"strategy": "single"})
    assert "NAME = 'Café'" in output["model"].calls[0].last
    made = git(repo, "show", f"{output['result']['branch']}:calc.py")
    assert made.encode(errors="surrogateescape") == mended.encode("cp1252")


def test_a_sparse_western_file_is_read_as_windows_1252_and_that_is_listed(workspace):
    texts = ["a=Prix: 5 £ à Noël", "a=Café", "a=“Größe”", "a=não"]
    own = workspace({f"{n}.txt": f"{text}\r\n".encode("cp1252") for n, text in enumerate(texts)})
    for n, text in enumerate(texts):
        assert own.look(f"read(path='{n}.txt')").endswith(text)
        made = own.bytes_after(write(f"{n}.txt", f"{text}, été\n"))
        assert made == f"{text}, été\r\n".encode("cp1252")
    assert len(own.workspace.assumptions()) == len(texts)


@needs_sandbox
def test_an_uncertain_encoding_is_among_the_result_s_assumptions(solve):
    files = {"calc.py": CALC, "test_calc.py": TESTS, "menu.ini": "a=Café\n".encode("cp1252")}
    change = patch(edit("a - b", "a + b"), edit("Café", "Crème", "menu.ini"))
    output = solve(repository(files), change, settings={"strategy": "single"})
    assert output["status"] == "succeeded"
    assert any("menu.ini is in the encoding cp1252" in note for note in output["assumptions"])


def test_one_line_of_another_script_is_read_among_much_code(workspace):
    own = workspace({"a.py": f"# {JAPANESE}\n{CALC * 100}".encode("shift_jis")})
    assert JAPANESE in own.look("read(path='a.py')") and not own.workspace.assumptions()


def test_git_s_attribute_sets_an_encoding(workspace):
    files = {"a.ru": "a=Да\n".encode("cp1251"), "b.ru": "b=1\n"}
    own = workspace({".gitattributes": "*.ru encoding=cp1251\n", **files})
    assert own.bytes_after(edit("Да", "Нет", "a.ru")) == "a=Нет\n".encode("cp1251")
    assert own.bytes_after(edit("1", "Да", "b.ru")) == "b=Да\n".encode("cp1251")
    assert not own.workspace.assumptions()


def test_a_character_that_the_encoding_cannot_hold_is_refused(workspace):
    files = {"a.py": "# coding: latin-1\nx = 1\n", "b.py": "# coding: cp932\nx = 1\n"}
    own = workspace(files)
    assert "latin-1, which cannot hold '€' (U+20AC)" in own.refusal(edit("x", "€", "a.py"))
    # This codec writes the sign, and reads it back as another.
    assert "cannot hold '¢'" in own.refusal(edit("x", "¢", "b.py"))


def test_bytes_that_cannot_be_read_stay_and_bar_a_whole_write(workspace):
    data = b"# coding: utf-8\n# Caf\xe9\nx = 1\n"
    own = workspace({"a.py": data})
    assert "Caf\ufffd" in own.look("read(path='a.py')")
    assert own.bytes_after(edit("x = 1", "x = 2", "a.py")) == data.replace(b"1\n", b"2\n")
    assert "use edit" in own.refusal(write("a.py", "# coding: utf-8\n# Caf\ufffd\nx = 2\n"))


def test_a_file_with_lone_carriage_returns_keeps_them(workspace):
    own = workspace({"a.txt": b"one\rtwo\r"})
    assert own.bytes_after(write("a.txt", "one\n2\n3\n")) == b"one\r2\r3\r"


def test_each_line_that_stays_keeps_its_own_ending():
    assert actions.written("a\r\n\r\nb\n\nc\n", "a\n\nB\n\nc\n") == "a\r\n\r\nB\n\nc\n"


def test_a_character_with_two_spellings_keeps_the_one_that_it_had():
    data = b"\xfb\xfc \xee\xe0 = 1 \x87\x90\n\xfb\xfc\n"
    file = decoded(data, "cp932")
    assert file.text.encode("cp932") != data
    assert file.encoded(file.text.replace("1", "22")) == data.replace(b"1", b"22")


GUESSES = ["utf-8", "cp1252", "cp1251", "cp932", "gb18030", "cp949", "big5", "euc_jp"]
FOREIGN = st.lists(st.integers(0x80, 0xFF) | st.sampled_from(b"ab\\\n"), max_size=12).map(bytes)


@given(FOREIGN, FOREIGN, st.sampled_from(GUESSES))
def test_untouched_bytes_stay_whatever_encoding_was_guessed(before, after, guess):
    data = before + b"    x = 1;    " + after + b"    \n"
    file = decoded(data, guess)
    assert file.encoded(file.text.replace("x = 1", "x = 2")) == data.replace(b"x = 1", b"x = 2")
