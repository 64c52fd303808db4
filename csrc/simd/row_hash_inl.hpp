// The per-row random numbers of row sampling and stochastic rounding. Include it after begin.hpp
// or one_lane.hpp.
#pragma once

namespace gbdt::GBDT_TARGET {

// Returns an odd multiple of 2^-24 in (0, 1). `counter` is the low 32 bits of the sum of `seed` and
// the global row index, so that a loop can increment it. The hash is the finalizer of MurmurHash3,
// with the high 32 bits of `seed` mixed in.
GBDT_HOST_DEVICE inline Floats hash_to_uniform(UnsignedInts counter, uint64_t seed) {
  UnsignedInts hash = (counter ^ (counter >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13) ^ static_cast<uint32_t>(seed >> 32)) * 0xC2B2AE35U;
  hash ^= hash >> 16;
  return convert<float>(reinterpret<Ints>((hash >> 8) | 1)) * 0x1p-24F;
}

}  // namespace gbdt::GBDT_TARGET
