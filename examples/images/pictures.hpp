// Sheets of images as PNG, and a training curve as SVG.
#pragma once

#include <png.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

// Draws images, whose pixels run from 0 to 255, `across` to a line. Missing pixels are blue.
inline void draw_sheet(const std::string &path, const std::vector<float> &pixels, size_t height, size_t width,
                       size_t across) {
    constexpr size_t ZOOM = 2, SPACING = 1;
    const size_t count = pixels.size() / (height * width);
    png_image sheet{};
    sheet.version = PNG_IMAGE_VERSION, sheet.format = PNG_FORMAT_RGB;
    sheet.width = static_cast<png_uint_32>(ZOOM * across * (width + SPACING));
    sheet.height = static_cast<png_uint_32>(ZOOM * (count / across) * (height + SPACING));
    std::vector<uint8_t> colours;
    for (size_t y = 0; y < sheet.height; y++) {
        for (size_t x = 0; x < sheet.width; x++) {
            const size_t image = y / ZOOM / (height + SPACING) * across + x / ZOOM / (width + SPACING);
            const size_t row = y / ZOOM % (height + SPACING), column = x / ZOOM % (width + SPACING);
            const float pixel =
                row < height && column < width ? pixels[(image * height + row) * width + column] : 90;
            if (std::isnan(pixel)) {
                colours.insert(colours.end(), {60, 110, 180});
            } else {
                colours.insert(colours.end(), 3, static_cast<uint8_t>(pixel));
            }
        }
    }
    if (!png_image_write_to_file(&sheet, path.c_str(), 0, colours.data(), 0, nullptr))
        throw std::runtime_error("cannot write " + path + ": " + sheet.message);
}

// Bits per dimension, by epoch.
using Curve = std::vector<std::pair<double, double>>;

inline void draw_curves(const std::string &path, const Curve &training, const Curve &validation) {
    constexpr double LEFT = 60, RIGHT = 560, TOP = 20, BOTTOM = 260, TICK = 0.05, TICKS = 6;
    const auto lowest = [](const Curve &curve) {
        return std::min_element(curve.begin(), curve.end(),
                                [](auto a, auto b) { return a.second < b.second; })
            ->second;
    };
    const double epochs = training.back().first,
                 low = TICK * std::floor(std::min(lowest(training), lowest(validation)) / TICK);
    const auto x = [&](double epoch) { return LEFT + (RIGHT - LEFT) * epoch / epochs; };
    const auto y = [&](double bits) { return BOTTOM - (BOTTOM - TOP) * (bits - low) / (TICK * TICKS); };

    std::ofstream svg(path);
    svg.precision(4);
    const auto text = [&](double at_x, double at_y, const char *anchor, const char *colour, auto words) {
        svg << "<text x='" << at_x << "' y='" << at_y << "' text-anchor='" << anchor << "' fill='" << colour
            << "'>" << words << "</text>\n";
    };
    const auto line = [&](const Curve &points, const char *colour, int thickness) {
        svg << "<polyline fill='none' stroke='" << colour << "' stroke-width='" << thickness << "' points='";
        for (const auto &[epoch, bits] : points)
            if (y(bits) >= TOP - 1) svg << x(epoch) << ',' << y(bits) << ' ';
        svg << "'/>\n";
    };
    svg << "<svg xmlns='http://www.w3.org/2000/svg' width='580' height='305' font-family='sans-serif' "
           "font-size='13'>\n"
        << "<rect width='580' height='305' fill='white'/>\n";
    for (int tick = 0; tick <= TICKS; tick++) {
        const double bits = low + TICK * tick;
        line({{0, bits}, {epochs, bits}}, "#ddd", 1);
        text(LEFT - 8, y(bits) + 4, "end", "#333", bits);
    }
    for (int epoch = 0; epoch <= std::lround(epochs); epoch += 1 + static_cast<int>(epochs / 15))
        text(x(epoch), BOTTOM + 18, "middle", "#333", epoch);
    text((LEFT + RIGHT) / 2, BOTTOM + 37, "middle", "#333", "Bits per dimension, by epoch");
    line(training, "#3c6eb4", 2);
    line(validation, "#d1602b", 2);
    text(RIGHT, TOP + 18, "end", "#3c6eb4", "training batches");
    text(RIGHT, TOP + 35, "end", "#d1602b", "validation");
    if (!(svg << "</svg>\n" << std::flush)) throw std::runtime_error("cannot write " + path);
}
