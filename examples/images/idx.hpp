// Grey images and their labels, from the IDX files that MNIST and Fashion-MNIST come in.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

struct Images {
    uint32_t height, width;
    std::vector<uint8_t> pixels, labels;

    size_t count() const { return labels.size(); }
    size_t size() const { return size_t{height} * width; }
};

// The bytes of an array with so many dimensions, whose lengths it writes to `shape`.
inline std::vector<uint8_t> read_idx(const std::string &path, uint32_t *shape, uint32_t dimensions) {
    const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
    if (!file) throw std::runtime_error("cannot open " + path);
    const auto read = [&](uint8_t *out, size_t count) {
        if (gzfread(out, 1, count, file.get()) != count) throw std::runtime_error(path + " is cut short");
    };
    const auto word = [&] {
        uint8_t bytes[4];
        read(bytes, 4);
        return uint32_t{bytes[0]} << 24 | uint32_t{bytes[1]} << 16 | uint32_t{bytes[2]} << 8 | bytes[3];
    };
    if (word() != 0x800 + dimensions) throw std::runtime_error(path + " is not the IDX array expected");
    double count = 1;
    for (uint32_t i = 0; i < dimensions; i++) count *= shape[i] = word();
    if (count < 1 || count > 1e10) throw std::runtime_error(path + " is empty, or too large");
    std::vector<uint8_t> bytes(static_cast<size_t>(count));
    read(bytes.data(), bytes.size());
    return bytes;
}

// `stem` is such as "mnist/train".
inline Images read_images(const std::string &stem) {
    uint32_t shape[3], labels;
    std::vector<uint8_t> pixels = read_idx(stem + "-images-idx3-ubyte.gz", shape, 3);
    Images images{shape[1], shape[2], std::move(pixels),
                  read_idx(stem + "-labels-idx1-ubyte.gz", &labels, 1)};
    if (labels != shape[0]) throw std::runtime_error(stem + " does not have one label for each image");
    return images;
}
