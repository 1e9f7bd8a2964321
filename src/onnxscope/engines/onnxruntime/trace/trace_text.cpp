#include "onnxscope/engines/onnxruntime/trace/trace_text.h"

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "onnxscope/base/encoding.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/base/os/input_file.h"

namespace onnxscope {
namespace {

using namespace std::string_view_literals;

// An archive that was cut short gives what it holds, and is then read like any other cut file.
std::string gunzip(std::string_view packed) {
  constexpr int kGzipHeader = 16;
  z_stream stream{};
  require(inflateInit2(&stream, MAX_WBITS + kGzipHeader) == Z_OK, "cannot start to decompress");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> closer(&stream, inflateEnd);
  const char* const start = packed.data();
  std::string text;
  std::array<char, 1 << 16> block;
  for (int status = Z_OK; status != Z_BUF_ERROR;) {
    check_interrupt();
    const std::string_view input = packed.substr(0, 1 << 30);
    stream.next_in = reinterpret_cast<const Bytef*>(input.data());
    stream.avail_in = input.size();
    stream.next_out = reinterpret_cast<Bytef*>(block.data());
    stream.avail_out = block.size();
    status = inflate(&stream, Z_NO_FLUSH);
    require(status == Z_OK || status == Z_STREAM_END || status == Z_BUF_ERROR, "the gzip data is damaged");
    packed.remove_prefix(input.size() - stream.avail_in);
    text.append(block.data(), block.size() - stream.avail_out);
    const int64_t most = std::clamp<int64_t>((packed.data() - start) * limits::kCompressionRatio,
                                             limits::kHarmlessDecompressedBytes, limits::kDecompressedBytes);
    if (text.size() > most) fail(ErrorKind::kLimit, "it unpacks to more than {} bytes: run gunzip first", most);
    if (status == Z_STREAM_END) {
      if (!is_gzip(packed)) break;
      inflateReset(&stream);
    }
  }
  return text;
}

// The text after the bracket of the "traceEvents" member, or all of it where there is none: one event to a line.
std::string_view unwrap(std::string_view object) {
  constexpr auto kKey = "\"traceEvents\""sv;
  const size_t key = object.find(kKey);
  if (key == std::string_view::npos) return object;
  const std::string_view value = skip_over(object.substr(key + kKey.size()), " \t\r\n:");
  require(value.starts_with('['), "\"traceEvents\" is not a list");
  return value.substr(1);
}

}  // namespace

TraceText::TraceText(Bytes contents) : contents_(std::move(contents)) {
  if (is_gzip(contents_.text())) contents_ = Bytes::from_string(gunzip(contents_.text()));
  contents_ = as_utf8(contents_);

  std::string_view text = skip_over(contents_.text());
  require(!text.empty(),
          "the trace is empty, because profiling never ended: onnxruntime writes the file only at end_profiling() or "
          "when the session is destroyed, so the process is still running, or it crashed or was killed");
  bare_list_ = text.starts_with('[');
  require(bare_list_ || text.starts_with('{'),
          "this is not a trace: onnxruntime writes a JSON list of events when SessionOptions.enable_profiling is set");
  events_ = skip_over(bare_list_ ? text.substr(1) : unwrap(text));
}

TraceText TraceText::open(const Path& path) { return TraceText(map_file(path == "-" ? "/dev/stdin" : path)); }

void TraceText::release(std::string_view part) const {
  release_mapped_pages(contents_.slice(part.data() - contents_.text().data(), part.size()));
}

}  // namespace onnxscope
