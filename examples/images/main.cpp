// Models images' density, or classifies them. examples/images/run says how to call it.
#include <cstdio>
#include <numeric>
#include <random>

#include "blockspn.hpp"
#include "idx.hpp"
#include "pictures.hpp"

namespace {

constexpr size_t BATCH = 256, SHOWN = 14;

// The last twelfth of a table's rows, to validate with, and those before them, to train on.
struct Split {
    Split(const std::vector<uint8_t> &cells, size_t cols)
        : training(cells.data(), cells.size() / cols * 11 / 12, cols),
          validation(cells.data() + training.rows() * cols, cells.size() / cols - training.rows(), cols) {}

    blockspn::FitOptions options(size_t epochs) const {
        blockspn::FitOptions options;
        options.batch_size = BATCH;
        options.num_iter = epochs * std::max<size_t>(training.rows() / BATCH, 1);
        options.validation = validation;
        return options;
    }

    blockspn::View training, validation;
};

blockspn::StructureOptions quads(uint32_t structure, const Images &images, uint32_t width) {
    blockspn::StructureOptions options;
    options.structure = structure, options.width = width;
    options.image_height = images.height, options.image_width = images.width;
    return options;
}

// Lines of test images, of their upper halves, and of the means and two samples that complete those.
std::vector<float> inpainted(blockspn::Evaluator &evaluator, const Images &test) {
    const size_t size = test.size(), line = SHOWN * size;
    std::vector<float> sheet(5 * line, NAN);
    for (size_t i = 0; i < line; i++) {
        sheet[i] = test.pixels[i % test.pixels.size()];
        if (i % size < size / 2) sheet[line + i] = sheet[i];
    }
    const auto view = [&](size_t index) { return blockspn::MutableView(&sheet[index * line], SHOWN, size); };
    evaluator.moments(view(1), view(2));
    for (const size_t index : {3, 4}) evaluator.sample(view(index), index, view(1));
    return sheet;
}

void model_density(const Images &train, const Images &test, size_t epochs, const std::string &folder) {
    const size_t size = train.size();
    const auto bits = [&](double log_likelihood) {
        return -log_likelihood / std::log(2) / static_cast<double>(size);
    };
    const Split rows(train.pixels, size);
    const std::vector<blockspn::Variable> variables(size, {BSPN_CATEGORICAL, 256});
    const blockspn::Model untrained(variables, rows.training, quads(BSPN_STRUCTURE_QUAD_GRAPH, train, 64));

    Curve training, validation;
    blockspn::FitOptions options = rows.options(epochs);
    const size_t per_epoch = options.num_iter / epochs;
    double recent = 0;
    options.progress = [&](const blockspn::Progress &progress) {
        if (progress.state != BSPN_RUNNING)
            return std::printf("trained in %.0f s\n", progress.seconds), false;
        const double epoch = static_cast<double>(progress.iteration) / static_cast<double>(per_epoch);
        const size_t span = std::min<size_t>(per_epoch, 20);
        recent += bits(progress.batch_log_likelihood) / static_cast<double>(span);
        if (progress.iteration % span == 0) training.emplace_back(epoch, std::exchange(recent, 0));
        if (progress.iteration % per_epoch == 0) {
            validation.emplace_back(epoch, bits(progress.validation_log_likelihood));
            std::printf("epoch %.0f: validation %.4f\n", epoch, validation.back().second);
        }
        return false;
    };
    blockspn::Evaluator evaluator(blockspn::fit(untrained, rows.training, options));

    const std::vector<double> logs = evaluator.log_likelihood({test.pixels, size});
    const double mean = std::accumulate(logs.begin(), logs.end(), 0.0) / static_cast<double>(logs.size());
    std::printf("test: %.4f bits per dimension\n", bits(mean));

    std::vector<float> samples(3 * SHOWN * size);
    evaluator.sample({samples, size}, 0);
    draw_sheet(folder + "/samples.png", samples, test.height, test.width, SHOWN);
    draw_sheet(folder + "/inpainted.png", inpainted(evaluator, test), test.height, test.width, SHOWN);
    draw_curves(folder + "/training.svg", training, validation);
}

// Each image in a few shades, and then its label. A classifier would overfit on 256 shades.
constexpr uint32_t SHADES = 4;
std::vector<uint8_t> labelled(const Images &images) {
    std::vector<uint8_t> cells;
    for (size_t i = 0; i < images.pixels.size(); i++) {
        cells.push_back(static_cast<uint8_t>(images.pixels[i] * SHADES / 256));
        if ((i + 1) % images.size() == 0) cells.push_back(images.labels[i / images.size()]);
    }
    return cells;
}

// Such rows, each moved by up to a pixel in every direction. The edges are repeated.
constexpr size_t SHIFTS = 9;
std::vector<uint8_t> shifted(const uint8_t *row, size_t rows, int height, int width) {
    const size_t cols = static_cast<size_t>(height * width) + 1;
    std::vector<uint8_t> cells;
    cells.reserve(SHIFTS * rows * cols);
    for (; rows > 0; rows--, row += cols) {
        for (int shift = 0; shift < static_cast<int>(SHIFTS); shift++) {
            for (int pixel = 0; pixel < height * width; pixel++) {
                const int y = std::clamp(pixel / width + shift / 3 - 1, 0, height - 1);
                cells.push_back(row[y * width + std::clamp(pixel % width + shift % 3 - 1, 0, width - 1)]);
            }
            cells.push_back(row[cols - 1]);
        }
    }
    return cells;
}

void classify(const Images &train, const Images &test, size_t epochs) {
    const auto size = static_cast<uint32_t>(train.size());
    const uint32_t classes = 1 + *std::max_element(train.labels.begin(), train.labels.end());
    const std::vector<uint8_t> cells = labelled(train), test_cells = labelled(test);
    const Split rows(cells, size + 1);
    std::vector<blockspn::Variable> variables(size, {BSPN_CATEGORICAL, SHADES});
    variables.push_back({BSPN_CATEGORICAL, classes});
    blockspn::StructureOptions structure = quads(BSPN_STRUCTURE_QUAD_TREE, train, 32);
    structure.class_column = size;

    blockspn::FitOptions options = rows.options(epochs);
    options.method = BSPN_METHOD_DISCRIMINATIVE;
    // As much as the default would be without the shifted copies.
    options.pseudocount = 0.1 * BATCH / static_cast<double>(rows.training.rows());
    options.progress = [&](const blockspn::Progress &progress) {
        if (progress.iteration % 500 == 0 || progress.state != BSPN_RUNNING)
            std::printf("%.0f s: validation log-likelihood %.4f\n", progress.seconds,
                        progress.validation_log_likelihood);
        return false;
    };
    const blockspn::Model untrained(variables, rows.training, structure);
    const auto training = shifted(cells.data(), rows.training.rows(), static_cast<int>(train.height),
                                  static_cast<int>(train.width));
    blockspn::Evaluator evaluator(blockspn::fit(untrained, {training, size + 1}, options));

    for (const uint32_t percent : {0u, 50u}) {
        std::mt19937 random;
        std::vector<float> seen(test_cells.begin(), test_cells.end()), posterior(test.count() * classes);
        std::replace_if(seen.begin(), seen.end(), [&](float) { return random() % 100 < percent; }, NAN);
        evaluator.posterior({seen, size + 1}, size, {posterior, classes});
        double right = 0;
        for (size_t i = 0; i < test.count(); i++) {
            const float *own = &posterior[i * classes];
            right += std::max_element(own, own + classes) - own == test.labels[i];
        }
        std::printf("test, %u%% of the pixels missing: %.2f%% right\n", percent,
                    100 * right / static_cast<double>(test.count()));
    }
}

} // namespace

int main(int argc, char **argv) try {
    if (argc != 5)
        throw std::runtime_error("expected a task, a folder of data, epochs and a folder for pictures");
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    const std::string task = argv[1], data = argv[2];
    const Images train = read_images(data + "/train"), test = read_images(data + "/t10k");
    if (train.height != test.height || train.width != test.width)
        throw std::runtime_error("the images differ in size");
    const size_t epochs = std::stoul(argv[3]);
    task == "density" ? model_density(train, test, epochs, argv[4]) : classify(train, test, epochs);
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
