"""What the readers refuse. docs/input.md states each figure."""

MIB = 1 << 20

CELL_CHARACTERS = 1_000_000
LINE_CHARACTERS = 16_000_000
COLUMNS = 50_000
LINES_ABOVE_HEADER = 50
JSON_DOCUMENT_CHARACTERS = 128_000_000
WORKBOOK_BYTES = 50 * MIB
# One task reads all of a file that cannot be split. From a Hadoop file system, it also passes
# through the executor's heap in one split.
UNSPLIT_BYTES = 4096 * MIB
UNSPLIT_HADOOP_BYTES = 256 * MIB
