"""Sizes past which input is refused at once. Each sits well above every published architecture."""

MAX_TEXT_BYTES = 16 * 2**20
MAX_NESTING = 32
MAX_LAYERS = 100_000
MAX_PARAMETERS = 4_000_000_000
MAX_INTEGER = 2**31 - 1
MAX_STRIDE = 4096
MAX_SIZE = 2**62
MAX_LINE_LENGTH = 10_000
MAX_ERRORS = 200
