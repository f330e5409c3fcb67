# The header's constants, by the prefix of their names.

const ERROR = (
    argument = 1, structure = 2, data = 3, format = 4, io = 5, memory = 6, device = 7, callback = 8,
    internal = 9,
)
const ELEMENT = (f32 = 0, f64 = 1, u8 = 2, i32 = 3, i64 = 4)
const FAMILY = (indicator = 0, categorical = 1, binomial = 2, poisson = 3, gaussian = 4, histogram = 5)
const COLUMN = (number = 0, label = 1, boolean = 2, date = 3, timestamp = 4, gap_flag = 5)
const DEVICE = (auto = 0, cpu = 1, cuda = 2)
const PRECISION = (full = 0, fast = 1)
const PRODUCT = (auto = 0, permute = 1, reduce = 2)
const STRUCTURE = (auto = 0, random_trees = 1, hidden_chow_liu = 2, chain = 3, quad_tree = 4, quad_graph = 5)
const LAYER = (
    leaves = 0, decompositions = 1, permute_product = 2, reduce_product = 3, sum = 4, merge_decomps = 5,
    root_sum = 6, class_root = 7, stack = 8, product = 9, mixture = 10, selection = 11,
)
const OUT_OF_DOMAIN = (error = 0, missing = 1, impossible = 2)
const TRANSPOSE = (a = 1, b = 2)
const INIT = (auto = 0, keep = 1, random = 2)
const METHOD = (em = 0, em_blend = 1, hard_em = 2, discriminative = 3)
const STATE = (
    running = 0, stopped_iterations = 1, stopped_converged = 2, stopped_time = 3, stopped_cancelled = 4,
)
