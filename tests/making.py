"""Builds documents in code, with libraries other than those that read them."""

import io
import random
import zipfile
from email.message import EmailMessage
from pathlib import Path

import docx
import pptx
from PIL import Image, ImageDraw
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas

from tachava.files.documents import documents
from tachava.files.source import TableSource

WORDS = "the parties agree that each notice under this contract must reach their usual office"


def read(content, name):
    """The document that a folder with this file gives."""
    Path("in").mkdir(exist_ok=True)
    Path("in", name).write_bytes(content.encode() if isinstance(content, str) else content)
    return next(own for own in documents(TableSource(file="in"), []) if own.name == name)


def lines(document):
    assert document.problem is None
    return [" ".join(line.split()) for line in document.text.splitlines() if line.strip()]


def prose(count, words=7, seed=0):
    rng = random.Random(seed)
    return [" ".join(rng.sample(WORDS.split(), words)) for _ in range(count)]


def saved(thing, *format, **options):
    thing.save(file := io.BytesIO(), *format, **options)
    return file.getvalue()


def scan(seed=0):
    """A picture of a printed page."""
    image = Image.new("RGB", (600, 850), "white")
    for number, line in enumerate(prose(20, seed=seed)):
        ImageDraw.Draw(image).text((40, 60 + 35 * number), line, "black", font_size=20)
    return image


def drawn_pdf(*pages, **options):
    """Each page is a list of (x, y, text), of images that fill it, and of functions that draw."""
    canvas = Canvas(file := io.BytesIO(), invariant=True, **options)
    for page in pages:
        canvas.setFont("Helvetica", 10)
        for item in page:
            if isinstance(item, Image.Image):
                canvas.drawImage(ImageReader(item), 0, 0, 595, 842)
            elif callable(item):
                item(canvas)
            else:
                canvas.drawString(*item)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


def column(texts, x=50, top=700):
    return [(x, top - 13 * number, text) for number, text in enumerate(texts)]


def word(*paragraphs):
    document = docx.Document()
    for text in paragraphs:
        document.add_paragraph(text)
    return saved(document)


def slides(*titles):
    deck = pptx.Presentation()
    for title in titles:
        deck.slides.add_slide(deck.slide_layouts[5]).shapes.title.text = title
    return saved(deck)


def mail(body, attachments=(), **options):
    message = EmailMessage()
    message["From"], message["Subject"] = "Zoë <zoe@example.com>", "Café bill"
    message.set_content(body, **options)
    for name, content in dict(attachments).items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message


def repacked(content, part, chunks):
    """The archive with other bytes in one part."""
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as new,
    ):
        for name in old.namelist():
            with new.open(name, "w") as own:
                own.writelines(chunks if name == part else [old.read(name)])
    return file.getvalue()


def each_kind(text):
    """By name, a file of each kind that holds one line of text."""
    page = f"<p>{text.replace('&', '&amp;').replace('<', '&lt;')}</p>"
    return {
        "a.docx": word(text),
        "a.eml": bytes(mail(text)),
        "a.html": page.encode(),
        "a.pdf": drawn_pdf(column([text])),
        "a.pptx": slides(text),
        "a.txt": text.encode(),
    }
