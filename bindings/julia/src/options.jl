# Keyword arguments as the library's option structs.

"Keyword arguments in a form that is not compiled anew for each combination."
const Keywords = Dict{Symbol,Any}

const DEVICE_KEYWORDS = [:device, :cuda_index, :threads, :memory_limit, :precision]
const STRUCTURE_KEYWORDS =
    [:seed, :structure, :product, :width, :repetitions, :depth, :image, :class_variable]
const EM_KEYWORDS = [:seed, :method, :init, :pseudocount, :target_variable, :dropout]
const LOOP_KEYWORDS = [:num_iter, :batch_size, :batch_fraction, :step_size, :max_seconds]
const TEAM_KEYWORDS = [:rank, :num_workers]

const ENUMERATIONS = Dict{Symbol,NamedTuple}(
    :device => C.DEVICE, :precision => C.PRECISION, :structure => C.STRUCTURE, :product => C.PRODUCT,
    :method => C.METHOD, :init => C.INIT,
)
# For the other numbers, C would take 0 to mean "not given", which is `nothing` here.
const MAY_BE_ZERO = [:seed, :cuda_index, :pseudocount, :dropout, :rank]
const COLUMN_FIELDS = (class_variable = :class_column, target_variable = :target_column)

const Options = Union{C.bspn_csv_options,C.bspn_device_options,C.bspn_structure_options,C.bspn_fit_options}
Base.unsafe_convert(::Type{Ptr{T}}, options::T) where {T<:Options} = Ptr{T}(pointer_from_objref(options))

function refuse_unknown(keywords::Keywords, known::Vector{Symbol})::Nothing
    for name in keys(keywords)
        name in known || throw(ArgumentError("$name is not one of the options $(join(unique(known), ", "))"))
    end
end

function field_value(T::DataType, name::Symbol, @nospecialize(value))::Real
    haskey(ENUMERATIONS, name) && return code_of(ENUMERATIONS[name], value, name)
    may_be_zero = name in MAY_BE_ZERO
    is_number = value isa (T <: Integer ? Integer : Real)
    is_number && (may_be_zero ? value >= 0 : value > 0) && value <= typemax(T) && return convert(T, value)
    sign = may_be_zero ? "non-negative" : "positive"
    kind = T <: Integer ? "$(8sizeof(T))-bit integer" : "number"
    throw(ArgumentError("$name is $(repr(value)), not a $sign $kind"))
end

"Sets the fields `names` that the keywords give."
function set_fields!(options::T, keywords::Keywords, names::Vector{Symbol})::T where {T<:Options}
    for name in names
        value = get(keywords, name, nothing)
        isnothing(value) || set_field!(options, name, value)
    end
    return options
end

function set_field!(options::T, name::Symbol, @nospecialize(value))::Nothing where {T<:Options}
    if name == :image
        value isa Tuple && length(value) in 2:3 ||
            throw(ArgumentError("image is $(repr(value)), not (width, height) or (channels, width, height)"))
        for (field, side) in zip((:image_height, :image_width, :image_channels), reverse(value))
            setfield!(options, field, field_value(UInt32, :image, side))
        end
    elseif haskey(COLUMN_FIELDS, name)
        setfield!(options, COLUMN_FIELDS[name], field_value(Int64, name, value) - 1)
    else
        setfield!(options, name, field_value(fieldtype(T, name), name, value))
    end
    return nothing
end

"Replaces the names of variables among the keywords by their numbers."
function resolve_names!(keywords::Keywords, schema::Union{Schema,Nothing})::Keywords
    for option in keys(COLUMN_FIELDS)
        name = get(keywords, option, nothing)
        name isa Name && (keywords[option] = place_of(required(schema), name))
    end
    return keywords
end

function defaults(::Type{T}, init::Function)::T where {T<:Options}
    options = T()
    init(options, sizeof(T))
    return options
end

device_options(keywords::Keywords)::C.bspn_device_options =
    set_fields!(defaults(C.bspn_device_options, C.bspn_device_options_init), keywords, DEVICE_KEYWORDS)

structure_options(keywords::Keywords)::C.bspn_structure_options = set_fields!(
    defaults(C.bspn_structure_options, C.bspn_structure_options_init), keywords, STRUCTURE_KEYWORDS,
)

"The options that place a worker in its team, and the defaults for the rest."
team_options(keywords::Keywords)::C.bspn_fit_options =
    set_fields!(defaults(C.bspn_fit_options, C.bspn_fit_options_init), keywords, TEAM_KEYWORDS)
