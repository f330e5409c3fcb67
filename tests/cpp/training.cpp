// Training, and what its callbacks throw.
#include "check.hpp"

static const uint8_t STATES[][2] = {{0, 0}, {0, 1}, {1, 0}, {1, 1}};

// Not a std::exception, so only the object itself can arrive.
struct Interruption {
    size_t when;
};

static FitOptions exact_updates(size_t count) {
    FitOptions options;
    options.num_iter = count;
    options.batch_fraction = options.step_size = 1;
    options.pseudocount = 0;
    return options;
}

static void fit_weighs_validates_and_reports() {
    FitOptions options = exact_updates(9);
    options.row_weights = {5, 1, 1, 1};
    options.validation = View(STATES[0], 2);
    Progress last{};
    options.progress = [&](const Progress &progress) {
        last = progress;
        return progress.iteration == 3;
    };
    CHECK(near(fit(two_bits(), STATES, options).parameters(2), {0.625, 0.125, 0.125, 0.125}));
    CHECK(last.iteration == 3 && last.state == BSPN_STOPPED_CANCELLED);
    CHECK(near(exps({last.validation_log_likelihood}), {0.625}));
}

static void learn_needs_only_the_data() {
    std::vector<double> cells;
    for (int row = 0; row < 400; row++)
        cells.insert(cells.end(), {row % 2 * 1.0, row % 2 * 10 + std::sin(row)});
    const std::vector<Variable> variables = infer_variables({cells, 2});
    CHECK(variables.size() == 2 && variables[0].num_values == 2 && variables[1].family == BSPN_HISTOGRAM);
    double row[][2] = {{MISSING, 10}};
    Evaluator(learn(variables, {cells, 2})).mpe(row, row);
    CHECK(row[0][0] == 1);

    FitOptions options;
    options.progress = [](const Progress &) -> bool { throw Interruption{1}; };
    CHECK(thrown_by<Interruption>([&] { (void)learn(variables, {cells, 2}, {}, options); }).has_value());
    StructureOptions hints;
    hints.product = 9;
    REFUSED(ARGUMENT, "product", learn(variables, {cells, 2}, hints));
}

static void an_exception_from_progress_is_rethrown() {
    // The fourth report is the last, when there is nothing left to stop.
    for (size_t when = 1; when <= 4; when++) {
        size_t reports = 0, later_sums = 0;
        FitOptions options = exact_updates(3);
        options.progress = [&](const Progress &) {
            return ++reports == when ? throw Interruption{when} : false;
        };
        options.allreduce = [&](double *, size_t) { later_sums += reports == when; };
        const auto thrown = thrown_by<Interruption>([&] { (void)fit(two_bits(), STATES, options); });
        CHECK(thrown && thrown->when == when && reports == when);
        CHECK(when == 4 || later_sums > 0);
    }
}

static void an_exception_from_any_allreduce_is_rethrown() {
    size_t calls = 0, when = 0;
    FitOptions options = exact_updates(1);
    options.allreduce = [&](double *, size_t) {
        if (++calls == when) throw Interruption{when};
    };
    const auto by_fit = [&] { (void)fit(two_bits(), STATES, options); };
    const auto by_trainer = [&] {
        Trainer trainer(two_bits(), {}, options);
        trainer.accumulate(STATES);
        trainer.update(1);
    };
    for (const auto &train : {std::function<void()>(by_fit), std::function<void()>(by_trainer)}) {
        calls = when = 0;
        train();
        CHECK(calls > 0);
        for (when = calls; when > 0; when--) {
            calls = 0;
            const auto thrown = thrown_by<Interruption>(train);
            CHECK(thrown && thrown->when == when && calls == when);
        }
    }
}

static void wrong_weights_are_refused_and_the_other_workers_told() {
    size_t calls = 0;
    FitOptions options = exact_updates(1);
    options.row_weights = {1, 2};
    options.allreduce = [&](double *, size_t) { calls++; };
    REFUSED(ARGUMENT, "row_weights has 2 elements, not 4", fit(two_bits(), STATES, options));
    CHECK(calls > 0);
    REFUSED(ARGUMENT, "row_weights has 2", Trainer(two_bits()).accumulate(STATES, {1, 2}));
}

static void a_moved_trainer_keeps_its_callback() {
    size_t calls = 0;
    Trainer first = [&] {
        FitOptions options = exact_updates(0);
        options.allreduce = [&calls, on_the_heap = std::vector<size_t>{1}](double *, size_t) {
            calls += on_the_heap[0];
        };
        return Trainer(two_bits(), STATES, options);
    }();
    Trainer trainer(two_bits());
    trainer = std::move(first);
    calls = 0;
    CHECK(near(exps({trainer.accumulate(STATES, {0, 0, 0, 4})}), {0.4}));
    trainer.accumulate(STATES);
    trainer.update(1);
    CHECK(calls > 0 && near(trainer.model().parameters(2), {0.125, 0.125, 0.125, 0.625}));
    // cppcheck-suppress accessMoved
    REFUSED(ARGUMENT, "trainer", first.update(1));
}

void test_training() {
    RUN(fit_weighs_validates_and_reports);
    RUN(learn_needs_only_the_data);
    RUN(an_exception_from_progress_is_rethrown);
    RUN(an_exception_from_any_allreduce_is_rethrown);
    RUN(wrong_weights_are_refused_and_the_other_workers_told);
    RUN(a_moved_trainer_keeps_its_callback);
}
