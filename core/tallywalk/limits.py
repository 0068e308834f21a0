"""The stated limits on input. Past one, the input is refused with a SpecError."""

DOMAIN_SIZE = 65_535  # a state is stored as uint16, and the last value means "not yet set"
LOG_WEIGHT = 1e6  # largest |ln weight| of one factor; the kernels treat far lower values as zero weight
SUM_TOTAL = 2**60  # largest |total| of a Sum, after decimals are scaled to integers
BLOCK_VALUES = 65_536  # joint values of a block that Gibbs resamples
FILE_BYTES = 128 * 2**20  # size of a file, after decompression
