"""The kinds of document by their suffixes, and what to do with those that cannot be read."""

import os

PDF = (".pdf",)
WORD = (".docx", ".docm", ".dotx")
SLIDES = (".pptx", ".pptm", ".ppsx", ".potx")
HTML = (".html", ".htm", ".xhtml")
MAIL = (".eml", ".mht", ".mhtml")
IMAGES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".gif", ".bmp")
# A single file with one of these suffixes is a document, and any other is a table.
NEVER_TABLES = (".md", ".markdown", *PDF, *WORD, *SLIDES, *HTML, *MAIL, *IMAGES)
SUFFIXES = (".txt", ".text", *NEVER_TABLES)
TEXT = (
    *(".txt", ".text", ".md", ".markdown", ".rst", ".log", ".ics", ".vcf", ".srt", ".vtt"),
    *(".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml"),
)

_ADVICE = {
    (".doc", ".dot", ".rtf", ".odt", ".pages", ".wpd"): "save it as .docx or PDF",
    (".ppt", ".pps", ".odp", ".key"): "save it as .pptx or PDF",
    (".msg", ".oft", ".emlx", ".mbox", ".pst", ".ost"): "save each message as .eml",
    (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"): (
        "save it as CSV or PDF, or name it alone as for_each to work on its rows"
    ),
    (".zip", ".7z", ".rar", ".tar", ".gz", ".tgz", ".bz2", ".xz"): "unpack it",
    (".heic", ".heif", ".avif", ".svg", ".psd", ".emf", ".wmf"): "save it as JPEG or PNG",
}


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def advice_for(suffix: str) -> str | None:
    """What to do with a well-known kind of file that cannot be read."""
    return next((advice for kind, advice in _ADVICE.items() if suffix in kind), None)
