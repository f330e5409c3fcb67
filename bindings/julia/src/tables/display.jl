# How a table looks in the REPL.

const SHOWN_ROWS = 10
const SHOWN_CHARACTERS = 24

function Base.show(io::IO, table::Table)
    rows, columns = size(table)
    flags = length(schema(table)) - columns
    print(io, "Table(", counted(rows, "row"), ", ", counted(columns, "column"))
    print(io, flags == 0 ? ")" : ", $(counted(flags, "gap flag")))")
end

function Base.show(io::IO, ::MIME"text/plain", table::Table)
    show(io, table)
    own, rows = schema(table), min(num_rows(table), SHOWN_ROWS)
    cells, names = with_cells(cells -> cells[:, 1:rows], table), propertynames(table)
    lines, shown = fill("", rows + 2), 0
    for name in names
        place = own.places[name]
        texts = [String(name); String(own.kinds[place])]
        append!(texts, (spelled(own, place, cell) for cell in cells[place, :]))
        map!(shortened, texts, texts)
        width = maximum(textwidth, texts)
        shown > 0 && textwidth(lines[1]) + 2 + width > displaysize(io)[2] && break
        pad = own.kinds[place] == :number ? lpad : rpad
        lines .*= "  " .* pad.(texts, width)
        shown += 1
    end
    foreach(line -> print(io, '\n', rstrip(line)), lines)
    rest = [(num_rows(table) - rows, "more row"), (length(names) - shown, "more column")]
    notes = [counted(count, noun) for (count, noun) in rest if count > 0]
    isempty(notes) || print(io, "\n  ", join(notes, " and "))
end

function spelled(schema::Schema, place::Int, cell::Float64)::String
    isnan(cell) && return "missing"
    bytes = list_result((list...) -> C.bspn_schema_decode(schema, place - 1, cell, list...), UInt8)
    return String(bytes[1:end-1])
end

function shortened(text::String)::String
    line = replace(text, iscntrl => ' ')
    return length(line) > SHOWN_CHARACTERS ? first(line, SHOWN_CHARACTERS - 1) * "…" : line
end
