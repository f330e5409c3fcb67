// The C++ side of tests/interop/run.
#include <blockspn.hpp>

#include <cmath>
#include <cstdio>

using namespace blockspn;

static const uint8_t TRAINING[][3] = {{0, 0, 0}, {0, 0, 1}, {1, 1, 0}, {1, 1, 1},
                                      {1, 1, 1}, {0, 1, 1}, {0, 0, 0}, {1, 1, 0}};
static const double QUERY[][3] = {{0, 0, 0}, {1, 0, 1}, {1, NAN, 0}, {NAN, NAN, 1}};

static Model trained() {
    const Model untrained = Builder(std::vector(3, indicator(2)))
                                .leaves()
                                .decompositions(2, {0, 1, 2, 1, 0, 2})
                                .permute_product(2)
                                .sum(2)
                                .permute_product(2)
                                .merge_decomps(1)
                                .root_sum()
                                .build();
    FitOptions options;
    options.num_iter = 5;
    return fit(untrained, TRAINING, options);
}

int main(int argc, char **argv) {
    const std::string mode = argc == 3 ? argv[1] : "";
    if (mode != "write" && mode != "read") {
        std::fprintf(stderr, "usage: %s write|read FILE\n", argv[0]);
        return 2;
    }
    const Model model = mode == "write" ? trained() : Model::load(argv[2]);
    if (mode == "write") model.save(argv[2]);

    Evaluator evaluator(model);
    for (double score : evaluator.log_likelihood(QUERY)) std::printf("score %.12f\n", score);
    int samples[8][3] = {};
    evaluator.sample(samples, 7);
    for (const int *row : samples) std::printf("sample %d %d %d\n", row[0], row[1], row[2]);
}
