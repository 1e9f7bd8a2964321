#include "onnxscope/engines/onnxruntime/trace/event_stream.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <atomic>
#include <string>
#include <thread>
#include <utility>

#include "onnxscope/base/error.h"
#include "onnxscope/base/interrupt.h"
#include "onnxscope/base/limits.h"
#include "onnxscope/engines/onnxruntime/trace/event_repair.h"
#include "onnxscope/parallel/parallel_for.h"

// The text is cut into pieces where an event seems to start, and each piece is parsed as strict JSON. A piece counts
// only if it parses and starts where the text before it ended, so a wrong cut costs time and never an event. All else
// goes through the careful path, one repaired event at a time, until that lands on the start of a good piece.
namespace onnxscope {
namespace {

constexpr size_t kPieceBytes = 128 << 10;  // with the parser's own buffers, this stays in a core's cache
constexpr size_t kPiecesPerThread = 16;
constexpr std::string_view kBetweenEvents = " \t\r\n,";

class JsonParser {
 public:
  std::string& input() { return input_; }

  simdjson::simdjson_result<simdjson::dom::element> parse() {
    input_.reserve(input_.size() + simdjson::SIMDJSON_PADDING);
    return parser_.parse(input_.data(), input_.size(), false);
  }

 private:
  simdjson::dom::parser parser_;
  std::string input_;
};

class EventStream {
 public:
  EventStream(const TraceText& source, FunctionRef<std::unique_ptr<EventBatch>()> new_batch)
      : source_(source), text_(source.events()), new_batch_(new_batch), parsers_(available_threads()) {
    const std::string_view first = skip_over(text_, "{ \t\r\n");
    first_key_ = first.substr(0, std::min<size_t>(first.find('"', 1), 32) + 1);
  }

  std::vector<Warning> run() {
    std::vector<Piece> parsed;
    do {
      check_interrupt();
      std::vector<Piece> next = cut_pieces(parsed.empty() ? 0 : parsed.back().end);
      const size_t from = at_;
      parse_while_taking(next, parsed);
      source_.release(text_.substr(from, at_ - from));
      parsed = std::move(next);
    } while (!closed_ && !parsed.empty());
    return warnings();
  }

 private:
  struct Piece {
    size_t begin = 0, end = 0;
    std::unique_ptr<EventBatch> batch;  // absent unless the piece is strict JSON
  };

  // Every event begins with the same key, and no object inside one does.
  size_t next_event(size_t from, size_t before) const {
    const std::string_view window = text_.substr(0, before);
    for (size_t brace = window.find('{', from); brace < window.size(); brace = window.find('{', brace + 1)) {
      if (skip_over(text_.substr(brace + 1)).starts_with(first_key_)) return brace;
    }
    return window.size();
  }

  std::vector<Piece> cut_pieces(size_t from) const {
    std::vector<Piece> pieces;
    for (size_t at = from; at < text_.size() && pieces.size() < parsers_.size() * kPiecesPerThread;) {
      pieces.push_back({at, next_event(at + kPieceBytes, at + 2 * kPieceBytes)});
      at = pieces.back().end;
    }
    return pieces;
  }

  // Only this thread may take pieces. It does that first, while the others parse, and then helps them.
  void parse_while_taking(std::vector<Piece>& fresh, std::vector<Piece>& parsed) {
    const auto take_parsed = [&] {
      for (Piece& piece : std::exchange(parsed, {})) take(piece);
    };
    const std::thread::id taker = std::this_thread::get_id();
    std::atomic<size_t> next = 0;
    parallel_for("parse trace", std::min(parsers_.size(), fresh.size()), 1, [&](int64_t parser, int64_t /*end*/) {
      if (std::this_thread::get_id() == taker) take_parsed();
      for (size_t index = next++; index < fresh.size(); index = next++) parse_strictly(fresh[index], parsers_[parser]);
    });
    take_parsed();
  }

  void parse_strictly(Piece& piece, JsonParser& parser) const {
    const std::string_view events = text_.substr(piece.begin, piece.end - piece.begin);
    if (may_hold_raw_backslash(events)) return;
    parser.input().assign("[").append(events.substr(0, events.find_last_not_of(kBetweenEvents) + 1)).append("]");
    simdjson::dom::array list;
    if (parser.parse().get(list) != simdjson::SUCCESS) return;
    std::unique_ptr<EventBatch> batch = new_batch_();
    for (const simdjson::dom::element element : list) {
      simdjson::dom::object event;
      if (element.get(event) != simdjson::SUCCESS) return;
      batch->add(event);
    }
    piece.batch = std::move(batch);
  }

  void take(Piece& piece) {
    if (closed_) return;
    if (piece.batch && piece.begin == at_) {
      at_ = piece.end;
    } else {
      piece.batch = new_batch_();
      while (!closed_ && at_ < piece.end) take_carefully(*piece.batch);
    }
    piece.batch->deliver();
    piece.batch.reset();
  }

  void take_carefully(EventBatch& batch) {
    if (kBetweenEvents.find(text_[at_]) != std::string_view::npos) {
      ++at_;
    } else if (text_[at_] == ']') {
      closed_ = true;
    } else if (text_[at_] != '{' || !take_event(batch)) {
      skip_damage();
    }
  }

  bool take_event(EventBatch& batch) {
    const auto repaired = repair_event(text_.substr(at_, limits::kTraceEventBytes), careful_parser_.input());
    simdjson::dom::object event;
    if (!repaired || careful_parser_.parse().get(event) != simdjson::SUCCESS) return false;
    batch.add(event);
    at_ += repaired->length;
    if (repaired->name_was_raw) ++raw_names_;
    return true;
  }

  void skip_damage() {
    at_ = next_event(at_ + 1, text_.size());
    if (at_ == text_.size()) {
      closed_ = text_.substr(0, text_.find_last_not_of(kJsonSpace) + 1).ends_with("\n]");
      cut_inside_event_ = !closed_;
      if (cut_inside_event_) return;
    }
    if (++damaged_ > limits::kDamagedTraceEvents) {
      fail("this is not a trace, or it is badly damaged: more than {} events are not JSON",
           limits::kDamagedTraceEvents);
    }
  }

  std::vector<Warning> warnings() const {
    std::vector<Warning> found;
    if (raw_names_ > 0) {
      found.push_back({"unescaped-names", fmt::format("{} event(s) hold a name that onnxruntime failed to escape; "
                                                      "the names were recovered",
                                                      raw_names_)});
    }
    if (damaged_ > 0) {
      found.push_back({"damaged-trace", fmt::format("{} damaged part(s) of the file were left out", damaged_)});
    }
    if (cut_inside_event_ || (!closed_ && source_.is_bare_list())) {
      found.push_back({"cut-trace", "the file was cut short: only its whole events were read"});
    }
    if (closed_ && source_.is_bare_list() && !skip_over(text_.substr(at_), " \t\r\n]\x1a").empty()) {
      found.push_back({"overwritten-trace",
                       "text after the end of the trace was left out: it is probably from another session that wrote "
                       "to the same file, so give each session its own profile_file_prefix"});
    }
    return found;
  }

  const TraceText& source_;
  std::string_view text_, first_key_;
  FunctionRef<std::unique_ptr<EventBatch>()> new_batch_;
  std::vector<JsonParser> parsers_;  // one for each thread
  JsonParser careful_parser_;
  size_t at_ = 0;
  bool closed_ = false, cut_inside_event_ = false;
  int64_t damaged_ = 0, raw_names_ = 0;
};

}  // namespace

std::vector<Warning> stream_events(const TraceText& text, FunctionRef<std::unique_ptr<EventBatch>()> new_batch) {
  return EventStream(text, new_batch).run();
}

}  // namespace onnxscope
