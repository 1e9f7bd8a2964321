// The search for a faster model, on a bench whose times and errors are formulas.

#include "onnxscope/advice/tuning/search.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <set>

#include "onnxscope/advice/tuning/float_layers.h"
#include "onnxscope/base/error.h"
#include "onnxscope/engines/builtin/builtin_engine.h"
#include "onnxscope/engines/onnxruntime/habits.h"

namespace onnxscope {
namespace {

using Names = std::set<std::string>;
using Stage = Remedy::Stage;

class FormulaBench final : public Bench {
 public:
  const Engines engines{builtin_engine(), builtin_engine()};
  std::function<double(const Names&)> speedup;
  std::vector<LayerCost> layers;  // whose errors add in squares
  int entries_left = 1000;

  FormulaBench() { enter({engines[0]}).row.speedup = 1; }

  Names names_of(const Recipe& recipe) const {
    Names names;
    for (const Remedy& remedy : recipe.remedies) names.insert(remedy.name);
    if (recipe.engine != engines[0]) names.insert("other");
    if (const Remedy* quantizer = recipe.at(Stage::kQuantization)) {
      for (const std::string& node : std::get<Quantization>(quantizer->action).kept_in_float) names.insert(node);
    }
    return names;
  }

  Trial& original() override { return trials_.front(); }
  double allowed_error() const override { return 0.05; }
  std::vector<LayerCost> layer_costs(const Trial&) override { return layers; }

  Trial& enter(const Recipe& recipe) override {
    const Names names = names_of(recipe);
    for (Trial& trial : trials_) {
      if (names_of(trial.recipe) == names) return trial;
    }
    if (entries_left-- == 0) fail(ErrorKind::kInterrupted, "interrupted");
    double squares = 0;
    for (const LayerCost& layer : layers)
      squares += names.contains("int8") && !names.contains(layer.nodes[0]) ? layer.error * layer.error : 0;
    Trial& trial = trials_.emplace_back(Trial{.recipe = recipe, .worst_error = std::sqrt(squares)});
    if (names.contains("crash")) trial.row.failure = "it crashed";
    trial.qualifies = trial.runs() && trial.worst_error <= allowed_error();
    return trial;
  }

  bool outruns(Trial& challenger, Trial& rival) override {
    for (Trial* trial : {&challenger, &rival}) trial->row.speedup = speedup(names_of(trial->recipe));
    return *challenger.row.speedup > 1.05 * *rival.row.speedup;
  }

  Names best_of(std::vector<Remedy> remedies, size_t engine_count = 1) {
    Search search(*this, {engines.begin(), engines.begin() + static_cast<ptrdiff_t>(engine_count)},
                  std::move(remedies));
    try {
      search.run();
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::kInterrupted);
    }
    return names_of(search.leader().recipe);
  }

 private:
  std::deque<Trial> trials_;
};

const Remedy kFirst{"a", "", Stage::kFloat32}, kSecond{"b", "", Stage::kRewrite}, kThird{"c", "", Stage::kThreads};
const Remedy kInt8{"int8", "", Stage::kQuantization, Quantization()};

double factor(const Names& names, const char* name, double gain) { return names.contains(name) ? gain : 1; }

class EngineThatQuantizes final : public Engine {
 public:
  std::string_view name() const override { return "onnxruntime"; }
  EngineHabits habits() const override { return onnxruntime_habits(); }
  std::unique_ptr<Session> open(std::shared_ptr<const Graph>, const SessionSettings&) const override { return nullptr; }
};

TEST(Recipe, KeepsTheEngineFromQuantizingWhatWasKeptInFloat) {
  const std::string key = "optimization.disable_specified_optimizers";
  const auto disabled_with = [&](const Quantization& quantization) {
    const Recipe plain{std::make_shared<EngineThatQuantizes>()};
    return plain.with({"int8", "", Stage::kQuantization, quantization})
        .applied_to({.onnxruntime = {.session_options = {{key, "Own"}}}})
        .onnxruntime.session_options.at(key);
  };
  EXPECT_EQ(disabled_with({Quantization::Kind::kStatic}), "Own");
  EXPECT_EQ(disabled_with({Quantization::Kind::kStatic, {"conv"}}), "Own;WeightBiasQuantization");
}

TEST(Search, CombinesWinnersAndLeavesOutWhatDoesNotPay) {
  FormulaBench bench;
  bench.speedup = [](const Names& n) { return factor(n, "a", 2) * factor(n, "b", 1.02) * factor(n, "c", 1.3); };
  EXPECT_EQ(bench.best_of({kFirst, {"crash", "", Stage::kDenormals}, kSecond, kThird}), (Names{"a", "c"}));
}

TEST(Search, DropsAnEarlyWinnerThatALaterOneMakesIdle) {
  FormulaBench bench;
  bench.speedup = [](const Names& n) { return n.contains("b") ? 3 : factor(n, "a", 2); };
  EXPECT_EQ(bench.best_of({kFirst, kSecond}), Names{"b"});
}

TEST(Search, TriesALoserAgainOnTopOfALaterWinner) {
  FormulaBench bench;
  bench.speedup = [](const Names& n) { return factor(n, "b", 2) * factor(n, "a", n.contains("b") ? 1.5 : 0.8); };
  EXPECT_EQ(bench.best_of({kFirst, kSecond}), (Names{"a", "b"}));
}

TEST(Search, AnEngineThatLeadsAtFirstDoesNotHideARemedyForAnother) {
  FormulaBench bench;
  bench.speedup = [](const Names& n) { return n.contains("other") ? 1.5 * factor(n, "a", 0.5) : factor(n, "a", 2); };
  EXPECT_EQ(bench.best_of({kFirst}, 2), Names{"a"});
}

TEST(Search, AnotherEngineMustWinOutright) {
  for (const auto& [other, best] : {std::pair(2.05, Names{"a"}), std::pair(2.5, Names{"other"})}) {
    FormulaBench bench;
    bench.speedup = [gain = other](const Names& n) { return n.contains("other") ? gain : factor(n, "a", 2); };
    EXPECT_EQ(bench.best_of({kFirst}, 2), best);
  }
}

TEST(Search, HasTheBestSoFarWhenItIsInterrupted) {
  FormulaBench bench;
  bench.speedup = [](const Names& n) { return factor(n, "a", 2) * factor(n, "b", 2); };
  bench.entries_left = 1;
  EXPECT_EQ(bench.best_of({kFirst, kSecond}), Names{"a"});
}

// Keeping either of the first two would do, and the second costs a tenth of the time.
TEST(Search, KeepsInFloatWhatCostsTheMostErrorForTheLeastTime) {
  FormulaBench bench;
  bench.layers = {{{"dear"}, 0.041, 100}, {{"cheap"}, 0.04, 10}, {{"exact"}, 0.001, 100}};
  bench.speedup = [](const Names& n) {
    return factor(n, "int8", 2) * factor(n, "dear", 0.7) * factor(n, "cheap", 0.97);
  };
  EXPECT_EQ(bench.best_of({kInt8}), (Names{"cheap", "int8"}));
}

// The model's error is not what the layers' own errors say: it falls only with the fifth.
TEST(FloatLayers, ClosesInOnTheFewestLayersThatPass) {
  std::vector<LayerCost> layers;
  layers.reserve(8);
  for (int i = 0; i < 8; ++i) layers.push_back({{std::to_string(i)}, 0.1 / (i + 1), 1});
  FloatLayers choice(layers, 0.2, 0.05);
  size_t fewest = layers.size();
  while (const std::optional<size_t> count = choice.next()) {
    choice.note(*count, *count >= 5 ? 0.01 : 0.19);
    if (*count >= 5) fewest = std::min(fewest, *count);
  }
  EXPECT_EQ(fewest, 5);
  EXPECT_THAT(choice.nodes_of(2), testing::ElementsAre("0", "1"));
}

}  // namespace
}  // namespace onnxscope
