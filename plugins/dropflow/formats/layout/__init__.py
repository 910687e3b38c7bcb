"""Which rows of delimited text or of a sheet are the table: preamble, header, body and footer.

A row is left out only on plain evidence, and a note says so. A row in doubt refuses the file.
"""

from dropflow.formats.layout.body import body_blocks
from dropflow.formats.layout.head import Layout, find_layout
from dropflow.formats.layout.rows import SAMPLE_ROWS, Row

__all__ = ["SAMPLE_ROWS", "Layout", "Row", "body_blocks", "find_layout"]
