// A thread block of EM's statistics sums one patch's flows over a slice of the chunk's tiles.
#pragma once
#include "common/scaled.cuh"

struct Slice {
    Patch patch;
    uint32_t first_tile, tiles;
};

INLINE Slice own_slice(const Pass &pass, uint32_t first) {
    const uint32_t slices = divide_up(pass.tiles, pass.slice_tiles),
                   first_tile = blockIdx.x % slices * pass.slice_tiles;
    return {pass.patches[first + blockIdx.x / slices], first_tile,
            min(pass.slice_tiles, pass.tiles - first_tile)};
}
