#include "onnxscope/runtime/session.h"

#include <gmock/gmock.h>

#include <memory>
#include <utility>
#include <vector>

#include "onnxscope/format/messages.h"
#include "onnxscope/format/text_parser.h"
#include "onnxscope/kernels/kernel.h"
#include "onnxscope/ops/rules.h"
#include "onnxscope/runtime/memory_plan.h"
#include "onnxscope/runtime/recorder.h"

namespace onnxscope {
namespace {

using testing::ElementsAre;

std::shared_ptr<const ModelProto> session_model(const std::string& graph) {
  auto model = std::make_shared<ModelProto>();
  parse_text(R"(<ir_version: 9, opset_import: ["" : 18]> g )" + graph, *model);
  return model;
}

Tensor session_ones(int64_t size) { return Tensor::from_doubles(std::vector<double>(size, 1), {size}); }

TEST(MemoryPlan, ReusesWhatHasDiedAndLeavesOutWhatOutlivesThePlan) {
  MemoryPlan plan;
  std::vector<MemoryPlan::Place> chain;
  for (int32_t now = 0; now < 4; ++now) plan.keep_until(chain.emplace_back(plan.allocate(100, now)), now + 1);
  EXPECT_FALSE(plan.can_overwrite(chain[1], 1));
  EXPECT_TRUE(plan.can_overwrite(chain[1], 2));
  EXPECT_EQ(plan.arrange(4), 256);
  EXPECT_EQ(plan.arena_offset(chain[1].area), 128);
  EXPECT_EQ(plan.arena_offset(chain[2].area), 0);
  EXPECT_EQ(plan.arena_offset(chain[3].area), std::nullopt);
}

TEST(Session, PlansOnceForEachShapeAndReusesItsMemory) {
  int shape_checks = 0;
  std::vector<const std::byte*> addresses;
  OperatorTable operators = OperatorTable::standard();
  const auto counted_shape = [&](OpContext& context) {
    ++shape_checks;
    same_shape(context);
  };
  operators.add({"test", "Spy", 1, 1, 1, counted_shape, moves_data});
  KernelTable kernels = KernelTable::standard();
  const Kernel spy = [&](KernelCall& call) {
    addresses.insert(addresses.end(), {call.input(0).data(), call.output(0).data()});
    call.set_output(0, call.input(0));
  };
  kernels.add({"test", "Spy", [&](KernelSetup&) -> const Kernel& { return spy; }});
  const RuntimeSession session(session_model("(float[N] x) => (float[N] y) { a = Neg(x)  y = test.Spy(a) }"),
                               {.operators = &operators, .kernels = &kernels});

  shape_checks = 0;
  std::vector<Datum> outputs;
  for (const int64_t size : {3, 2, 3, 2}) session.run({{"x", session_ones(size)}}, outputs);
  EXPECT_THAT(outputs[0].tensor.to_doubles(), ElementsAre(-1, -1));
  EXPECT_EQ(shape_checks, 2);
  for (size_t i = 2; i < addresses.size(); ++i) EXPECT_EQ(addresses[i], addresses[i - 2]);
}

TEST(Session, ARecordingNestsSubgraphsAndKeepsTheNodesOfFusedKernels) {
  const RuntimeSession session(session_model(R"((float[N] x) => (float[N] y) <int64 trips = {3}> {
      s = Sigmoid(x)  a = Mul(x, s)
      y = Loop(trips, "", a) <body = b (int64 i, bool go, float[N] old) => (bool go, float[N] new) { new = Abs(old) }>
    })"),
                               {.parameters = {2}});
  RunRecorder recorder(session.threads(), RunRecorder::Detail::kRegions);
  for (const int64_t size : {10, 200'000}) session.run({{"x", session_ones(size)}}, &recorder);
  const Recording recording = std::move(recorder).finish();
  const Timeline& timeline = recording.timeline;

  ASSERT_EQ(timeline.kernels.size(), 3);
  EXPECT_THAT(timeline.kernels[0].nodes, ElementsAre(0, 1));
  EXPECT_EQ(timeline.kernels[2].owner, 1);
  EXPECT_EQ(timeline.runs.size(), 2);
  ASSERT_EQ(timeline.executions.size(), 10);
  EXPECT_EQ(describe(timeline.signatures[timeline.executions[0].signature].inputs), "float[10]");
  EXPECT_EQ(describe(timeline.signatures[timeline.executions[9].signature].outputs), "float[200000]");
  EXPECT_EQ(recording.kernels[1].regions.regions, 0);
  EXPECT_EQ(recording.kernels[2].regions.regions, 6);
  EXPECT_EQ(recording.kernels[2].regions.admitted_threads, 2);
  EXPECT_EQ(recording.kernels[2].regions.cpu_utilization(), std::nullopt);
  ASSERT_GE(timeline.worker_spans.size(), 8);
  for (const Timeline::Span& span : timeline.worker_spans) {
    const Timeline::Execution& execution = timeline.executions[span.execution];
    EXPECT_GE(span.start, execution.start);
    EXPECT_LE(span.start + span.duration, execution.start + execution.total);
  }
}

}  // namespace
}  // namespace onnxscope
