"""How large a file's parts may be. docs/formats.md states the same figures."""

MIB = 1 << 20

MAX_COLUMNS = 1_500  # Postgres allows 1,600, and the table also has columns of ours and of earlier files
MAX_CELL_BYTES = 16 * MIB
MAX_ROW_BYTES = 32 * MIB

# A packed file may unpack to this many times its size, and always to the allowance.
MAX_UNPACK_RATIO = 200
UNPACK_ALLOWANCE = 256 * MIB
MAX_WORKBOOK_BYTES = 2048 * MIB  # a workbook's text is held in memory
MAX_ZIP_MEMBERS = 1_000

MAX_SHEET_ROWS = 1_048_576  # Excel's own limit
# A sheet is held as a rectangle. That may have this many places for each cell, and always the allowance.
MAX_SHEET_SPARSENESS = 4
SHEET_ALLOWANCE = 8_000_000


def unpacked_limit(packed_bytes: int) -> int:
    return max(UNPACK_ALLOWANCE, packed_bytes * MAX_UNPACK_RATIO)


def in_mib(size: int) -> str:
    return f"{size // MIB:,} MiB"
