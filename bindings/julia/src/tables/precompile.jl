# Compiled with the package, since a session's first table would otherwise wait about ten seconds. These calls
# are not specialized on a table's type, so one signature serves all tables.

for signature in [
    (read_csv, String),
    (write_csv, String, Table),
    (learn_table, Table, Keywords),
    (encode_table, Schema, Table),
    (logpdf, Model, Table),
    (impute, Model, Table),
    (anomaly_scores, Model, Table),
    (sample_table, Random.TaskLocalRNG, Model, Int, Nothing),
    (in_table_terms, String),
]
    precompile(first(signature), Base.tail(signature))
end
