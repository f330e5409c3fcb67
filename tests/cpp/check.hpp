// Assertions and fixtures that the C++ tests share. The first failure ends the program.
#pragma once

#include <blockspn.hpp>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <limits>

using namespace blockspn;

#define RUN(test) (std::puts(#test), std::fflush(stdout), test())
#define CHECK(...) check_true(__VA_ARGS__, #__VA_ARGS__, __FILE__, __LINE__)
// The expression throws BSPN_ERROR_<code> with the words in its message. Gives the exception.
#define REFUSED(code, words, ...)                                                                            \
    check_refused([&] { (void)(__VA_ARGS__); }, BSPN_ERROR_##code, words, __FILE__, __LINE__)

inline void check_true(bool holds, const char *text, const char *file, int line) {
    if (holds) return;
    std::fprintf(stderr, "%s:%d: %s\n", file, line, text);
    std::exit(EXIT_FAILURE);
}

template <class Exception, class Function> std::optional<Exception> thrown_by(Function function) {
    try {
        function();
    } catch (const Exception &exception) {
        return exception;
    }
    return {};
}

inline Error check_refused(const std::function<void()> &call, uint32_t code, const char *words,
                           const char *file, int line) {
    const auto error = thrown_by<Error>(call);
    check_true(error.has_value(), "nothing was thrown", file, line);
    const std::string message = error->what();
    check_true(error->code() == code && message.find(words) != std::string::npos, error->what(), file, line);
    return *error;
}

inline bool near(Span<const double> found, Span<const double> expected) {
    bool is_near = found.size() == expected.size();
    for (size_t i = 0; is_near && i < found.size(); i++)
        is_near = std::abs(found.data()[i] - expected.data()[i]) < 1e-4;
    return is_near;
}

inline std::vector<double> exps(std::vector<double> logs) {
    for (double &value : logs) value = std::exp(value);
    return logs;
}

constexpr double MISSING = std::numeric_limits<double>::quiet_NaN();

// Two bits, with P(0, 0) = 0.1, P(0, 1) = 0.2, P(1, 0) = 0.3 and P(1, 1) = 0.4 as the root's weights.
inline Model two_bits() {
    return Builder({indicator(2), indicator(2)})
        .leaves()
        .permute_product(2)
        .root_sum()
        .set_parameters({1, 2, 3, 4})
        .build();
}

// A pet's kind, weight, birthday, postcode and whether it is chipped, and an id. Cats weigh 3 to 5 and dogs
// 20 to 22, a quarter of the weights are missing, and row 7 is the only newt.
inline Table pets() {
    std::ofstream file("pets.csv");
    file << "id,kind,weight,born,postcode,is chipped at the vet\n";
    for (int row = 0; row < 240; row++) {
        const char *kind = row == 7 ? "newt" : row % 2 ? "dog" : "cat";
        const std::string weight = row % 8 < 2 ? "NA" : std::to_string(3 + row % 2 * 17 + row % 3);
        file << 'p' << row << ',' << kind << ',' << weight << ",2020-01-" << (row < 216 ? "0" : "")
             << 1 + row / 24 << ',' << (row % 5 ? 75001 : 10115) << ',' << (row % 7 ? "TRUE" : "FALSE")
             << '\n';
    }
    file.close();
    CsvOptions options;
    options.labels = {"postcode"};
    return Table::read_csv("pets.csv", options);
}

// Small, so that it trains quickly. It has gap flags.
inline Model model_of_pets() {
    StructureOptions hints;
    hints.width = 8;
    hints.repetitions = 1;
    return learn(pets().flag_gaps(), hints);
}

void test_fields();
void test_histograms();
void test_layers();
void test_models();
void test_queries();
void test_tables();
void test_training();
void test_views();
