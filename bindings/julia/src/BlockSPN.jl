"""
Sum-product networks, with exact likelihoods and EM training.

```julia
model = fit(data)
logpdf(model, data)
```

Data is a matrix with one observation per column, or a vector for a single observation. A cell that is
`missing` or `NaN` is marginalised out. Variables and layers count from 1; categories are 0, 1, 2 and so on.

Data may also have names: a named tuple of columns, a [`Table`](@ref) from [`read_csv`](@ref), or a named
tuple of values for a single record.
"""
module BlockSPN

using Dates: Dates, Date, DateTime
using Libdl: Libdl
using LinearAlgebra: Adjoint, Transpose
using Random: Random, AbstractRNG, default_rng, rand!
using Serialization: Serialization, AbstractSerializer

export BlockSPNError, Builder, Evaluator, Model, Progress, Trainer, Variable
export fit, infer_variables, accumulate_statistics!, update!
export logpdf, logpdf!, log_conditional, log_interval, posterior, quantiles, moments
export cell_log_conditionals, anomaly_scores, impute, impute!, mpe, mpe!
export rand!, layer_log_values, layer_log_gradients, log_matmul
export device, set_model!, set_out_of_domain!
export add_leaves!, add_decompositions!, add_permute_product!, add_reduce_product!, add_sum!
export add_merge_decomps!, add_root_sum!, add_class_root!, add_stack!, add_product!, add_mixture!
export add_selection!, set_parameters!
export variables, num_variables, num_parameters, parameters, with_parameters, bins
export num_layers, root_layer, layer_kind, layer_inputs, layer_grid, block_width, block_scope
export save_model, load_model, import_deeprob, export_deeprob, export_dot
export Column, Schema, Table, schema, with_schema
export read_csv, write_csv, select_columns, flag_gaps, probability
public library_path, library_version, sample!, encode, decode

"The C API as `blockspn.h` declares it."
module C
include("c/constants.jl")
include("c/structs.jl")
include("c/arrow.jl")
include("c/functions.jl")
end

include("library.jl")
include("errors.jl")
include("handles.jl")
include("arguments.jl")
include("matrices.jl")
include("schema.jl")
include("options.jl")
include("variables.jl")
include("model.jl")
include("inspection.jl")
include("files.jl")
include("builder.jl")
include("evaluator.jl")
include("queries.jl")
include("sampling.jl")
include("log_matmul.jl")
include("progress.jl")
include("callbacks.jl")
include("fit.jl")
include("trainer.jl")

include("tables/table.jl")
include("tables/to_arrow.jl")
include("tables/from_arrow.jl")
include("tables/csv.jl")
include("tables/display.jl")
include("tables/records.jl")
include("tables/encoding.jl")
include("tables/queries.jl")
include("tables/sampling.jl")
include("tables/probability.jl")
include("tables/training.jl")
include("tables/precompile.jl")

function __init__()
    load_library()
    atexit(stop_freeing)
end

end
