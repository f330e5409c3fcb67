// Views and spans over the caller's memory.
#include "check.hpp"

#include <array>

static_assert(!std::is_constructible_v<Span<double>, const std::vector<double> &>);
static_assert(!std::is_constructible_v<Span<const double>, std::vector<float> &>);

template <class T> static bool scores_as() {
    const std::vector<T> cells{0, 1, 1, 0};
    return near(exps(Evaluator(two_bits()).log_likelihood({cells, 2})), {0.2, 0.3});
}

static void every_element_type_is_read() {
    CHECK(scores_as<float>() && scores_as<double>() && scores_as<uint8_t>());
    CHECK(scores_as<int32_t>() && scores_as<int64_t>() && scores_as<long>() && scores_as<long long>());
}

static void every_layout_is_read_in_place() {
    Evaluator evaluator(two_bits());
    std::array<float, 6> cells{0, 1, 1, 0, 1, 1};
    const View by_row(cells, 2), by_column(cells.data(), 3, 2, 1, 3), reversed(&cells[4], 3, 2, -2, 1);
    CHECK(by_row.rows() == 3 && by_row.cols() == 2 && by_row.get()->data == cells.data());
    CHECK(near(exps(evaluator.log_likelihood(by_row)), {0.2, 0.3, 0.4}));
    CHECK(near(exps(evaluator.log_likelihood(by_column)), {0.1, 0.4, 0.4}));
    CHECK(near(exps(evaluator.log_likelihood(reversed)), {0.4, 0.3, 0.2}));
    cells[1] = 0;
    CHECK(near(exps(evaluator.log_likelihood({cells.data(), 1, 2})), {0.1}));
    CHECK(evaluator.log_likelihood({std::vector<float>(), 2}).empty());
}

static void a_strided_table_is_filled_in_place() {
    double cells[] = {0, MISSING, 9, MISSING, 0, 9};
    const MutableView padded(cells, 2, 2, 3, 1);
    Evaluator(two_bits()).mpe(padded, padded);
    CHECK(near(cells, {0, 1, 9, 1, 0, 9}));
}

static void a_ragged_vector_is_refused() {
    const std::vector<double> cells(5);
    REFUSED(ARGUMENT, "5 elements, not rows of 2", View(cells, 2));
    REFUSED(ARGUMENT, "rows of 0", View(cells, 0));
}

void test_views() {
    RUN(every_element_type_is_read);
    RUN(every_layout_is_read_in_place);
    RUN(a_strided_table_is_filled_in_place);
    RUN(a_ragged_vector_is_refused);
}
