// Every query, against figures worked out from two_bits.
#include "check.hpp"

static const double FIRST_IS_0[][2] = {{0, MISSING}}, SECOND_IS_1[][2] = {{MISSING, 1}};

static void probabilities_are_returned_per_row() {
    Evaluator evaluator(two_bits());
    double score = 0;
    evaluator.log_likelihood(FIRST_IS_0, {&score, 1});
    CHECK(near(exps({score}), {0.3}));
    CHECK(near(exps(evaluator.log_conditional(FIRST_IS_0, SECOND_IS_1)), {0.2 / 0.6}));
    CHECK(near(exps(evaluator.log_interval(SECOND_IS_1, FIRST_IS_0)), {0.2}));
    const double weights[][4] = {{0.5, 1, 1, 1}};
    CHECK(near(exps(evaluator.log_interval(SECOND_IS_1, FIRST_IS_0, weights)), {0.1}));
    const double open[][2] = {{MISSING, MISSING}};
    CHECK(near(exps(evaluator.log_interval_given(open, FIRST_IS_0, SECOND_IS_1)), {0.2 / 0.6}));
    CHECK(near(exps(evaluator.log_interval_given(open, FIRST_IS_0, SECOND_IS_1, weights)), {0.1 / 0.6}));
    CHECK(near(exps(evaluator.layer_log_values(FIRST_IS_0, 1)), {1, 1, 0, 0}));
    CHECK(near(exps(evaluator.layer_log_gradients(FIRST_IS_0, 1)), {0.1, 0.2, 0.3, 0.4}));
}

static void tables_are_filled() {
    Evaluator evaluator(two_bits());
    double out[1][2] = {}, variance[1][2] = {};
    evaluator.posterior(FIRST_IS_0, 1, out);
    CHECK(near(out[0], {1. / 3, 2. / 3}));
    evaluator.moments(FIRST_IS_0, out, variance);
    CHECK(near(out[0], {0, 2. / 3}) && near(variance[0], {0, 2. / 9}));
    evaluator.moments(SECOND_IS_1, out);
    CHECK(near(out[0], {2. / 3, 1}));
    evaluator.mpe(FIRST_IS_0, out);
    CHECK(near(out[0], {0, 1}));
    evaluator.cell_log_conditionals(out, out);
    CHECK(near(exps({out[0][0], out[0][1]}), {1. / 3, 2. / 3}));
}

static void quantiles_follow_their_levels() {
    Evaluator evaluator(two_bits());
    int out[1][2] = {};
    // The second bit is 0 with probability 1/3.
    evaluator.quantiles(FIRST_IS_0, 1, {0.35, 0.3}, out);
    CHECK(out[0][0] == 1 && out[0][1] == 0);
    REFUSED(ARGUMENT, "levels[1] is 95", evaluator.quantiles(FIRST_IS_0, 1, {0.05, 95}, out));
    REFUSED(ARGUMENT, "out has", evaluator.quantiles(FIRST_IS_0, 1, {0.5}, out));
}

static void impute_guesses_each_cell_and_mpe_the_row() {
    // The likeliest row is (0, 0), but the first bit is more often 1.
    Evaluator evaluator(two_bits().with_parameters(2, {0.4, 0, 0.3, 0.3}));
    double row[][2] = {{MISSING, MISSING}}, joint[1][2] = {};
    evaluator.mpe(row, joint);
    evaluator.impute(row, row);
    CHECK(near(joint[0], {0, 0}) && near(row[0], {1, 0}));
}

static void samples_follow_seed_evidence_and_first_row() {
    Evaluator evaluator(two_bits());
    std::vector<uint8_t> all(200), tail(100), other(200);
    evaluator.sample({all, 2}, 1, SECOND_IS_1);
    evaluator.sample({tail, 2}, 1, SECOND_IS_1, 50);
    evaluator.sample({other, 2}, 2, SECOND_IS_1);
    CHECK(tail == std::vector<uint8_t>(all.begin() + 100, all.end()) && all != other);
    for (size_t i = 1; i < all.size(); i += 2) CHECK(all[i] == 1);
}

static void an_evaluator_survives_errors_and_takes_settings() {
    DeviceOptions device;
    device.device = BSPN_DEVICE_CPU;
    Evaluator evaluator(two_bits(), device);
    CHECK(evaluator.device().substr(0, 3) == "cpu");
    const int rows[][2] = {{0, 0}, {1, 1}, {0, 7}};
    const Error error = REFUSED(DATA, "row 2, column 1", evaluator.log_likelihood(rows));
    CHECK(error.row() == 2 && error.column() == 1);
    evaluator.set_out_of_domain(BSPN_OUT_OF_DOMAIN_MISSING);
    evaluator.set_model(two_bits().with_parameters(2, {4, 3, 2, 1}));
    CHECK(near(exps(evaluator.log_likelihood(rows)), {0.4, 0.1, 0.7}));
    std::vector<double> too_short(2);
    CHECK(REFUSED(ARGUMENT, "room for 2 values", evaluator.log_likelihood(rows, too_short)).row() == -1);
    device.device = 9;
    REFUSED(ARGUMENT, "device", Evaluator(two_bits(), device));
}

static void log_matmul_checks_its_shapes() {
    const float a[] = {0, std::log(2.f)}, b[] = {0, std::log(2.f), std::log(3.f), std::log(4.f)};
    float out[2] = {};
    log_matmul(a, b, out, 1, 1, 2, 2);
    CHECK(near(exps({out[0], out[1]}), {7, 10}));
    log_matmul(a, b, out, 1, 1, 2, 2, BSPN_TRANSPOSE_B);
    CHECK(near(exps({out[0], out[1]}), {5, 11}));
    REFUSED(ARGUMENT, "b has 4 elements, not 1 x 2 x 3", log_matmul(a, b, out, 1, 1, 2, 3));
    REFUSED(ARGUMENT, "a has 2", log_matmul(a, b, out, SIZE_MAX / 2 + 2, 1, 2, 2));
}

void test_queries() {
    RUN(probabilities_are_returned_per_row);
    RUN(tables_are_filled);
    RUN(quantiles_follow_their_levels);
    RUN(impute_guesses_each_cell_and_mpe_the_row);
    RUN(samples_follow_seed_evidence_and_first_row);
    RUN(an_evaluator_survives_errors_and_takes_settings);
    RUN(log_matmul_checks_its_shapes);
}
