// Prints two allocation counts for the model in argv[1]: to construct a gbdt::Row, and to predict
// with it.
#include <cstdio>
#include <cstdlib>

#include "gbdt/gbdt.hpp"

static size_t allocation_count = 0;

void* operator new(size_t size, std::align_val_t alignment) {
  ++allocation_count;
  const auto alignment_bytes = static_cast<size_t>(alignment);
  return std::aligned_alloc(alignment_bytes, (size / alignment_bytes + 1) * alignment_bytes);
}
void* operator new(size_t size) { return operator new(size, std::align_val_t{16}); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

int main(int /*argc*/, char** argv) {
  const gbdt::Model model = gbdt::Model::load(argv[1]);
  allocation_count = 0;
  gbdt::Row row(model);
  const size_t construction_count = std::exchange(allocation_count, 0);
  for (int i = 0; i < 100; ++i) {
    row.clear();
    row.set(0, i * 0.5);
    row.set(1, i % 2 == 0 ? "b" : "a category too long for the small-string buffer");
    row.set(2, "14");
    row.predict(i % 2 == 0 ? GBDT_RAW : GBDT_PREDICTION);
  }
  std::printf("%zu %zu\n", construction_count, allocation_count);
}
