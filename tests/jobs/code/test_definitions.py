"""Each language's definitions are found with their lines, their owners and the names they use."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tachava.jobs.code.definitions import outline

pytest.importorskip("tree_sitter")

SOURCES = {
    "a.py": (
        "from b import helper as h\nLIMIT = 3\n\n# Why.\n@cached\nclass Box:\n    '''Doc.'''\n\n"
        "    @property\n    def size(self):\n        return h(LIMIT)  # not other\n",
        [("LIMIT", 2, 2), ("Box", 4, 6), ("Box.size", 9, 11)],
    ),
    "a.js": (
        "const { helper } = require('./b');\nexport const LIMIT = 3;\nclass Box {\n  size() {\n"
        "    return helper(LIMIT); // not other\n  }\n}\nmodule.exports.open = () => 1;\n"
        "describe('a box', () => {\n  it('is empty', () => {\n    open();\n  });\n});\n",
        [
            *[("LIMIT", 2, 2), ("Box", 3, 3), ("Box.size", 4, 6), ("open", 8, 8)],
            *[("a box", 9, 9), ("a box.is empty", 10, 12)],
        ],
    ),
    "a.ts": (
        "import { helper } from './b';\nexport interface Sized {\n  n: number;\n}\n/** Why. */\n"
        "export class Box<T> {\n  private size(): number {\n    return helper(LIMIT);\n  }\n}\n",
        [("Sized", 2, 4), ("Box", 5, 6), ("Box.size", 7, 9)],
    ),
    "a.tsx": (
        "import { helper } from './b';\nexport default function size() {\n"
        "  return <p>{helper(LIMIT)}</p>;\n}\n",
        [("size", 2, 4)],
    ),
    "a.rs": (
        "use b::helper;\npub struct Box<T>(T);\nimpl<T> Sized for Box<T> {\n    /// Why.\n"
        "    fn size(&self) -> u8 {\n        helper(LIMIT)\n    }\n}\n#[cfg(test)]\nmod tests {\n"
        "    #[test]\n    fn is_empty() {}\n}\n",
        [
            *[("Box", 2, 2), ("Box", 3, 3), ("Box.size", 4, 7)],
            *[("tests", 9, 10), ("tests.is_empty", 11, 12)],
        ],
    ),
    "a.go": (
        "package a\n\nconst LIMIT = 3\n\ntype Box struct {\n\tn int\n}\n\n// Why.\n"
        "func (b *Box) size() int {\n\treturn b.helper(LIMIT)\n}\n",
        [("LIMIT", 3, 3), ("Box", 5, 7), ("size", 9, 12)],
    ),
}


@pytest.mark.parametrize("path", SOURCES)
def test_definitions_have_their_lines_and_the_names_that_they_use(path):
    text, expected = SOURCES[path]
    first, *rest = outline(path, text).definitions
    named = [own for own in rest if own.name]
    found = [(f"{d.owner.name}.{d.name}" if d.owner else d.name, d.first, d.last) for d in named]
    assert found == expected and first.is_import
    (size,) = (own for own in named if own.name == "size")
    assert {"helper", "LIMIT"} <= {*size.uses} and "other" not in size.uses


@settings(max_examples=60, derandomize=True)
@given(st.sampled_from([*SOURCES]), st.integers(0, 250), st.integers(0, 30), st.text(max_size=5))
def test_broken_code_still_gives_definitions_that_do_not_overlap(path, start, length, junk):
    text = SOURCES[path][0][:start] + junk + SOURCES[path][0][start + length :]
    found = outline(path, text).definitions
    lines = [line for own in found for line in range(own.first, own.last + 1)]
    assert lines == sorted({*lines}) and all(own.text in text for own in found)


def test_a_file_of_another_language_is_one_definition():
    (whole,) = outline("A.java", "class A {\n  int size() { return helper(); }\n}\n").definitions
    assert (whole.first, whole.last) == (1, 3) and "helper" in whole.uses
