// The CRC-32 checksum that zlib and PNG use.
#pragma once

#include <cstdint>
#include <string_view>

namespace gbdt {

uint32_t compute_crc32(std::string_view bytes);

}  // namespace gbdt
