# The library's errors, as exceptions that count from 1.

"""
    BlockSPNError

A call that the library refused.

- `code`: `:argument`, `:structure`, `:data`, `:format`, `:io`, `:memory`, `:device`, `:callback` or
  `:internal`.
- `message`: the cause.
- `observation`, `variable`: the column and row of the matrix at fault, or the row and column of the table, or
  `nothing`.
"""
struct BlockSPNError <: Exception
    code::Symbol
    message::String
    observation::Union{Int,Nothing}
    variable::Union{Int,Nothing}
end

Base.showerror(io::IO, error::BlockSPNError) = print(io, "BlockSPNError (", error.code, "): ", error.message)

"Throws and frees the error, if there is one. `reword` rewrites a message that may hold indices."
@inline check(status::C.Status, reword::Function = in_julia_terms)::Nothing =
    status == C_NULL ? nothing : throw(take_error(status, reword))

@noinline function take_error(status::C.Status, @nospecialize(reword::Function))::BlockSPNError
    code = name_of(C.ERROR, C.bspn_error_code(status))
    message = unsafe_string(C.bspn_error_message(status))
    place(index::Int64) = index < 0 ? nothing : Int(index) + 1
    observation, variable = place(C.bspn_error_row(status)), place(C.bspn_error_column(status))
    C.bspn_error_free(status)
    # Other messages quote paths and the contents of files, whose numbers must stay.
    is_about_indices = code in (:argument, :structure, :data)
    return BlockSPNError(code, is_about_indices ? reword(message) : message, observation, variable)
end

count_from_one(text::AbstractString)::String = replace(text, r"\d+" => n -> string(parse(Int, n) + 1))

"A name or a label in a message, which must stay as it is."
const QUOTED = r"\"(?:[^\"\\]|\\.)*\""

"Rewrites a message about a table, whose rows and columns are the library's, for indices from 1."
in_table_terms(message::String)::String =
    replace(message, QUOTED => identity, r"\b(row|column) \d+" => count_from_one)

"Rewrites a message for indices from 1 and observations in columns."
function in_julia_terms(message::String)::String
    renamed(old::String, new::String) = text -> replace(count_from_one(text), old => new)
    return replace(
        message,
        QUOTED => identity,
        r"row \d+ of permutations must list .*" => renamed("row", "entry"),
        r"^value_weights: row \d+, column \d+" =>
            text -> replace(count_from_one(text), "row" => "observation", "column" => "row"),
        r"\brow \d+" => renamed("row", "observation"),
        r"\bcolumn \d+" => renamed("column", "variable"),
        r"\bvariables? \d+(, \d+)*|\bblock \[\d+, \d+\]" => count_from_one,
        r"\b(layer|block|node|matrix) \d+|\bvalue \d+(?= is)" => count_from_one,
        r"\blevels\[\d+\]" => count_from_one,
        r"columns (?=but the model)" => "rows (observations are columns) ",
        r"\brows(?= that each order)" => "lists",
        r"\brows\b" => "observations",
        r"\bcolumns\b" => "rows",
        # How prepare_together tells the other workers.
        r"(?<=\d: )model is NULL" => "its call threw an exception",
        "class_column" => "class_variable",
        "target_column" => "target_variable",
        "row_weights" => "weights",
    )
end
