#include "onnxscope/engines/onnxruntime/trace/reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <system_error>
#include <utility>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/engines/onnxruntime/trace/event_collector.h"

namespace onnxscope {
namespace {

// onnxruntime puts the time in a file's name, so this order is the order of the runs.
std::vector<Path> traces_in(const Path& folder) {
  std::vector<Path> files;
  std::error_code problem;
  for (std::filesystem::directory_iterator entry(folder, problem), end; !problem && entry != end;
       entry.increment(problem)) {
    const std::string& name = entry->path().native();
    if (name.ends_with(".json") || name.ends_with(".json.gz")) files.push_back(entry->path());
  }
  if (problem)
    throw Error(ErrorKind::kSystem, "cannot list: " + problem.message(), problem.value()).in_file(folder.native());
  require(!files.empty(), "{}: the folder holds no .json or .json.gz file", folder.native());
  std::sort(files.begin(), files.end());
  return files;
}

class TraceFiles {
 public:
  explicit TraceFiles(bool several) : several_(several) {}

  void add_file(const Path& file) {
    const std::string name = file == "-" ? "standard input" : file.native();
    naming_file(name, [&] {
      for (Warning& warning : collector_.add(TraceText::open(file))) {
        if (several_) warning.message = fmt::format("{}: {}", name, warning.message);
        warnings_.push_back(std::move(warning));
      }
    });
  }

  // A folder may hold other JSON too, and the empty files of sessions that never ended.
  void add_folder(const Path& folder) {
    several_ = true;
    const std::vector<Path> files = traces_in(folder);
    size_t skipped = 0;
    for (const Path& file : files) {
      try {
        add_file(file);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kBadInput || ++skipped == files.size()) throw;
        warnings_.push_back({"skipped-file", error.what()});
      }
    }
  }

  Timeline finish() && { return std::move(collector_).finish(std::move(warnings_)); }

 private:
  bool several_;
  EventCollector collector_;
  std::vector<Warning> warnings_;
};

}  // namespace

Timeline read_trace(std::span<const Path> paths) {
  require(!paths.empty(), "no trace was given");
  TraceFiles files(paths.size() > 1);
  for (const Path& path : paths) {
    std::error_code missing;
    std::filesystem::is_directory(path, missing) ? files.add_folder(path) : files.add_file(path);
  }
  return std::move(files).finish();
}

Timeline read_trace(const Path& path) { return read_trace({&path, 1}); }

Timeline parse_trace(const Bytes& contents) {
  EventCollector collector;
  std::vector<Warning> warnings = collector.add(TraceText(contents));
  return std::move(collector).finish(std::move(warnings));
}

}  // namespace onnxscope
