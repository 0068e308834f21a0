"""The stated limits on input. Past one, the input is refused with a SpecError."""

DOMAIN_SIZE = 65_535  # a state is stored as uint16, and the last value means "not yet set"
LOG_WEIGHT = 1e6  # largest |ln weight| of one factor; the kernels treat far lower values as zero weight
SUM_TOTAL = 2**60  # largest |total| of a Sum, after decimals are scaled to integers
BLOCK_VALUES = 65_536  # joint values of a block that Gibbs resamples
FILE_BYTES = 128 * 2**20  # size of a file, after decompression

YAML_DEPTH = 50  # lists and mappings inside one another
YAML_VALUES = 1_000_000  # values in one spec, an alias counting as all that it stands for
EXPRESSION_LENGTH = 500_000  # characters
EXPRESSION_DEPTH = 150  # operations inside one another; also the nesting of a value
WORK = 200_000_000  # steps to evaluate the params, and again to ground; a step is about one operation or 6 bytes
TEXT_LENGTH = 1_000  # of text that an expression joins or repeats
INTEGER_BITS = 400_000
VARIABLES = 2_000_000
TABLE_SIZE = 2**20  # entries of one table, totals of one function of sums, or rows of one rewrite rule
DISTINCT_ENTRIES = 10**8  # of one all_different: items times values times the fewer of values and twice the items
GENERATED_GRAPH_SIZE = 3_000_000  # vertices plus edges
FILE_ITEMS = 10**7  # lines of a data file, and also its words or cells, or the entries of its arrays
FILE_VERTICES = 10**6  # vertices of a graph, or variables of a model, in a data file
FILE_EDGES = 2 * 10**6  # distinct edges of a graph in a data file
MARKUP_BYTES = 16 * 2**20  # size of a GraphML, GML or BIF file, whose parsers hold the whole tree
JSON_DEPTH = 50  # lists and objects inside one another, in a data file
UAI_SCOPE = 32  # variables of one table in a UAI or BIF file; each is an axis of an array
FILE_ROWS = 2 * 10**6  # rows of a CSV file
QUESTIONS = 100_000  # observables in one spec, with the members of families; also derived values, and events
LEVELS = 65_536  # totals of the sums behind an observable, for `--by`
LEAST_ERROR = 1e-100  # epsilon and delta, whose squares must not underflow
SWEEP_RUNS = 10_000  # combinations in the sweep of one spec
BATCH_RUNS = 100_000  # runs in one batch
SAMPLED_VALUES = 10**8  # samples times variables, in one call of `sample`
PACKED_GRAPH_LENGTH = 300_000  # characters of one graph in graph6 or sparse6
