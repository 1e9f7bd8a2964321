#pragma once

#include <string_view>

namespace onnxscope {

// Gives back the memory under a part of a mapped file that has been read. Reading it again fetches it again.
// Only for a file's mapping: any other memory would be zeroed.
void release_mapped_pages(std::string_view part);

}  // namespace onnxscope
