// Distributes one block's rows between two lists that all blocks append to. The order within a list
// is arbitrary, which affects no result, because every sum over rows is an integer sum.
#pragma once

#include "backend/cuda/kernels/thread_block.cuh"
#include "runtime/types.hpp"

namespace gbdt::cuda {

struct TilePartitionStorage {
  uint32_t counts[2];
  uint32_t offsets[2];
};

// The left list (0) or the right list (1).
struct RowDestination {
  RowIndex row;
  uint32_t side;
};

struct RowList {
  RowIndex* rows;  // if null, the rows of this side are dropped
  uint32_t* size;
};

// Appends get_destination(i) for each i below `row_count`, which is at most kTileRows.
template <class GetDestination>
__device__ void partition_tile(TilePartitionStorage& storage, uint32_t row_count, RowList left,
                               RowList right, const GetDestination& get_destination) {
  struct ThreadRows {
    RowDestination destinations[kRowsPerThread];
    uint32_t positions[kRowsPerThread];  // among the block's rows of the same side
  };
  PerThread<ThreadRows> state;
  for_each_thread([&](uint32_t thread) {
    if (thread < 2) storage.counts[thread] = 0;
#pragma unroll
    for (uint32_t j = 0; j < kRowsPerThread; ++j) {
      const uint32_t i = j * kThreadsPerBlock + thread;
      if (i < row_count) state[thread].destinations[j] = get_destination(i);
    }
  });
  for_each_thread([&](uint32_t thread) {
#pragma unroll
    for (uint32_t j = 0; j < kRowsPerThread; ++j) {
      if (j * kThreadsPerBlock + thread >= row_count) continue;
      // The compiler combines a warp's increments of one constant address into one atomic.
      state[thread].positions[j] = state[thread].destinations[j].side == 0
                                       ? atomicAdd(&storage.counts[0], 1U)
                                       : atomicAdd(&storage.counts[1], 1U);
    }
  });
  for_each_thread([&](uint32_t thread) {
    const RowList list = thread == 0 ? left : right;
    if (thread < 2 && list.rows != nullptr)
      storage.offsets[thread] = atomicAdd(list.size, storage.counts[thread]);
  });
  for_each_thread([&](uint32_t thread) {
#pragma unroll
    for (uint32_t j = 0; j < kRowsPerThread; ++j) {
      if (j * kThreadsPerBlock + thread >= row_count) continue;
      const auto [row, side] = state[thread].destinations[j];
      RowIndex* rows = side == 0 ? left.rows : right.rows;
      if (rows != nullptr) rows[storage.offsets[side] + state[thread].positions[j]] = row;
    }
  });
}

}  // namespace gbdt::cuda
