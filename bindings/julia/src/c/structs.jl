# The header's types. Options are mutable, since their _init functions fill them in place.

abstract type bspn_builder end
abstract type bspn_error end
abstract type bspn_evaluator end
abstract type bspn_model end
abstract type bspn_schema end
abstract type bspn_table end
abstract type bspn_trainer end

const bspn_layer = UInt32

struct bspn_matrix
    data::Ptr{Cvoid}
    type::UInt32
    memory::UInt32
    rows::Csize_t
    cols::Csize_t
    row_stride::Cptrdiff_t
    col_stride::Cptrdiff_t
end

struct bspn_matrix_mut
    data::Ptr{Cvoid}
    type::UInt32
    memory::UInt32
    rows::Csize_t
    cols::Csize_t
    row_stride::Cptrdiff_t
    col_stride::Cptrdiff_t
end

struct bspn_column
    name::Cstring
    kind::UInt32
    num_labels::UInt32
    labels::Ptr{Cstring}
    time_zone::Cstring
end

mutable struct bspn_csv_options
    size::Csize_t
    separator::UInt32
    header::UInt32
    date_order::UInt32
    decimal::UInt32
    missing::Cstring
    labels::Ptr{Cstring}
    num_labels::Csize_t
    bspn_csv_options() = new()
end

mutable struct bspn_device_options
    size::Csize_t
    device::UInt32
    cuda_index::UInt32
    threads::Csize_t
    memory_limit::Csize_t
    precision::UInt32
    reserved::UInt32
    bspn_device_options() = new()
end

struct bspn_variable
    family::UInt32
    num_values::UInt32
end

struct bspn_block
    layer::bspn_layer
    index::UInt32
end

mutable struct bspn_structure_options
    size::Csize_t
    seed::UInt64
    structure::UInt32
    product::UInt32
    width::UInt32
    repetitions::UInt32
    depth::UInt32
    image_height::UInt32
    image_width::UInt32
    image_channels::UInt32
    class_column::Int64
    bspn_structure_options() = new()
end

struct bspn_progress
    iteration::Csize_t
    num_iter::Csize_t
    best_iteration::Csize_t
    batch_log_likelihood::Float64
    validation_log_likelihood::Float64
    seconds::Float64
    state::UInt32
end

mutable struct bspn_fit_options
    size::Csize_t
    seed::UInt64
    method::UInt32
    init::UInt32
    num_iter::Csize_t
    batch_size::Csize_t
    batch_fraction::Float64
    step_size::Float64
    pseudocount::Float64
    max_seconds::Float64
    target_column::Int64
    row_weights::Ptr{Float64}
    validation::Ptr{bspn_matrix}
    progress::Ptr{Cvoid}
    allreduce::Ptr{Cvoid}
    rank::UInt32
    num_workers::UInt32
    user::Ptr{Cvoid}
    dropout::Float64
    bspn_fit_options() = new()
end
