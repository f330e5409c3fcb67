// Matrices in the caller's memory.
#pragma once

#include "calls.hpp"

#include <optional>

namespace blockspn {

namespace detail {

template <class T> constexpr uint32_t element_type() {
    // By size, since int64_t is long on some platforms and long long on others.
    constexpr bool is_int =
        std::is_integral_v<T> && std::is_signed_v<T> && (sizeof(T) == 4 || sizeof(T) == 8);
    static_assert(is_int || std::is_same_v<T, float> || std::is_same_v<T, double> ||
                      std::is_same_v<T, uint8_t>,
                  "cells must be float, double, uint8_t, int32_t or int64_t");
    if (is_int) return sizeof(T) == 4 ? BSPN_I32 : BSPN_I64;
    return std::is_same_v<T, float> ? BSPN_F32 : std::is_same_v<T, double> ? BSPN_F64 : BSPN_U8;
}

template <class Raw> class Matrix {
  public:
    // Row after row.
    template <class T> Matrix(T *data, size_t rows, size_t cols) {
        constexpr uint32_t type = element_type<std::remove_const_t<T>>();
        if constexpr (std::is_same_v<Raw, bspn_matrix>) {
            raw_ = bspn_row_major(data, type, rows, cols);
        } else {
            raw_ = bspn_row_major_mut(data, type, rows, cols);
        }
    }
    // Cell (r, c) is data[r * row_stride + c * col_stride].
    template <class T>
    Matrix(T *data, size_t rows, size_t cols, ptrdiff_t row_stride, ptrdiff_t col_stride)
        : Matrix(data, rows, cols) {
        raw_.row_stride = row_stride;
        raw_.col_stride = col_stride;
    }
    // All of a vector or an array, row after row.
    template <class Container>
    Matrix(Container &&cells, size_t cols)
        : Matrix(std::data(cells), whole_rows(std::size(cells), cols), cols) {}
    template <class T, size_t Rows, size_t Cols>
    Matrix(T (&cells)[Rows][Cols]) : Matrix(&cells[0][0], Rows, Cols) {}
    // A MutableView serves as a View too.
    template <class Other>
    Matrix(const Matrix<Other> &other)
        : raw_{other.get()->data, other.get()->type,       other.get()->memory,    other.rows(),
               other.cols(),      other.get()->row_stride, other.get()->col_stride} {}

    size_t rows() const noexcept { return raw_.rows; }
    size_t cols() const noexcept { return raw_.cols; }
    const Raw *get() const noexcept { return &raw_; }

  private:
    static size_t whole_rows(size_t size, size_t cols) {
        if (cols == 0 || size % cols != 0)
            throw wrong_length("a view", size, "rows of " + std::to_string(cols));
        return size / cols;
    }

    Raw raw_{};
};

template <class Raw> const Raw *get(const std::optional<Matrix<Raw>> &table) {
    return table ? table->get() : nullptr;
}

} // namespace detail

// Borrows a matrix with one observation per row, of float, double, uint8_t, int32_t or int64_t. NaN is
// missing.
using View = detail::Matrix<bspn_matrix>;
// Borrows a matrix for results.
using MutableView = detail::Matrix<bspn_matrix_mut>;

} // namespace blockspn
