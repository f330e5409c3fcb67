// Histogram columns, on a table whose distribution is known.
#include "check.hpp"

// Two equally large grades. Ages are uniform from 20 to 29 in grade 0, and from 50 to 59 in grade 1.
static Model ages_by_grade() {
    std::vector<int> cells;
    for (int row = 0; row < 2000; row++)
        cells.insert(cells.end(), {row % 2, 20 + row % 2 * 30 + row / 2 % 10});
    const View data(cells, 2);
    return fit(Model({categorical(2), histogram()}, data), data);
}

static void training_places_the_bins() {
    const Model untrained({categorical(2), histogram()});
    CHECK(untrained.variables()[1].family == BSPN_HISTOGRAM && untrained.bins(1).edges.empty());
    const Bins bins = ages_by_grade().bins(1);
    CHECK(bins.step == 1 && bins.edges.front() == 19.5 && bins.edges.back() == 59.5);
    REFUSED(ARGUMENT, "only a histogram has bins", untrained.bins(0));
}

static void anomaly_scores_find_the_row_and_its_cell() {
    Evaluator evaluator(ages_by_grade());
    const double people[][2] = {{1, 55}, {1, 550}, {0, MISSING}};
    double cells[3][2] = {};
    const std::vector<double> rows = evaluator.anomaly_scores(people, cells);
    CHECK(rows.size() == 3 && rows[1] > rows[0] && rows[1] > rows[2]);
    CHECK(cells[1][1] > cells[1][0] && cells[1][1] > cells[0][1] && std::isnan(cells[2][1]));
    CHECK(evaluator.anomaly_scores(people) == rows);
    CHECK(evaluator.anomaly_scores({std::vector<double>(), 2}).empty());
}

void test_histograms() {
    RUN(training_places_the_bins);
    RUN(anomaly_scores_find_the_row_and_its_cell);
}
