# Learning from a table.

"""
    fit(table; options...) -> Model

Learns from a named tuple of columns or any other [`Table`](@ref), with the options of `fit(data)`.
`class_variable` and `target_variable` may be names, and `validation` a table. The model gets a
[`schema`](@ref), so that queries take tables and records.
"""
fit(@nospecialize(table); options...)::Model = learn_table(Table(table), Keywords(options))

function learn_table(table::Table, keywords::Keywords)::Model
    hints = structure_options(resolve_names!(keywords, schema(table)))
    return with_cells(table) do cells
        train(cells, schema(table), keywords, [STRUCTURE_KEYWORDS; FIT_KEYWORDS]) do _, options, device, out
            C.bspn_learn_table(handle_of(table), hints, options, device, out)
        end
    end
end
