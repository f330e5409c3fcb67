// From the caller's table to the tiles' cells.
#pragma once
#include "common/threads.cuh"

INLINE double read_cell(const Pass &pass, uint64_t index) {
    switch (pass.cell_type) {
    case CellType::F32: return static_cast<const float *>(pass.table)[index];
    case CellType::F64: return static_cast<const double *>(pass.table)[index];
    case CellType::I32: return static_cast<const int32_t *>(pass.table)[index];
    case CellType::I64: return double(static_cast<const int64_t *>(pass.table)[index]);
    case CellType::U8: break;
    }
    return static_cast<const uint8_t *>(pass.table)[index];
}

// A record is LOADED_COLUMNS columns. Invalid cells, and those of unused lanes, become missing.
KERNEL(load_cells, LANES) {
    const Lane lane = own_lane(pass);
    const uint32_t start = own_record(pass, first) * LOADED_COLUMNS,
                   end = min(start + LOADED_COLUMNS, pass.num_columns);
    const bool is_unused = lane.is_unused();
    const uint64_t row = is_unused ? 0 : pass.row_refs[lane.position()].row;
    for (uint32_t index = start; index < end; index++) {
        const Column &column = pass.columns[index];
        const double cell = is_unused ? not_a_number() : read_cell(pass, row * pass.num_columns + index);
        const bool is_value =
            cell >= column.low && cell <= column.high && (!column.is_whole || rint(cell) == cell);
        lane.cell(index) = is_value ? cell : not_a_number();
        if (!is_value && !isnan(cell)) atomicOr(&pass.statuses[lane.position()].is_invalid, 1u);
    }
}
