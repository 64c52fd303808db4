// The kernels that route rows through a tree: partitioning, leaf sums and score updates.
#pragma once

#include "backend/cuda/kernels/gradient_kernels.cuh"
#include "backend/cuda/tree_arguments.hpp"

namespace gbdt::cuda {

struct PartitionRowsKernel : KernelDefaults {
  using Arguments = PartitionRowsArguments;
  using Shared = TilePartitionStorage;

  __device__ static void run(const Arguments& args, Shared& shared) {
    const size_t node_index = find_last_true(
        args.node_count, [&](size_t i) { return args.nodes[i].first_block <= blockIdx.x; });
    const NodePartition& node = args.nodes[node_index];
    const uint32_t offset = (blockIdx.x - node.first_block) * kTileRows;
    uint32_t* row_counts = args.child_row_counts + 2 * node_index;
    partition_tile(shared, std::min(uint32_t{kTileRows}, node.parent.count - offset),
                   {node.children[0], row_counts}, {node.children[1], row_counts + 1},
                   [&](uint32_t i) {
                     const RowIndex row = node.parent.rows[offset + i];
                     return RowDestination{row, node.condition.goes_left(node.bins[row]) ? 0U : 1U};
                   });
  }
};

struct SumLeavesKernel : KernelDefaults {
  using Arguments = SumLeavesArguments;
  using Shared = BlockSumStorage;

  __device__ static void run(const Arguments& args, Shared& shared) {
    const LeafTask task = args.tasks[blockIdx.x];
    int64_t* out = args.sums + task.leaf * count_leaf_sums(args.output_count);
    add_block_sum(shared, out, [&](uint32_t thread) {
      int64_t cover = 0;
      for (uint32_t i = thread; i < task.span.count; i += kThreadCount) {
        const float row_cover = args.covers != nullptr ? args.covers[task.span.rows[i]] : 1;
        cover += static_cast<int64_t>(row_cover * args.cover_units);
      }
      return cover;
    });
    for (size_t k = 0; k < args.output_count; ++k) {
      struct Fields {
        int64_t sums[kSumsPerOutput];
      };
      PerThread<Fields> fields;
      for_each_thread([&](uint32_t thread) {
        FixedPointSum sum;
#pragma unroll 4
        for (uint32_t i = thread; i < task.span.count; i += kThreadCount)
          sum += unpack_gradient(args.outputs[k], task.span.rows[i]);
        fields[thread] = {{sum.quantized.gradient, sum.quantized.hessian, sum.remainder.gradient,
                           sum.remainder.hessian}};
      });
#pragma unroll
      for (size_t field = 0; field < kSumsPerOutput; ++field) {
        add_block_sum(shared, out + count_leaf_sums(k) + field,
                      [&](uint32_t thread) { return fields[thread].sums[field]; });
      }
    }
  }
};

struct AddTreeKernel : KernelDefaults {
  using Arguments = AddTreeArguments;

  __device__ static void run(const Arguments& args, Shared&) {
    for_each_index(args.row_count, [&](size_t row) {
      ChildIndex node = args.root;
      while (!is_leaf(node)) {
        const TreeSplit& split = args.splits[node];
        node = split.children[split.condition.goes_left(split.bins[row]) ? 0 : 1];
      }
      const double* values = args.leaf_values + decode_leaf(node) * args.output_count;
      for (size_t k = 0; k < args.output_count; ++k)
        args.scores[k * args.row_count + row] += values[k];
    });
  }
};

}  // namespace gbdt::cuda
