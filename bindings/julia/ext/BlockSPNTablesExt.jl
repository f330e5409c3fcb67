"Lets BlockSPN take and return any table of Tables.jl. No test covers it, since the tests need no packages."
module BlockSPNTablesExt

using BlockSPN: BlockSPN, Table
using Tables: Tables

function BlockSPN.foreign_columns(table)::Union{BlockSPN.Columns,Nothing}
    Tables.istable(table) || return nothing
    columns = Tables.columns(table)
    names = Tables.columnnames(columns)
    return BlockSPN.Field[name => plain(Tables.getcolumn(columns, name)) for name in names]
end

"A categorical column's values are wrapped."
plain(column) = isnothing(Tables.DataAPI.refpool(column)) ? column : map(Tables.DataAPI.unwrap, column)

BlockSPN.foreign_table(like, columns::NamedTuple) = Tables.materializer(like)(columns)

Tables.istable(::Type{Table})::Bool = true
Tables.columnaccess(::Type{Table})::Bool = true
Tables.columns(table::Table)::NamedTuple = NamedTuple(table)

end
