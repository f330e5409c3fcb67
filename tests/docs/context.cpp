// The names that the manual's C++ fragments take for granted. See tests/docs/run.
#include <blockspn.hpp>

#include <cmath>

#include "includes"

int main() {
    // A binary column, and two real ones that follow it.
    std::vector<double> cells;
    for (int i = 0; i < 600; i++) cells.push_back(i / 3 % 2 + (i % 3 > 0) * std::sin(i));
    blockspn::View data(cells, 3);
    auto variables = blockspn::infer_variables(data);
    blockspn::Model model(variables);
    blockspn::Evaluator evaluator(model);
#include "fragments"
}
