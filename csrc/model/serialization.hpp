// Converts a model to and from the binary format of docs/format.md.
#pragma once

#include <string>
#include <string_view>

#include "model/model.hpp"

namespace gbdt {

std::string serialize_model(const Model& model);

// Throws InputError unless `bytes` is exactly one valid model.
Model deserialize_model(std::string_view bytes);

}  // namespace gbdt
