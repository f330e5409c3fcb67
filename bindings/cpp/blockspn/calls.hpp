// What every call into C needs: errors, lists and owned handles.
#pragma once

#include <blockspn.h>

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace blockspn {

// The library's version, such as "0.1.0".
inline const char *version() noexcept {
    return bspn_version();
}

class Error : public std::runtime_error {
  public:
    Error(uint32_t code, const std::string &message, int64_t row = -1, int64_t column = -1)
        : std::runtime_error(message), code_(code), row_(row), column_(column) {}

    // One of BSPN_ERROR_*.
    uint32_t code() const noexcept { return code_; }
    // The cell at fault, or -1.
    int64_t row() const noexcept { return row_; }
    int64_t column() const noexcept { return column_; }

  private:
    uint32_t code_;
    int64_t row_, column_;
};

// Borrows adjacent elements: a vector, an array, or a pointer with a length. A braced list lasts for one
// call.
template <class T> class Span {
    template <class Container> using Pointer = decltype(std::data(std::declval<Container &>()));

  public:
    Span() = default;
    Span(T *data, size_t size) : data_(data), size_(size) {}
    Span(std::initializer_list<std::remove_const_t<T>> list) : Span(std::data(list), list.size()) {}
    template <class Container, class = std::enable_if_t<std::is_convertible_v<Pointer<Container>, T *>>>
    Span(Container &&container) : Span(std::data(container), std::size(container)) {}

    T *data() const noexcept { return data_; }
    size_t size() const noexcept { return size_; }

  private:
    T *data_ = nullptr;
    size_t size_ = 0;
};

namespace detail {

// Owns a C handle, and can only be moved. Once it has been moved from, calls that can fail throw.
template <class Raw, void (*Free)(Raw *)> class Owner {
  public:
    // Adopts a handle from the C API.
    explicit Owner(Raw *raw) noexcept : raw_(raw) {}
    // Lends the handle to the C API.
    Raw *get() const noexcept { return raw_.get(); }
    // Leaves the freeing to the caller.
    Raw *release() noexcept { return raw_.release(); }

  private:
    struct Deleter {
        void operator()(Raw *raw) const noexcept { Free(raw); }
    };
    std::unique_ptr<Raw, Deleter> raw_;
};

using OwnedError = Owner<bspn_error, bspn_error_free>;

inline void check(bspn_error *error) {
    if (!error) return;
    const OwnedError owner(error);
    throw Error(bspn_error_code(error), bspn_error_message(error), bspn_error_row(error),
                bspn_error_column(error));
}

// Makes a call that ends in (out).
template <class T, class Function, class... Arguments> T result(Function function, Arguments... arguments) {
    T out{};
    check(function(arguments..., &out));
    return out;
}

// Makes a call that ends in (out, capacity, needed).
template <class Container, class Function, class... Arguments>
Container results(Function function, Arguments... arguments) {
    size_t needed = 0;
    check(function(arguments..., nullptr, 0, &needed));
    Container out(needed, typename Container::value_type{});
    check(function(arguments..., out.data(), out.size(), &needed));
    return out;
}

// The same, for text.
template <class Function, class... Arguments>
std::string text_result(Function function, Arguments... arguments) {
    auto out = results<std::string>(function, arguments...);
    out.pop_back(); // C's NUL
    return out;
}

inline Error wrong_length(const char *name, size_t length, const std::string &wanted) {
    return {BSPN_ERROR_ARGUMENT,
            std::string(name) + " has " + std::to_string(length) + " elements, not " + wanted};
}

inline const char *c_string(const char *name, const std::string &text) {
    if (text.find('\0') != std::string::npos)
        throw Error(BSPN_ERROR_ARGUMENT, std::string(name) + " contains a NUL");
    return text.c_str();
}

inline const char *c_path(const std::string &path) {
    return c_string("path", path);
}

inline std::vector<const char *> c_strings(const char *name, Span<const std::string> texts) {
    std::vector<const char *> out(texts.size());
    for (size_t i = 0; i < out.size(); i++) out[i] = c_string(name, texts.data()[i]);
    return out;
}

} // namespace detail

} // namespace blockspn
