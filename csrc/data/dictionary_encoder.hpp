// Assigns consecutive indices to distinct keys, in order of first appearance. It is a hash table
// with linear probing.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "runtime/random.hpp"

namespace gbdt {

template <class Key>
class DictionaryEncoder {
 public:
  // Returns the index of `key` in keys(), after appending it if it is new.
  int32_t operator()(const Key& key) {
    const auto hash = static_cast<uint32_t>(derive_seed(std::hash<Key>()(key), 0));
    HashEntry& entry = find_entry(hash, [&](HashEntry candidate) {
      return candidate.hash == hash && keys_[candidate.key_index] == key;
    });
    if (entry.key_index >= 0) return entry.key_index;
    const auto key_index = static_cast<int32_t>(keys_.size());
    entry = {hash, key_index};
    keys_.push_back(key);
    if (2 * keys_.size() > entries_.size()) grow_table();
    return key_index;
  }

  const std::vector<Key>& keys() const { return keys_; }

 private:
  struct HashEntry {
    uint32_t hash = 0;
    int32_t key_index = -1;  // negative if the entry is empty
  };

  // Returns the first entry in the probe sequence of `hash` that is empty or satisfies `is_match`.
  template <class Predicate>
  HashEntry& find_entry(uint32_t hash, const Predicate& is_match) {
    for (size_t index = hash;; ++index) {
      HashEntry& entry = entries_[index & (entries_.size() - 1)];
      if (entry.key_index < 0 || is_match(entry)) return entry;
    }
  }

  void grow_table() {
    std::vector<HashEntry> old_entries(2 * entries_.size());
    old_entries.swap(entries_);
    for (const HashEntry entry : old_entries) {
      if (entry.key_index >= 0) find_entry(entry.hash, [](HashEntry) { return false; }) = entry;
    }
  }

  std::vector<HashEntry> entries_ = std::vector<HashEntry>(64);
  std::vector<Key> keys_;
};

}  // namespace gbdt
