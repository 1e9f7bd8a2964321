#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "onnxscope/base/error.h"
#include "onnxscope/base/json_writer.h"
#include "onnxscope/base/statistics.h"
#include "onnxscope/base/unicode.h"
#include "onnxscope/engines/onnxruntime/trace/reader.h"
#include "onnxscope/trace/perfetto.h"
#include "onnxscope/trace/statistics.h"
#include "onnxscope/trace/timeline_builder.h"

namespace onnxscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

// Writes events as onnxruntime does, with no escapes.
class FakeTrace {
 public:
  FakeTrace& event(std::string_view category, std::string_view name, int start, int duration,
                   std::string_view arguments = "", int thread = 1) {
    text_ += fmt::format(
        R"({}{{"cat" : "{}","pid" :1,"tid" :{},"dur" :{},"ts" :{},"ph" : "X","name" :"{}","args" : {{{}}}}})",
        text_.empty() ? "[\n" : ",\n", category, thread, duration, start, name, arguments);
    return *this;
  }

  FakeTrace& node(std::string_view name, std::string_view op, int start, int duration, std::string_view more = "",
                  int thread = 1) {
    return event("Node", fmt::format("{}_kernel_time", name), start, duration,
                 fmt::format(R"("op_name" : "{}"{}{})", op, more.empty() ? "" : ",", more), thread);
  }

  FakeTrace& run(int start, int duration, int thread = 1) {
    return event("Session", "model_run", start, duration, "", thread);
  }

  std::string text() const { return text_ + "\n]\n"; }
  Timeline read() const { return parse_trace(Bytes::from_string(text())); }

 private:
  std::string text_;
};

std::vector<std::string> warning_kinds(const std::vector<Warning>& warnings) {
  std::vector<std::string> kinds;
  kinds.reserve(warnings.size());
  for (const Warning& warning : warnings) kinds.push_back(warning.kind);
  return kinds;
}

// "owner/name own-time @run" for each execution.
std::vector<std::string> executions_of(const Timeline& timeline) {
  std::vector<std::string> lines;
  lines.reserve(timeline.executions.size());
  for (const Timeline::Execution& execution : timeline.executions) {
    const Timeline::Kernel& kernel = timeline.kernels[execution.kernel];
    lines.push_back(fmt::format("{}{} {} @{}", kernel.owner < 0 ? "" : timeline.kernels[kernel.owner].name + "/",
                                kernel.name, execution.own / 1000, execution.run));
  }
  return lines;
}

constexpr std::string_view kOnCuda = R"("provider" : "CUDAExecutionProvider")";

TEST(SampleStatistics, MatchHandCalculation) {
  const Summary summary = summarize({50, 10, 40, 20, 30});
  EXPECT_DOUBLE_EQ(summary.median, 30);
  EXPECT_DOUBLE_EQ(summary.p90, 46);
  EXPECT_DOUBLE_EQ(summary.spread, 20.0 / 30);
  EXPECT_DOUBLE_EQ(median({1, 2}), 1.5);
  EXPECT_DOUBLE_EQ(median({}), 0);
}

TEST(Unicode, JsonStringsAreAlwaysValid) {
  std::string json;
  append_json_string(json, "a\"\\\n層\xe9\xed\xa0\x80");
  EXPECT_EQ(json, R"("a\"\\\u000a層\u00e9\u00ed\u00a0\u0080")");
  std::string text;
  for (const char32_t character : {U'a', U'é', U'層', U'😀'}) append_utf8(text, character);
  EXPECT_EQ(text, "aé層😀");
}

TEST(TraceReader, NestsDespiteRoundingAndSharedNames) {
  FakeTrace trace;
  trace.node("mm", "MatMul", 5, 4).node("mm", "MatMul", 10, 5).node("last", "Add", 20, 11).node("inner", "If", 18, 12);
  trace.node("loop", "Loop", 10, 20).node("after", "Relu", 30, 0).run(5, 25);
  const Timeline timeline = trace.read();
  EXPECT_THAT(executions_of(timeline),
              ElementsAre("mm 4 @0", "loop 3 @0", "loop/mm 5 @0", "loop/inner 1 @0", "inner/last 11 @0", "after 0 @0"));
  EXPECT_EQ(timeline.kernels.size(), 6);
}

TEST(TraceReader, TellsRunsApartOnACoarseClock) {
  FakeTrace trace;
  trace.node("a", "Add", 100, 0)
      .run(100, 0)
      .node("a", "Add", 100, 0)
      .run(100, 100)
      .node("a", "Add", 200, 0)
      .run(200, 0);
  EXPECT_THAT(executions_of(trace.read()), ElementsAre("a 0 @0", "a 0 @1", "a 0 @2"));
}

TEST(TraceReader, KeepsACutRunOutOfAnotherThreadsRun) {
  FakeTrace trace;
  trace.node("a", "Add", 1, 2, "", 2).run(0, 5, 2).node("a", "Add", 12, 2, "", 2).node("a", "Add", 11, 8).run(10, 10);
  const Timeline timeline = trace.read();
  EXPECT_THAT(executions_of(timeline), ElementsAre("a 2 @0", "a 8 @1", "a 2 @2"));
  EXPECT_EQ(timeline.runs[2].outcome, Timeline::Outcome::kUnfinished);
  EXPECT_THAT(compute_statistics(timeline, {.warmup = 0}).runs, ElementsAre(0, 1));
}

TEST(TraceReader, MendsTrailingCommasAndKeepsUnknownEvents) {
  FakeTrace trace;
  trace.node("a", "Add", 1, 2,
             R"("input_type_shape" : [{"float":[2,3]},{"int64":[]},],"output_type_shape" : [{"bool":[1]}])");
  const Timeline timeline = trace.event("Plugin", "compile", 1, 1, R"("new" : {"key": [1]})").run(0, 5).read();
  EXPECT_EQ(describe(timeline.signatures.at(0).inputs), "float[2x3], int64[]");
  EXPECT_EQ(timeline.labels[timeline.other_spans.at(0).label], "compile");
  EXPECT_THAT(timeline.warnings, IsEmpty());
}

TEST(TraceReader, SaysWhenTheEventCapWasReached) {
  FakeTrace trace;
  trace.node("a", "Add", 1, 2).run(0, 5).node("a", "Add", 11, 2).event("Session", "profile_truncated", 20, 0);
  EXPECT_THAT(warning_kinds(trace.read().warnings), ElementsAre("event-cap", "unfinished-run"));
}

TEST(TraceReader, ASequenceOutputIsNoFailure) {
  constexpr std::string_view kNoOutputs = R"("input_type_shape" : [],"output_type_shape" : [])";
  FakeTrace trace;
  const Timeline timeline =
      trace.node("a", "ZipMap", 1, 2, kNoOutputs).run(0, 5).node("b", "Gather", 11, 2, kNoOutputs).run(10, 5).read();
  EXPECT_EQ(timeline.runs[0].outcome, Timeline::Outcome::kCompleted);
  EXPECT_EQ(timeline.runs[1].outcome, Timeline::Outcome::kFailed);
}

TEST(TraceReader, CountsPoolWorkersFromCumulativeTasks) {
  const auto pool = [](std::string_view blocks, int first, int second) {
    return fmt::format(R"("thread_scheduling_stats" : {{"main_thread": {{"block_size": [{}], "Wait": 7}}, )"
                       R"("sub_threads": {{"8": {{"num_run": {}}},"9": {{"num_run": {}}}}}}})",
                       blocks, first, second);
  };
  FakeTrace trace;
  trace.node("a", "Conv", 0, 9, pool("1, 1", 2, 1)).node("b", "Add", 10, 9, pool("", 2, 1));
  const Timeline timeline = trace.node("c", "Conv", 20, 9, pool("4", 2, 2)).run(0, 30).read();
  const auto kernels = compute_statistics(timeline).kernels;
  EXPECT_EQ(timeline.pool_threads, 3);
  EXPECT_THAT((std::vector{kernels[0].pool_workers, kernels[1].pool_workers, kernels[2].pool_workers}),
              ElementsAre(2, 0, 1));
  EXPECT_EQ(kernels[0].pool_wait_us, 7);
  EXPECT_EQ(kernels[1].pool_share, 0);
}

TEST(TraceDevices, KernelEventsJoinByNameAndPositionNotByTime) {
  FakeTrace trace;
  trace.node("a\"", "Conv", 1, 2, kOnCuda)
      .event("Kernel", "sgemm", 12, 30, R"("parent_name" : "a"_kernel_time","stream" : "7")", -1);
  trace.event("Kernel", "bias", 42, 5, R"("op_name" : "Conv")", -1).event("Node", "b_fence_before", 4, 0);
  trace.event("Kernel", "relu", 47, 3, R"("parent_name" : "b_fence_before")", -1).node("b", "Relu", 4, 1, kOnCuda);
  trace.event("Node", "b_fence_after", 5, 0).run(0, 9).node("a\"", "Conv", 11, 2, kOnCuda).run(10, 50);
  const Timeline timeline = trace.event("Kernel", "of_no_node", 50, 1, "", -1).read();
  const TimelineStatistics statistics = compute_statistics(timeline, {.warmup = 0});
  EXPECT_THAT(statistics.kernels[0].samples_us, ElementsAre(35, 0));
  EXPECT_THAT(statistics.kernels[1].samples_us, ElementsAre(3, 0));
  EXPECT_EQ(statistics.kernels[0].source, TimeSource::kDevice);
  EXPECT_THAT(warning_kinds(timeline.warnings), ElementsAre("unescaped-names", "untied-device-events"));
}

TEST(TraceDevices, WebGpuEventsJoinByOccurrenceOnTheirOwnClock) {
  FakeTrace trace;
  trace.node("a&b", "Conv", 1001, 2).run(1000, 50).node("a&b", "Conv", 2001, 2).run(2000, 50);
  trace.event("Api", "a&b&Conv&Transpose", 0, 4, "", -1).event("Api", "a&b&Conv&MatMul", 4, 20, "", -1);
  trace.event("Api", "a&b&Conv&Transpose", 1000, 3, "", -1).event("Api", "a&b&Conv&MatMul", 1003, 10, "", -1);
  const Timeline timeline = trace.read();
  EXPECT_THAT(compute_statistics(timeline, {.warmup = 0}).kernels[0].samples_us, ElementsAre(24, 13));
  EXPECT_EQ(timeline.device_spans[0].start, 1001'000);
}

TEST(TraceDevices, WithoutDeviceEventsATimeIsALaunchTime) {
  const auto statistics =
      compute_statistics(FakeTrace().node("a", "Conv", 1, 2, kOnCuda).node("b", "Add", 4, 2).run(0, 9).read());
  EXPECT_EQ(statistics.kernels[0].source, TimeSource::kLaunch);
  EXPECT_EQ(statistics.kernels[1].source, TimeSource::kHost);
  EXPECT_THAT(warning_kinds(statistics.warnings), ElementsAre("launch-time"));
}

TEST(TraceStatistics, SelectRunsAndSubtractOverlappingKernelsOnce) {
  FakeTrace trace;
  for (int run = 0; run < 5; ++run) {
    const int start = 1000 * run;
    trace.node("a", "Conv", start + 10, 100 - 10 * run, "", 2).node("b", "Add", start + 20, 5, "", 3).run(start, 200);
  }
  const Timeline timeline = trace.read();
  const TimelineStatistics statistics = compute_statistics(timeline, {.runs = 3});
  EXPECT_THAT(statistics.kernels[0].samples_us, ElementsAre(90, 80, 70));
  EXPECT_EQ(statistics.kernels[0].first_run_us, 100);
  EXPECT_EQ(statistics.outside_kernels_us, 120);
  EXPECT_FALSE(statistics.kernels[0].too_short);
  EXPECT_TRUE(statistics.kernels[1].too_short);
  EXPECT_THAT([&] { compute_statistics(timeline, {.warmup = 5}); },
              testing::ThrowsMessage<Error>(HasSubstr("5 usable runs")));
}

TEST(TraceReader, SurvivesDamageAnywhere) {
  FakeTrace trace;
  trace.node("a", "Add", 2, 2, R"("input_type_shape" : [{"float":[2]}],"output_type_shape" : [{"float":[2]}])");
  trace.node("l", "Loop", 1, 4)
      .event("Kernel", "k", 3, 1, R"("parent_name" : "l_kernel_time")")
      .event("Api", "a&b&c", 1, 1);
  const std::string whole = trace.run(0, 9).text();
  constexpr std::string_view kMeaningful = "{}[]\",:\\-9e&\n\xff";
  std::mt19937 random(1);
  int readable = 0;
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string changed = whole;
    changed[at] = kMeaningful[random() % kMeaningful.size()];
    for (const std::string& text : {whole.substr(0, at), changed}) {
      try {
        const Timeline timeline = parse_trace(Bytes::from_string(text));
        EXPECT_LE(compute_statistics(timeline).kernels.size(), 2);
        EXPECT_THAT(to_perfetto(timeline), testing::EndsWith("]\n}\n"));
        ++readable;
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kBadInput);
      }
    }
  }
  EXPECT_GT(readable, whole.size());
}

TEST(TimelineBuilder, GivesOwnTimesOwnersAndFailures) {
  TimelineBuilder builder(2);
  const auto loop = builder.add_kernel({.name = "loop"}), body = builder.add_kernel({.name = "body"});
  builder.begin_run(0);
  builder.begin_kernel(loop, 1000);
  builder.begin_kernel(body, 2000);
  builder.add_worker_span(1, "tile", 2500, 3000);
  builder.end_kernel(5000);
  builder.end_run(9000);
  const Timeline timeline = std::move(builder).finish();
  EXPECT_THAT(executions_of(timeline), ElementsAre("loop 5 @0", "loop/body 3 @0"));
  EXPECT_EQ(timeline.runs[0].outcome, Timeline::Outcome::kFailed);
  EXPECT_EQ(timeline.worker_spans.at(0).execution, 1);
}

}  // namespace
}  // namespace onnxscope
