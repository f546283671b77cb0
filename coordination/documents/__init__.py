"""PDFs, images, office files and web pages: their text, and their pages as pictures."""

from coordination.documents.inputs import is_background, read_inputs
from coordination.documents.kinds import Document, Unreadable, kind_of
from coordination.documents.reading import picture, read, read_html

__all__ = [
    "Document",
    "Unreadable",
    "is_background",
    "kind_of",
    "picture",
    "read",
    "read_html",
    "read_inputs",
]
