// Looks up the metadata entries of a model.
#pragma once

#include "model/model.hpp"

namespace gbdt {

// Returns null if `model` has no entry called `name`.
inline const std::string* find_metadata_value(const Model& model, std::string_view name) {
  const auto entry = std::ranges::find(model.metadata, name, &MetadataEntry::name);
  return entry != model.metadata.end() ? &entry->value : nullptr;
}

}  // namespace gbdt
