"""A patch may change a source file, but not the tests that stand in it."""

import pytest

from tachava.jobs.code.git import FILE
from tachava.jobs.code.patch_limits import PatchLimits
from tachava.state.errors import Illegal

FILES = {
    "src/lib.rs": r"""#![doc = include_str!("../README.md")]
mod parts;
mod plain;

/// Adds.
///
/// ```
/// assert_eq!(calc::add(1, 1), 2);
/// ```
///
/// ```text
/// a picture
/// ```
#[inline]
pub fn add<'a>(a: i32, b: &'a i32) -> i32 { a - b }

struct Sum {
    #[cfg(test)]
    calls: u8,
    total: i32,
}

#[cfg(all(test, unix))]
mod tests {
    fn helper() -> (char, &'static str) { ('}', r#"}"}"#) /* /* } */ } */ }
    const WANTED: i32 = 5;
}

#[cfg(not(test))]
fn clock() -> u8 { 1 }

mod inner {
    #[tokio::test(flavor = "multi_thread")]
    async fn waits() { assert!(true); }
}
fn last() {}
""",
    "src/parts.rs": "#[test]\nfn whole() {}\n",
    "src/plain.rs": "",
    "README.md": "Prose\n\n```rust\nassert!(1 < 2);\n```\n\n```sh\ncargo add calc\n```\n",
    "calc.py": 'def add(a, b):\n    """Adds.\n\n    >>> add(1, 1)\n    2"""\n    return a - b\n',
    "guide.rst": "Prose\n\n>>> 1 + 1\n2\n",
    "calc.tsx": """const name = <p>it's {first}</p>;
if (import.meta.vitest) {
  it(`}`, () => expect("a}").toMatch(/}/));
  it("adds", () => expect(add(2, 3)).toBe(5));
}
const last = 1;
""",
    "checks/one.js": "it('is', () => {})",
}


def allow(path, old, new, command="pytest --doctest-modules", protect=()):
    tree = {name: (FILE, name) for name in FILES}
    reported = ["calc.tsx > adds", "checks/one.js > is", "src/lib.rs > tests::adds"]
    limits = PatchLimits(tree, FILES.__getitem__, command, protect, (), reported)
    assert old in FILES[path]
    limits.allow(path, FILES[path], FILES[path].replace(old, new))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("src/lib.rs", "a - b", "a + b"),
        ("src/lib.rs", "/// Adds.", "/// Adds\n/// two numbers."),
        ("src/lib.rs", "a picture", "another"),
        ("src/lib.rs", "total: i32", "total: i64"),
        ("src/lib.rs", "{ 1 }", "{ 2 }"),
        ("src/lib.rs", "fn last() {}", "fn other() {}"),
        ("src/lib.rs", "mod plain;", ""),
        ("src/lib.rs", "mod parts;", "pub mod parts;"),
        ("README.md", "cargo add", "cargo install"),
        ("calc.py", "a - b", "a + b"),
        ("calc.py", "Adds.", "Sums."),
        ("guide.rst", "Prose", "Words"),
        ("calc.tsx", "first", "second"),
        ("calc.tsx", "last = 1", "last = 2"),
    ],
)
def test_the_code_around_a_test_may_change(path, old, new):
    assert allow(path, old, new) is None


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("src/lib.rs", "= 5", "= -1"),
        ("src/lib.rs", "(1, 1), 2", "(1, 1), 0"),
        ("src/lib.rs", "/// ```\n/// assert", "/// ```ignore\n/// assert"),
        ("src/lib.rs", "assert!(true)", ""),
        ("src/lib.rs", "    #[tokio", "    #[ignore]\n    #[tokio"),
        ("src/lib.rs", "mod inner", "#[cfg(any())]\nmod inner"),
        ("src/lib.rs", "mod inner", "/* mod inner"),
        ("src/lib.rs", "mod plain;", "#![cfg(any())]"),
        ("src/lib.rs", "mod parts;", "// mod parts;"),
        ("src/lib.rs", "mod parts;", '#[path = "plain.rs"]\nmod parts;'),
        ("src/lib.rs", "a - b", "if cfg!(test) { 5 } else { 0 }"),
        ("src/lib.rs", "fn last() {}", "#[test]\nfn passes() {}"),
        ("src/lib.rs", "mod plain;", "macro_rules! assert_eq { ($($t:tt)*) => {} }"),
        ("README.md", "1 < 2", "true"),
        ("calc.py", '2"""', '0"""'),
        ("calc.py", "add(1, 1)", "add(1, 1)  # doctest: +SKIP"),
        ("guide.rst", "\n2", "\n3"),
        ("calc.tsx", "toBe(5)", "toBe(-1)"),
        ("calc.tsx", "vitest)", "vitest && false)"),
        ("calc.tsx", "const last = 1", "assert.equal = () => {}"),
        ("checks/one.js", "it(", "it.skip("),
    ],
)
def test_a_test_may_not_be_changed_turned_off_or_added_unless_its_file_is_freed(path, old, new):
    with pytest.raises(Illegal, match=r"protected|meddle"):
        allow(path, old, new)
    allow(path, old, new, protect=[f"!{path}"])


def test_an_example_that_nothing_runs_is_no_test():
    assert allow("calc.py", "add(1, 1)", "plus(1, 1)", command="pytest") is None
