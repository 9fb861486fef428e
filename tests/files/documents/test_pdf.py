"""A PDF is read as a person sees it, and a page whose text cannot be trusted goes as an image."""

import pytest
from making import column, drawn_pdf, lines, prose, read, scan
from reading import pdf
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader

AT = {"x": 150, "y": 695, "height": 18, "fontSize": 8}
FIELDS = {
    "Ada Lovelace": lambda c: c.acroForm.textfield("Ada Lovelace", name="f", **AT),
    "Oslo": lambda c: c.acroForm.choice("Oslo", options=["Bern", "Oslo"], name="f", **AT),
    "Bern": lambda c: c.acroForm.listbox("Bern", options=["Bern", "Oslo"], name="f", **AT),
    "☒": lambda c: c.acroForm.checkbox(checked=True, name="f", x=150, y=695, size=14),
    "☐": lambda c: c.acroForm.checkbox(checked=False, name="f", x=150, y=695, size=14),
    "Typed on": lambda c: c.textAnnotation("Typed on", (150, 695, 250, 711)),
}


@pytest.mark.parametrize("value", FIELDS)
def test_what_is_filled_in_stands_beside_its_label(value):
    page = [(50, 700, "Answer:"), (50, 670, "Date:"), FIELDS[value]]
    # reportlab fails to write a FreeText annotation.
    content = drawn_pdf(page).replace(b"/Subtype /Text", b"/Subtype /FreeText")
    assert lines(read(content, "a.pdf")) == [f"Answer: {value}", "Date:"]


def test_only_the_chosen_radio_button_is_ticked():
    def buttons(canvas):
        for y, name in ((700, "Cash"), (670, "Card")):
            canvas.acroForm.radio(name, name == "Card", name="pay", x=50, y=y - 4, size=14)
            canvas.drawString(70, y, name)

    assert lines(read(drawn_pdf([buttons]), "a.pdf")) == ["☐ Cash", "☒ Card"]


def test_a_field_with_no_label_has_its_name_and_a_comment_is_marked():
    page = [FIELDS["Oslo"], lambda canvas: canvas.textAnnotation("Check this", (9, 9, 30, 30))]
    assert lines(read(drawn_pdf(page), "a.pdf")) == ["f: Oslo", "[Comment] Check this"]


@pytest.mark.parametrize("by_column", [False, True])
@pytest.mark.parametrize("details", ["Rent", "illicit little lilies in Lillie's lift, till July"])
@pytest.mark.parametrize(("x", "heading"), [(350, "Paid out"), (450, "Paid in")])
def test_an_amount_stays_under_its_heading(x, heading, details, by_column):
    cells = [(50, 700, "Details"), (350, 700, "Paid out"), (450, 700, "Paid in")]
    cells += [(50, 685, details), (x, 685, "120.00")]
    head, row = read(drawn_pdf(sorted(cells) if by_column else cells), "a.pdf").text.splitlines()
    assert row.index("120.00") == head.index(heading)


def test_values_that_are_drawn_after_all_labels_stand_beside_their_own():
    page = column(["Customer number", "Invoice number"]) + column(["4711", "2024-17"], 200)[::-1]
    found = lines(read(drawn_pdf(page), "a.pdf"))
    assert found == ["Customer number 4711", "Invoice number 2024-17"]


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("places", [(50, 310), (30, 220, 410)])
def test_columns_of_prose_are_read_one_after_the_other(places, across):
    texts = [prose(12, 5, seed=x) for x in places]
    page = [line for x, own in zip(places, texts, strict=True) for line in column(own, x)]
    page = sorted(page, key=lambda line: -line[1]) if across else page
    found = lines(read(drawn_pdf([(150, 760, "Terms"), *page]), "a.pdf"))
    assert found == ["Terms", *(line for own in texts for line in own)]


@pytest.mark.parametrize("is_after_both", [False, True])
def test_a_paragraph_below_the_left_column_is_read_where_it_was_drawn(is_after_both):
    left, right, below = column(prose(8, 5)), column(prose(8, 5, 1), 310), [(50, 560, "The end")]
    page = left + right + below if is_after_both else left + below + right
    assert lines(read(drawn_pdf(page), "a.pdf")) == [text for _, _, text in page]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_text_on_its_side_is_read_in_order(degrees):
    page = [lambda c: (c.translate(300, 400), c.rotate(degrees)), *column(prose(3), 0, 0)]
    assert lines(read(drawn_pdf(page), "a.pdf")) == prose(3)


@pytest.mark.parametrize("stamp", [[], [(50, 20, "Scanned with an app")], [(50, 400, "PAID")]])
def test_a_scan_is_an_image_whatever_is_stamped_on_it(stamp):
    found = read(drawn_pdf([scan(), *stamp]), "a.pdf")
    assert (found.text, len(found.media)) == ("[Page 1 is attached as image 1.]", 1)


def test_each_page_is_judged_by_itself_and_keeps_its_number():
    found = read(drawn_pdf(column(["First"]), [scan()], [], column(["Last"])), "a.pdf")
    assert lines(found) == ["First", "[Page 2 is attached as image 1.]", "Last"]
    assert [found.text[start:][:4] for start in found.pages] == ["Firs", "[Pag", "Last", "Last"]
    assert [note[-9:] for note in found.notes] == ["images: 2", " blank: 3"]


def test_a_scan_with_a_text_layer_is_read_as_text():
    found = read(drawn_pdf([scan(), *column(prose(20))]), "a.pdf")
    assert lines(found) == prose(20) and not found.media


def test_a_receipt_that_is_pasted_below_text_comes_with_the_text():
    page = [*column(prose(8)), lambda c: c.drawImage(ImageReader(scan()), 50, 100, 300, 425)]
    found = read(drawn_pdf(page), "a.pdf")
    assert lines(found)[1:] == prose(8) and len(found.media) == 1


def with_glyphs(text, names):
    """A PDF whose font gives the letters from A on these names."""
    font = f"/Helvetica/Encoding<</Differences[65{names}]>>"
    return pdf(text).replace(b"/Helvetica", font.encode())


@pytest.mark.parametrize(
    "content",
    [
        with_glyphs("ABAB", "/G21/G45"),
        with_glyphs("The Anal Agure", "/ligature7"),
        pdf("/G21/G45/G33"),
        pdf("(cid:3)(cid:17)"),
    ],
    ids=["glyphs", "ligature", "names", "cids"],
)
def test_garbled_text_is_not_passed_on(content):
    found = read(content, "a.pdf")
    assert (found.text, len(found.media)) == ("[Page 1 is attached as image 1.]", 1)
    assert "garbled" in found.notes[0]


def test_ligatures_become_their_letters():
    assert lines(read(with_glyphs("The Anal Boor", "/fi/fl"), "a.pdf")) == ["The final floor"]


def test_a_password_to_open_is_a_fault_and_one_against_printing_is_none():
    page = column(["Secret"])
    assert "password" in read(drawn_pdf(page, encrypt="word"), "a.pdf").problem
    limited = StandardEncryption("", "owner", canPrint=0)
    assert lines(read(drawn_pdf(page, encrypt=limited), "a.pdf")) == ["Secret"]
