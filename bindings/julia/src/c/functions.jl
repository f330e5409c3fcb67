# The header's functions.

"A function's types, and its address once the library is loaded."
struct Declaration
    arguments::Vector{DataType}
    result::DataType
    address::Base.RefValue{Ptr{Cvoid}}
end

const DECLARATIONS = Dict{Symbol,Declaration}()

"""
    @declare name(argument::Type, ...)::Result

Defines a function that calls the library's. Other threads may collect garbage while it runs; `ccall` keeps
the arguments rooted.
"""
macro declare(signature::Expr)
    call, result = signature.args
    name, arguments... = call.args
    names, types = ([argument.args[part] for argument in arguments] for part in 1:2)
    address = Ref(C_NULL)
    pointer = Expr(:$, :($address[]))
    return esc(quote
        DECLARATIONS[$(QuoteNode(name))] = Declaration([$(types...)], $result, $address)
        @inline $name($(names...)) = @ccall gc_safe = true $pointer($(arguments...))::$result
    end)
end

const Status = Ptr{bspn_error}

@declare bspn_version()::Cstring

@declare bspn_error_code(error::Ptr{bspn_error})::UInt32
@declare bspn_error_message(error::Ptr{bspn_error})::Cstring
@declare bspn_error_row(error::Ptr{bspn_error})::Int64
@declare bspn_error_column(error::Ptr{bspn_error})::Int64
@declare bspn_error_free(error::Ptr{bspn_error})::Cvoid

@declare bspn_row_major(data::Ptr{Cvoid}, type::UInt32, rows::Csize_t, cols::Csize_t)::bspn_matrix
@declare bspn_row_major_mut(data::Ptr{Cvoid}, type::UInt32, rows::Csize_t, cols::Csize_t)::bspn_matrix_mut
@declare bspn_device_options_init(options::Ptr{bspn_device_options}, size::Csize_t)::Cvoid

@declare bspn_schema_new(columns::Ptr{bspn_column}, count::Csize_t, out::Ptr{Ptr{bspn_schema}})::Status
@declare bspn_schema_num_columns(schema::Ptr{bspn_schema})::Csize_t
@declare bspn_schema_column(schema::Ptr{bspn_schema}, column::UInt32, out::Ptr{bspn_column})::Status
@declare bspn_schema_find(schema::Ptr{bspn_schema}, name::Cstring, out::Ptr{UInt32})::Status
@declare bspn_schema_encode(
    schema::Ptr{bspn_schema}, column::UInt32, text::Ptr{UInt8}, len::Csize_t, out::Ptr{Float64},
)::Status
@declare bspn_schema_decode(
    schema::Ptr{bspn_schema}, column::UInt32, cell::Float64, out::Ptr{UInt8}, capacity::Csize_t,
    needed::Ptr{Csize_t},
)::Status
@declare bspn_schema_free(schema::Ptr{bspn_schema})::Cvoid

@declare bspn_table_new(schema::Ptr{bspn_schema}, cells::Ptr{bspn_matrix}, out::Ptr{Ptr{bspn_table}})::Status
@declare bspn_table_conform(
    table::Ptr{bspn_table}, schema::Ptr{bspn_schema}, out::Ptr{Ptr{bspn_table}},
)::Status
@declare bspn_table_fill(table::Ptr{bspn_table}, fills::Ptr{bspn_table}, out::Ptr{Ptr{bspn_table}})::Status
@declare bspn_table_select(
    table::Ptr{bspn_table}, names::Ptr{Cstring}, kinds::Ptr{UInt32}, count::Csize_t,
    out::Ptr{Ptr{bspn_table}},
)::Status
@declare bspn_table_flag_gaps(table::Ptr{bspn_table}, out::Ptr{Ptr{bspn_table}})::Status
@declare bspn_table_schema(table::Ptr{bspn_table})::Ptr{bspn_schema}
@declare bspn_table_cells(table::Ptr{bspn_table})::bspn_matrix
@declare bspn_table_free(table::Ptr{bspn_table})::Cvoid
@declare bspn_csv_options_init(options::Ptr{bspn_csv_options}, size::Csize_t)::Cvoid
@declare bspn_table_read_csv(
    path::Cstring, schema::Ptr{bspn_schema}, options::Ptr{bspn_csv_options}, out::Ptr{Ptr{bspn_table}},
)::Status
@declare bspn_table_write_csv(table::Ptr{bspn_table}, path::Cstring)::Status
@declare bspn_table_from_arrow(
    stream::Ptr{ArrowArrayStream}, schema::Ptr{bspn_schema}, out::Ptr{Ptr{bspn_table}},
)::Status
@declare bspn_table_to_arrow(table::Ptr{bspn_table}, out::Ptr{ArrowArrayStream})::Status

@declare bspn_builder_new(
    variables::Ptr{bspn_variable}, count::Csize_t, seed::UInt64, out::Ptr{Ptr{bspn_builder}},
)::Status
@declare bspn_add_leaves(
    builder::Ptr{bspn_builder}, columns::Ptr{UInt32}, count::Csize_t, num_components::UInt32,
    out::Ptr{bspn_layer},
)::Status
@declare bspn_add_decompositions(
    builder::Ptr{bspn_builder}, input::bspn_layer, num_decomps::UInt32, permutations::Ptr{UInt32},
    permutations_len::Csize_t, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_permute_product(
    builder::Ptr{bspn_builder}, input::bspn_layer, num_factors::UInt32, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_reduce_product(
    builder::Ptr{bspn_builder}, input::bspn_layer, num_factors::UInt32, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_sum(
    builder::Ptr{bspn_builder}, input::bspn_layer, num_sums::UInt32, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_merge_decomps(
    builder::Ptr{bspn_builder}, input::bspn_layer, num_decomps::UInt32, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_root_sum(builder::Ptr{bspn_builder}, input::bspn_layer, out::Ptr{bspn_layer})::Status
@declare bspn_add_class_root(
    builder::Ptr{bspn_builder}, input::bspn_layer, class_column::UInt32, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_stack(
    builder::Ptr{bspn_builder}, inputs::Ptr{bspn_layer}, count::Csize_t, out::Ptr{bspn_layer},
)::Status
@declare bspn_add_product(
    builder::Ptr{bspn_builder}, inputs::Ptr{bspn_layer}, count::Csize_t, product::UInt32,
    out::Ptr{bspn_layer},
)::Status
@declare bspn_add_mixture(
    builder::Ptr{bspn_builder}, inputs::Ptr{bspn_layer}, count::Csize_t, num_sums::UInt32,
    out::Ptr{bspn_layer},
)::Status
@declare bspn_add_selection(
    builder::Ptr{bspn_builder}, blocks::Ptr{bspn_block}, count::Csize_t, num_decomps::UInt32,
    out::Ptr{bspn_layer},
)::Status
@declare bspn_set_parameters(
    builder::Ptr{bspn_builder}, layer::bspn_layer, values::Ptr{Float64}, len::Csize_t,
)::Status
@declare bspn_builder_build(builder::Ptr{bspn_builder}, root::bspn_layer, out::Ptr{Ptr{bspn_model}})::Status
@declare bspn_builder_free(builder::Ptr{bspn_builder})::Cvoid

@declare bspn_structure_options_init(options::Ptr{bspn_structure_options}, size::Csize_t)::Cvoid
@declare bspn_model_new(
    variables::Ptr{bspn_variable}, count::Csize_t, data::Ptr{bspn_matrix},
    options::Ptr{bspn_structure_options}, out::Ptr{Ptr{bspn_model}},
)::Status
@declare bspn_model_clone(model::Ptr{bspn_model}, out::Ptr{Ptr{bspn_model}})::Status
@declare bspn_model_num_variables(model::Ptr{bspn_model})::Csize_t
@declare bspn_model_num_parameters(model::Ptr{bspn_model})::Csize_t
@declare bspn_model_variables(model::Ptr{bspn_model}, out::Ptr{bspn_variable}, count::Csize_t)::Status
@declare bspn_model_schema(model::Ptr{bspn_model})::Ptr{bspn_schema}
@declare bspn_model_with_schema(
    model::Ptr{bspn_model}, schema::Ptr{bspn_schema}, out::Ptr{Ptr{bspn_model}},
)::Status
@declare bspn_model_parameters(
    model::Ptr{bspn_model}, layer::bspn_layer, out::Ptr{Float64}, capacity::Csize_t, needed::Ptr{Csize_t},
)::Status
@declare bspn_model_with_parameters(
    model::Ptr{bspn_model}, layer::bspn_layer, values::Ptr{Float64}, len::Csize_t, out::Ptr{Ptr{bspn_model}},
)::Status

@declare bspn_model_save(model::Ptr{bspn_model}, path::Cstring)::Status
@declare bspn_model_load(path::Cstring, out::Ptr{Ptr{bspn_model}})::Status
@declare bspn_model_to_bytes(
    model::Ptr{bspn_model}, out::Ptr{UInt8}, capacity::Csize_t, needed::Ptr{Csize_t},
)::Status
@declare bspn_model_from_bytes(bytes::Ptr{UInt8}, len::Csize_t, out::Ptr{Ptr{bspn_model}})::Status
@declare bspn_model_free(model::Ptr{bspn_model})::Cvoid

@declare bspn_model_num_layers(model::Ptr{bspn_model})::Csize_t
@declare bspn_model_root(model::Ptr{bspn_model})::bspn_layer
@declare bspn_model_layer_kind(model::Ptr{bspn_model}, layer::bspn_layer, out::Ptr{UInt32})::Status
@declare bspn_model_layer_inputs(
    model::Ptr{bspn_model}, layer::bspn_layer, out::Ptr{bspn_layer}, capacity::Csize_t, needed::Ptr{Csize_t},
)::Status
@declare bspn_model_layer_grid(
    model::Ptr{bspn_model}, layer::bspn_layer, scopes::Ptr{Csize_t}, decompositions::Ptr{Csize_t},
)::Status
@declare bspn_model_block_width(
    model::Ptr{bspn_model}, layer::bspn_layer, scope::Csize_t, decomposition::Csize_t, out::Ptr{Csize_t},
)::Status
@declare bspn_model_block_scope(
    model::Ptr{bspn_model}, layer::bspn_layer, scope::Csize_t, decomposition::Csize_t, out::Ptr{UInt32},
    capacity::Csize_t, needed::Ptr{Csize_t},
)::Status
@declare bspn_model_bins(
    model::Ptr{bspn_model}, column::UInt32, step::Ptr{Float64}, out::Ptr{Float64}, capacity::Csize_t,
    needed::Ptr{Csize_t},
)::Status
@declare bspn_model_summary(
    model::Ptr{bspn_model}, out::Ptr{UInt8}, capacity::Csize_t, needed::Ptr{Csize_t},
)::Status

@declare bspn_model_import_deeprob(path::Cstring, out::Ptr{Ptr{bspn_model}})::Status
@declare bspn_model_export_deeprob(model::Ptr{bspn_model}, path::Cstring)::Status
@declare bspn_model_export_dot(model::Ptr{bspn_model}, path::Cstring)::Status

@declare bspn_evaluator_new(
    model::Ptr{bspn_model}, device::Ptr{bspn_device_options}, out::Ptr{Ptr{bspn_evaluator}},
)::Status
@declare bspn_evaluator_device(evaluator::Ptr{bspn_evaluator})::Cstring
@declare bspn_evaluator_set_model(evaluator::Ptr{bspn_evaluator}, model::Ptr{bspn_model})::Status
@declare bspn_evaluator_set_out_of_domain(evaluator::Ptr{bspn_evaluator}, policy::UInt32)::Status
@declare bspn_evaluator_free(evaluator::Ptr{bspn_evaluator})::Cvoid

@declare bspn_log_likelihood(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, out::Ptr{Float64}, len::Csize_t,
)::Status
@declare bspn_layer_log_values(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, layer::bspn_layer, out::Ptr{Float64},
    capacity::Csize_t, needed::Ptr{Csize_t},
)::Status
@declare bspn_layer_log_gradients(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, layer::bspn_layer, out::Ptr{Float64},
    capacity::Csize_t, needed::Ptr{Csize_t},
)::Status
@declare bspn_log_conditional(
    evaluator::Ptr{bspn_evaluator}, query::Ptr{bspn_matrix}, given::Ptr{bspn_matrix}, out::Ptr{Float64},
    len::Csize_t,
)::Status
@declare bspn_log_interval(
    evaluator::Ptr{bspn_evaluator}, lower::Ptr{bspn_matrix}, upper::Ptr{bspn_matrix},
    value_weights::Ptr{bspn_matrix}, out::Ptr{Float64}, len::Csize_t,
)::Status
@declare bspn_log_interval_given(
    evaluator::Ptr{bspn_evaluator}, lower::Ptr{bspn_matrix}, upper::Ptr{bspn_matrix},
    value_weights::Ptr{bspn_matrix}, given::Ptr{bspn_matrix}, out::Ptr{Float64}, len::Csize_t,
)::Status
@declare bspn_posterior(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, column::UInt32, out::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_quantiles(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, column::UInt32, levels::Ptr{Float64},
    count::Csize_t, out::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_impute(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, out::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_anomaly_scores(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, rows::Ptr{Float64}, len::Csize_t,
    cells::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_moments(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, mean::Ptr{bspn_matrix_mut},
    variance::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_cell_log_conditionals(
    evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, out::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_mpe(evaluator::Ptr{bspn_evaluator}, data::Ptr{bspn_matrix}, out::Ptr{bspn_matrix_mut})::Status
@declare bspn_sample(
    evaluator::Ptr{bspn_evaluator}, evidence::Ptr{bspn_matrix}, seed::UInt64, first_row::UInt64,
    out::Ptr{bspn_matrix_mut},
)::Status
@declare bspn_log_matmul(
    a::Ptr{Float32}, b::Ptr{Float32}, out::Ptr{Float32}, batch::Csize_t, m::Csize_t, k::Csize_t, n::Csize_t,
    transpose::UInt32, threads::Csize_t,
)::Status

@declare bspn_fit_options_init(options::Ptr{bspn_fit_options}, size::Csize_t)::Cvoid
@declare bspn_fit(
    model::Ptr{bspn_model}, data::Ptr{bspn_matrix}, options::Ptr{bspn_fit_options},
    device::Ptr{bspn_device_options}, out::Ptr{Ptr{bspn_model}},
)::Status

@declare bspn_trainer_new(
    model::Ptr{bspn_model}, sample::Ptr{bspn_matrix}, options::Ptr{bspn_fit_options},
    device::Ptr{bspn_device_options}, out::Ptr{Ptr{bspn_trainer}},
)::Status
@declare bspn_trainer_accumulate(
    trainer::Ptr{bspn_trainer}, data::Ptr{bspn_matrix}, row_weights::Ptr{Float64},
    mean_log_likelihood::Ptr{Float64},
)::Status
@declare bspn_trainer_update(trainer::Ptr{bspn_trainer}, step_size::Float64)::Status
@declare bspn_trainer_model(trainer::Ptr{bspn_trainer}, out::Ptr{Ptr{bspn_model}})::Status
@declare bspn_trainer_free(trainer::Ptr{bspn_trainer})::Cvoid
@declare bspn_infer_variables(data::Ptr{bspn_matrix}, out::Ptr{bspn_variable}, count::Csize_t)::Status
@declare bspn_learn(
    variables::Ptr{bspn_variable}, count::Csize_t, data::Ptr{bspn_matrix}, hints::Ptr{bspn_structure_options},
    options::Ptr{bspn_fit_options}, device::Ptr{bspn_device_options}, out::Ptr{Ptr{bspn_model}},
)::Status
@declare bspn_learn_table(
    table::Ptr{bspn_table}, hints::Ptr{bspn_structure_options}, options::Ptr{bspn_fit_options},
    device::Ptr{bspn_device_options}, out::Ptr{Ptr{bspn_model}},
)::Status
