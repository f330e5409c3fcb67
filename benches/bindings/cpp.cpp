// Times the main calls through blockspn.hpp beside the same calls through blockspn.h, on one CPU thread:
// cpp [SECONDS_PER_CALL]. docs/cpp.md has the command that builds it.
#include <blockspn.hpp>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <limits>

namespace {

using namespace blockspn;

constexpr size_t COLUMNS = 16, BATCH = 4096;

void check(bspn_error *error) {
    if (error) throw std::runtime_error(bspn_error_message(error));
}

// CPU time, which leaves out what other programs take.
double now_in_nanoseconds() {
    timespec now{};
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return 1e9 * static_cast<double>(now.tv_sec) + static_cast<double>(now.tv_nsec);
}

template <class Function> double nanoseconds(size_t repeats, Function function) {
    const double start = now_in_nanoseconds();
    for (size_t i = 0; i < repeats; i++) function();
    return (now_in_nanoseconds() - start) / static_cast<double>(repeats);
}

struct Timer {
    double seconds;
    size_t rows;

    // Each side returns a number from its result. They take turns, and the quickest turn is the least
    // disturbed.
    template <class C, class Cpp> void compare(const char *name, C in_c, Cpp in_cpp) const {
        if (in_c() != in_cpp()) throw std::runtime_error(std::string(name) + " differs between C and C++");
        const size_t repeats = rows == 1 ? 10 : 1;
        const double end = now_in_nanoseconds() + 1e9 * seconds;
        double c = std::numeric_limits<double>::infinity(), cpp = c;
        do {
            c = std::min(c, nanoseconds(repeats, in_c));
            cpp = std::min(cpp, nanoseconds(repeats, in_cpp));
        } while (now_in_nanoseconds() < end);
        std::printf("%-24s %5zu %12.0f %+12.0f %+8.2f%%\n", name, rows, c, cpp - c, 100 * (cpp / c - 1));
    }
};

void time_queries(const Timer &timer, Evaluator &evaluator, const float *cells) {
    const size_t rows = timer.rows;
    std::vector<double> scores(rows);
    std::vector<float> out(rows * COLUMNS);
    const auto score_in_c = [&] {
        const bspn_matrix data = bspn_row_major(cells, BSPN_F32, rows, COLUMNS);
        check(bspn_log_likelihood(evaluator.get(), &data, scores.data(), rows));
        return scores[0];
    };
    timer.compare("log_likelihood", score_in_c, [&] {
        evaluator.log_likelihood({cells, rows, COLUMNS}, scores);
        return scores[0];
    });
    timer.compare("log_likelihood, vector", score_in_c,
                  [&] { return evaluator.log_likelihood({cells, rows, COLUMNS})[0]; });

    const auto complete_in_c = [&] {
        const bspn_matrix data = bspn_row_major(cells, BSPN_F32, rows, COLUMNS);
        const bspn_matrix_mut completed = bspn_row_major_mut(out.data(), BSPN_F32, rows, COLUMNS);
        check(bspn_mpe(evaluator.get(), &data, &completed));
        return out[0];
    };
    timer.compare("mpe", complete_in_c, [&] {
        evaluator.mpe({cells, rows, COLUMNS}, {out, COLUMNS});
        return out[0];
    });

    const auto sample_in_c = [&] {
        const bspn_matrix_mut samples = bspn_row_major_mut(out.data(), BSPN_F32, rows, COLUMNS);
        check(bspn_sample(evaluator.get(), nullptr, 1, 0, &samples));
        return out[0];
    };
    timer.compare("sample", sample_in_c, [&] {
        evaluator.sample({out, COLUMNS}, 1);
        return out[0];
    });
}

// From a record's names and text to its score. C looks each name up too.
void time_record(const Timer &timer, const Model &unnamed, const DeviceOptions &device) {
    std::vector<Column> columns;
    for (size_t i = 0; i < COLUMNS; i++)
        columns.push_back({"column " + std::to_string(i), BSPN_COLUMN_LABEL, {"no", "yes"}});
    const Model model = unnamed.with_schema(Schema(columns));
    Evaluator evaluator(model, device);
    const auto text_of = [&](size_t i) -> const std::string & { return columns[i].labels[i % 2]; };

    const auto score_in_c = [&] {
        const bspn_schema *schema = bspn_model_schema(model.get());
        double cells[COLUMNS], score = 0;
        for (size_t i = 0; i < COLUMNS; i++) {
            uint32_t place = 0;
            check(bspn_schema_find(schema, columns[i].name.c_str(), &place));
            check(bspn_schema_encode(schema, place, text_of(i).data(), text_of(i).size(), &cells[place]));
        }
        const bspn_matrix data = bspn_row_major(cells, BSPN_F64, 1, COLUMNS);
        check(bspn_log_likelihood(evaluator.get(), &data, &score, 1));
        return score;
    };
    Record record(model.schema());
    timer.compare("log_likelihood, record", score_in_c, [&] {
        for (size_t i = 0; i < COLUMNS; i++) record.set(columns[i].name, text_of(i));
        return evaluator.log_likelihood(record);
    });
}

void time_fit(const Timer &timer, const Model &model, const View &data, const DeviceOptions &device) {
    FitOptions options;
    options.num_iter = 4;
    options.batch_fraction = 0.25;
    double latest = 0;
    bspn_fit_options raw = options;
    raw.user = &latest;
    raw.progress = [](const bspn_progress *progress, void *user) {
        *static_cast<double *>(user) = progress->batch_log_likelihood;
        return 0;
    };
    options.progress = [&](const Progress &progress) {
        latest = progress.batch_log_likelihood;
        return false;
    };
    const auto fit_in_c = [&] {
        bspn_model *trained = nullptr;
        check(bspn_fit(model.get(), data.get(), &raw, &device, &trained));
        bspn_model_free(trained);
        return latest;
    };
    timer.compare("fit, with progress", fit_in_c, [&] {
        (void)fit(model, data, options, device);
        return latest;
    });
}

} // namespace

int main(int argc, char **argv) try {
    const double seconds = argc > 1 ? std::atof(argv[1]) : 1;
    StructureOptions structure;
    structure.structure = BSPN_STRUCTURE_RANDOM_TREES;
    structure.width = structure.repetitions = 8;
    const Model model(std::vector(COLUMNS, categorical(2)), {}, structure);
    DeviceOptions device;
    device.device = BSPN_DEVICE_CPU;
    device.threads = 1;
    Evaluator evaluator(model, device);

    std::vector<float> cells(BATCH * COLUMNS);
    evaluator.sample({cells, COLUMNS}, 0);
    // mpe needs something to fill in.
    for (size_t i = 0; i < cells.size(); i += COLUMNS) cells[i] = std::numeric_limits<float>::quiet_NaN();

    std::printf("%-24s %5s %12s %12s %9s\n", "call", "rows", "C, ns", "C++ adds, ns", "fraction");
    time_queries({seconds, 1}, evaluator, cells.data());
    time_record({seconds, 1}, model, device);
    time_queries({seconds, BATCH}, evaluator, cells.data());
    time_fit({seconds, BATCH}, model, {cells, COLUMNS}, device);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
}
