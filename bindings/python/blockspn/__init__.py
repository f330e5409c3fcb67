"""Sum-product networks, with exact queries and EM training.

    model = blockspn.learn(data)
    model.log_likelihood(data)

Data has one record per row. It is a NumPy array, a `Table`, or a pandas, Polars or pyarrow table.
"""

from ._builder import Builder
from ._c import ffi as _ffi
from ._c import lib as _lib
from ._callbacks import Interrupted
from ._errors import Error
from ._evaluator import Evaluator
from ._fit import fit, learn
from ._log_matmul import log_matmul
from ._model import Bins, Layer, Model, import_deeprob, load
from ._progress import Progress
from ._queries import AnomalyScores, Moments, Oddity, Queries
from ._schema import Column, Schema
from ._table import Table, read_csv
from ._trainer import Trainer
from ._variables import Variable, infer_variables

__version__: str = _ffi.string(_lib.bspn_version()).decode()

__all__ = [
    "AnomalyScores",
    "Bins",
    "Builder",
    "Column",
    "Error",
    "Evaluator",
    "Interrupted",
    "Layer",
    "Model",
    "Moments",
    "Oddity",
    "Progress",
    "Queries",
    "Schema",
    "Table",
    "Trainer",
    "Variable",
    "fit",
    "import_deeprob",
    "infer_variables",
    "learn",
    "load",
    "log_matmul",
    "read_csv",
]
