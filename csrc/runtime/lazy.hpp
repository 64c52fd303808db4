// Thread-safe lazy initialization.
#pragma once

#include <atomic>
#include <memory>

namespace gbdt {

// Lock-free, so that fork() cannot leave a mutex locked. Racing threads each construct a value, and
// all but the first discard theirs.
template <class T>
class Lazy {
 public:
  Lazy() = default;
  Lazy(const Lazy&) = delete;
  Lazy& operator=(const Lazy&) = delete;
  ~Lazy() { delete value_.load(); }

  template <class Factory>
  const T& get(const Factory& make_value) const {
    const T* existing = value_.load(std::memory_order_acquire);
    if (existing != nullptr) return *existing;
    auto candidate = std::make_unique<T>(make_value());
    if (value_.compare_exchange_strong(existing, candidate.get())) return *candidate.release();
    return *existing;
  }

 private:
  mutable std::atomic<const T*> value_{nullptr};
};

}  // namespace gbdt
