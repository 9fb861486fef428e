import pytest

from tachava.jobs.taskfile.steplist import step_lines, step_list


def steps(text):
    return [step for _, step in step_lines(text)]


NUMBERS = ["{}. ", "{}) ", "({}) ", "{}: ", "{} - ", "{}\t", "{}. [X] "]
BULLETS = ["", "- ", "* ", "+ ", "• ", "– ", "  - ", "- [ ] ", "[x] "]
WORDS = ["Step {}: ", "step {}. ", "Step {} - ", "**Step {}:** "]


@pytest.mark.parametrize("marker", NUMBERS + BULLETS + WORDS)
def test_list_markers_go_and_the_instructions_numbers_stay(marker):
    wanted = ["Add 10", "-5 from it", "1.5 times it", "3 more"]
    assert steps("\n\n".join(marker.format(i) + s for i, s in enumerate(wanted, 1))) == wanted


@pytest.mark.parametrize(
    "line",
    [
        "-5 from it",
        "- 5",
        "-  $5",
        "* 2",
        "+ 0.5",
        "1.5 times it",
        "10 - value",
        "3:30 is the time",
        "Step 3 metres north",
        "Step 1.5 m back",
        "# of items times 2",
    ],
)
def test_a_sign_or_number_of_the_instruction_is_kept(line):
    assert steps(f"Start with 7\n{line}") == ["Start with 7", line]


def test_headings_comments_and_rules_are_not_steps():
    text = "# Plan\n\n---\n<!-- draft -->\n1.Add\u00a01\n```\n-\nStep 2:\nHalve it"
    assert list(step_lines(text)) == [(5, "Add 1"), (9, "Halve it")]


def test_only_a_list_with_markers_has_lines_that_continue():
    assert steps("- Add 1\n  and 2\n- Add 3") == ["Add 1 and 2", "Add 3"]
    assert steps("Add 1\n  Add 2\n#3 pays 5") == ["Add 1", "Add 2", "#3 pays 5"]


def test_a_heading_over_all_steps_is_the_title_and_any_other_goes_with_its_steps():
    text = "# In cents\nAdd 1\n## Till 1\nAdd 5\n## Till 2\n### Refunds\nAdd 5\n## Later"
    assert step_list(text, is_markdown=True) == (
        [
            (2, "Add 1"),
            (4, "Add 5 (under the heading: Till 1)"),
            (7, "Add 5 (under the heading: Till 2 > Refunds)"),
        ],
        "In cents",
        [(8, "## Later")],
    )
