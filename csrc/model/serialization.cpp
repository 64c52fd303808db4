#include "model/serialization.hpp"

#include "model/archive.hpp"
#include "runtime/crc32.hpp"

namespace gbdt {
namespace {

constexpr std::string_view kMagic = "\x89GBDT\r\n\x1a";

}  // namespace

std::string serialize_model(const Model& model) {
  ModelWriter writer;
  writer.bytes = kMagic;
  writer.write_fixed(kFormatVersion);
  visit_fields(writer, model);
  writer.write_fixed(compute_crc32(writer.bytes));
  return std::move(writer.bytes);
}

Model deserialize_model(std::string_view bytes) {
  if (!bytes.starts_with(kMagic)) throw_input_error("this is not a gbdt model");
  const std::string_view body = bytes.substr(0, bytes.size() - sizeof(uint32_t));
  const auto stored_checksum = ModelReader(bytes.substr(body.size())).read_fixed<uint32_t>();
  if (body.size() < kMagic.size() || stored_checksum != compute_crc32(body)) {
    throw_input_error("the model is corrupt or truncated: its checksum does not match");
  }
  ModelReader reader(body.substr(kMagic.size()));
  reader.version = reader.read_fixed<uint32_t>();
  if (reader.version < 1 || reader.version > kFormatVersion) {
    throw_input_error("the model has format version ", reader.version,
                      ", but this library reads versions 1 to ", kFormatVersion,
                      ": upgrade gbdt-ensembles");
  }
  Model model;
  visit_fields(reader, model);
  require_valid(reader.is_at_end(), "the data has trailing bytes");
  validate_model(model);
  return model;
}

}  // namespace gbdt
