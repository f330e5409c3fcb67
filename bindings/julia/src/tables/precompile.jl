# Compiled with the package, since a session's first table would otherwise wait about ten seconds. These calls
# are not specialized on a table's type, so one signature serves all tables.

const PRECOMPILED = [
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

# Whoever passes -O0 wants the package compiled quickly.
Base.JLOptions().opt_level == 0 || foreach(call -> precompile(first(call), Base.tail(call)), PRECOMPILED)
