# Models as files and bytes.

"Writes a model file that every language's binding can load. The path gets all of it or stays as it was."
save_model(path::AbstractString, model::Model)::Nothing = check(C.bspn_model_save(model.handle, path))

"Reads a model file."
load_model(path::AbstractString)::Model = new_model(out -> C.bspn_model_load(path, out))

"Reads a file from DeeProb-kit's `save_spn_json`. Its variable 0 is variable 1 here."
import_deeprob(path::AbstractString)::Model = new_model(out -> C.bspn_model_import_deeprob(path, out))

"Writes a file for DeeProb-kit's `load_spn_json`."
export_deeprob(path::AbstractString, model::Model)::Nothing =
    check(C.bspn_model_export_deeprob(model.handle, path))

"Writes a drawing for Graphviz. Like every file, it counts variables and layers from 0."
export_dot(path::AbstractString, model::Model)::Nothing = check(C.bspn_model_export_dot(model.handle, path))

to_bytes(model::Model)::Vector{UInt8} =
    list_result((list...) -> C.bspn_model_to_bytes(model.handle, list...), UInt8)

from_bytes(bytes::Vector{UInt8})::Model = new_model(out -> C.bspn_model_from_bytes(bytes, length(bytes), out))

"""
    write(io::IO, model::Model) -> Int

Writes the contents of a model file.
"""
Base.write(io::IO, model::Model)::Int = write(io, to_bytes(model))

"""
    read(io::IO, Model) -> Model

Reads the rest of the stream as a model file.
"""
Base.read(io::IO, ::Type{Model})::Model = from_bytes(read(io))

Base.:(==)(a::Model, b::Model)::Bool = a === b || to_bytes(a) == to_bytes(b)
Base.hash(model::Model, seed::UInt)::UInt = hash(to_bytes(model), seed)

function Serialization.serialize(serializer::AbstractSerializer, model::Model)
    Serialization.serialize_type(serializer, Model)
    Serialization.serialize(serializer, to_bytes(model))
end

Serialization.deserialize(serializer::AbstractSerializer, ::Type{Model})::Model =
    from_bytes(Serialization.deserialize(serializer))
