// Arrow's C stream interface, against a producer and a consumer that are written here.
#include "arrow.h"
#include "check.h"

#include <errno.h>

enum { FIELDS = 2, BATCHES = 2, NEVER = -1 };

// Two batches of two rows, of an int32 and a string. They are slices of the same four values.
typedef struct {
    const char *size_format, *kind_bytes;
    // The call that fails: 0 is get_schema, and 1 the first get_next.
    int failing_call;
    int calls;
    // The stream, schemas and batches that were handed out and are not yet released.
    int unreleased;
    struct ArrowSchema fields[FIELDS], *field_list[FIELDS];
    struct {
        struct ArrowArray columns[FIELDS], *column_list[FIELDS];
    } batches[BATCHES];
    const void *size_buffers[2], *kind_buffers[3], *no_buffers[1];
} Producer;

static void release_field(struct ArrowSchema *field) {
    field->release = NULL;
}

static void release_column(struct ArrowArray *column) {
    column->release = NULL;
}

static void release_schema(struct ArrowSchema *schema) {
    ((Producer *)schema->private_data)->unreleased--;
    schema->release = NULL;
}

static void release_batch(struct ArrowArray *batch) {
    ((Producer *)batch->private_data)->unreleased--;
    batch->release = NULL;
}

static void release_stream(struct ArrowArrayStream *stream) {
    ((Producer *)stream->private_data)->unreleased--;
    stream->release = NULL;
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    Producer *own = stream->private_data;
    if (own->failing_call == 0) return EIO;
    for (int i = 0; i < FIELDS; i++) {
        own->fields[i] = (struct ArrowSchema){.format = i ? "u" : own->size_format,
                                              .name = i ? "kind" : "size",
                                              .flags = ARROW_FLAG_NULLABLE,
                                              .release = release_field};
        own->field_list[i] = &own->fields[i];
    }
    *out = (struct ArrowSchema){.format = "+s",
                                .n_children = FIELDS,
                                .children = own->field_list,
                                .release = release_schema,
                                .private_data = own};
    own->unreleased++;
    return 0;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    static const int32_t SIZES[] = {5, 0, -7, 8}, KIND_ENDS[] = {0, 3, 6, 6, 9};
    // The second size and the third kind are null.
    static const uint8_t VALID_SIZES[] = {0xD}, VALID_KINDS[] = {0xB};
    Producer *own = stream->private_data;
    int batch = own->calls++;
    if (own->calls == own->failing_call) return EIO;
    out->release = NULL;
    if (batch >= BATCHES) return 0;
    own->size_buffers[0] = VALID_SIZES, own->size_buffers[1] = SIZES;
    own->kind_buffers[0] = VALID_KINDS, own->kind_buffers[1] = KIND_ENDS,
    own->kind_buffers[2] = own->kind_bytes;
    for (int i = 0; i < FIELDS; i++) {
        struct ArrowArray *column = own->batches[batch].column_list[i] = &own->batches[batch].columns[i];
        *column = (struct ArrowArray){.length = 2,
                                      .null_count = -1,
                                      .offset = 2 * batch,
                                      .n_buffers = 2 + i,
                                      .buffers = i ? own->kind_buffers : own->size_buffers,
                                      .release = release_column};
    }
    *out = (struct ArrowArray){.length = 2,
                               .n_buffers = 1,
                               .n_children = FIELDS,
                               .buffers = own->no_buffers,
                               .children = own->batches[batch].column_list,
                               .release = release_batch,
                               .private_data = own};
    own->unreleased++;
    return 0;
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    (void)stream;
    return "the disk failed";
}

static Producer sound_producer(void) {
    return (Producer){.size_format = "i", .kind_bytes = "catdogcat", .failing_call = NEVER};
}

// Whatever happens, everything must have been released, and just once.
static bspn_error *read_from(Producer producer, const bspn_schema *schema, bspn_table **out) {
    struct ArrowArrayStream stream = {get_schema, get_next, get_last_error, release_stream, &producer};
    producer.unreleased = 1;
    bspn_error *error = bspn_table_from_arrow(&stream, schema, out);
    CHECK(producer.unreleased == 0 && stream.release == NULL);
    CHECK(!out || (*out == NULL) == (error != NULL));
    return error;
}

static void check_and_free_rows(bspn_table *table) {
    static const char *const ROWS[][FIELDS] = {{"5", "cat"}, {"", "dog"}, {"-7", ""}, {"8", "cat"}};
    CHECK(bspn_table_cells(table).rows == LEN(ROWS));
    for (size_t row = 0; row < LEN(ROWS); row++)
        CHECK(cell_is(table, row, "size", ROWS[row][0]) && cell_is(table, row, "kind", ROWS[row][1]));
    bspn_table_free(table);
}

static void batches_with_nulls_and_offsets_are_read(void) {
    bspn_table *table;
    OK(read_from(sound_producer(), NULL, &table));
    check_and_free_rows(table);
}

static bspn_error *read_as(bspn_column column, bspn_table **out) {
    bspn_schema *schema;
    OK(bspn_schema_new(&column, 1, &schema));
    bspn_error *error = read_from(sound_producer(), schema, out);
    bspn_schema_free(schema);
    return error;
}

static void a_schema_chooses_the_columns_and_codes(void) {
    bspn_table *table;
    OK(read_as((bspn_column){"kind", BSPN_COLUMN_LABEL, 1, (const char *[]){"dog"}, NULL}, &table));
    CHECK(bspn_table_cells(table).cols == 1 && cell_is(table, 0, "kind", "(other)") &&
          cell_is(table, 1, "kind", "dog"));
    bspn_table_free(table);
}

static void every_failure_releases_the_stream(void) {
    bspn_table *table;
    Producer producer = sound_producer();
    for (producer.failing_call = 0; producer.failing_call <= BATCHES + 1; producer.failing_call++)
        REFUSED(read_from(producer, NULL, &table), DATA, "the disk failed");
    producer = sound_producer(), producer.size_format = "tts";
    REFUSED(read_from(producer, NULL, &table), DATA, "\"size\"");
    producer.size_format = "no format";
    REFUSED(read_from(producer, NULL, &table), DATA, "no format");
    producer = sound_producer(), producer.kind_bytes = "catdog\xFF\xFF\xFF";
    REFUSED(read_from(producer, NULL, &table), DATA, "UTF");
    REFUSED(read_as((bspn_column){"weight", BSPN_COLUMN_NUMBER, 0, NULL, NULL}, &table), DATA, "\"weight\"");
    REFUSED_AT(read_as((bspn_column){"kind", BSPN_COLUMN_NUMBER, 0, NULL, NULL}, &table), DATA, "\"cat\"", 0,
               0);
    REFUSED(read_from(sound_producer(), NULL, NULL), ARGUMENT, "out is NULL");
}

static void a_released_stream_is_refused(void) {
    struct ArrowArrayStream released = {0};
    bspn_table *table;
    REFUSED(bspn_table_from_arrow(&released, NULL, &table), DATA, "released");
    REFUSED(bspn_table_from_arrow(NULL, NULL, &table), ARGUMENT, "stream is NULL");
}

static struct ArrowArrayStream stream_of_a_freed_table(void) {
    bspn_table *table;
    struct ArrowArrayStream stream;
    OK(read_from(sound_producer(), NULL, &table));
    OK(bspn_table_to_arrow(table, &stream));
    bspn_table_free(table);
    return stream;
}

static void arrays_outlive_their_table_and_stream(void) {
    struct ArrowArrayStream stream = stream_of_a_freed_table();
    struct ArrowSchema schema;
    struct ArrowArray batch, end;
    CHECK(stream.get_schema(&stream, &schema) == 0 && stream.get_next(&stream, &batch) == 0);
    CHECK(stream.get_next(&stream, &end) == 0 && end.release == NULL);
    stream.release(&stream);
    CHECK(stream.release == NULL);

    CHECK(schema.n_children == FIELDS && strcmp(schema.children[0]->name, "size") == 0);
    CHECK(strcmp(schema.children[0]->format, "i") == 0 && strcmp(schema.children[1]->format, "u") == 0);
    const struct ArrowArray *sizes = batch.children[0], *kinds = batch.children[1];
    CHECK(batch.length == 4 && sizes->offset == 0 && sizes->null_count == 1 && kinds->null_count == 1);
    CHECK((*(const uint8_t *)sizes->buffers[0] & 0xF) == 0xD &&
          ((const int32_t *)sizes->buffers[1])[2] == -7);
    CHECK(((const int32_t *)kinds->buffers[1])[4] == 9 && memcmp(kinds->buffers[2], "catdogcat", 9) == 0);
    batch.release(&batch);
    schema.release(&schema);
}

static void a_written_stream_reads_back(void) {
    struct ArrowArrayStream stream = stream_of_a_freed_table();
    bspn_table *table;
    OK(bspn_table_from_arrow(&stream, NULL, &table));
    check_and_free_rows(table);
}

void test_arrow(void) {
    RUN(batches_with_nulls_and_offsets_are_read);
    RUN(a_schema_chooses_the_columns_and_codes);
    RUN(every_failure_releases_the_stream);
    RUN(a_released_stream_is_refused);
    RUN(arrays_outlive_their_table_and_stream);
    RUN(a_written_stream_reads_back);
}
