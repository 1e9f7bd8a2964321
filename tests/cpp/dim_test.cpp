#include "onnxscope/graph/dim.h"

#include <gmock/gmock.h>

#include <random>

#include "onnxscope/base/error.h"

namespace onnxscope {
namespace {

TEST(Dim, SimplifiesAsAPersonWould) {
  const Dim batch = Dim::symbol("batch", 1);
  const Dim seq = Dim::symbol("seq", 1);
  const Dim past = Dim::symbol("past");
  EXPECT_EQ((seq + past).text(), "past + seq");
  EXPECT_EQ(floor_div(batch * (past + seq) * 768, 12 * (seq + past)).text(), "64*batch");
  EXPECT_EQ((floor_div(floor_div(seq - 1, 2) + 1 - 1, 2) + 1).text(), "((seq + 3)//4)");
  EXPECT_EQ(min(seq, INT64_MAX), seq);
  EXPECT_EQ(max(seq, min(seq, 512)), seq);
  EXPECT_EQ((seq * seq - 2).text(), "seq**2 - 2");
  EXPECT_EQ((Dim::symbol("found", 0, 10) * 3).upper_bound(), 30);
  EXPECT_EQ(seq.upper_bound(), std::nullopt);
}

TEST(Dim, UnknownSpreadsAndOverflowThrows) {
  EXPECT_TRUE((Dim::unknown() + 1).is_unknown());
  EXPECT_FALSE(Dim::unknown() == Dim::unknown());
  EXPECT_THROW(Dim(INT64_MAX) + 1, Error);
  Dim huge = Dim::symbol("a") + Dim::symbol("b") + Dim::symbol("c") + Dim::symbol("d") + 1;
  for (int i = 0; i < 4; ++i) huge *= huge;
  EXPECT_TRUE(huge.is_unknown());
}

TEST(Dim, RandomExpressionsAgreeWithIntegers) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const int64_t a = random() % 40;
    const int64_t b = 1 + random() % 40;
    const auto value_of = [&](std::string_view name) { return std::optional<Dim>(name == "a" ? a : b); };
    std::vector<std::pair<Dim, int64_t>> pool{
        {Dim::symbol("a"), a}, {Dim::symbol("b", 1), b}, {2, 2}, {-3, -3}, {6, 6}};
    for (int step = 0; step < 5; ++step) {
      const auto [x, p] = pool[random() % pool.size()];
      const auto [y, q] = pool[random() % pool.size()];
      if (std::abs(p) > 10'000 || std::abs(q) > 10'000) continue;
      EXPECT_TRUE(!surely_at_least(x, y) || p >= q) << x.text() << " >= " << y.text();
      const auto quotient =
          q == 0 ? 0 : static_cast<int64_t>(std::floor(static_cast<double>(p) / static_cast<double>(q)));
      switch (random() % 6) {
        case 0: pool.emplace_back(x + y, p + q); break;
        case 1: pool.emplace_back(x - y, p - q); break;
        case 2: pool.emplace_back(x * y, p * q); break;
        case 3: pool.emplace_back(min(x, y), std::min(p, q)); break;
        case 4: pool.emplace_back(max(x, y), std::max(p, q)); break;
        default: pool.emplace_back(q == 0 ? 0 : floor_div(x, y), quotient);
      }
      ASSERT_EQ(pool.back().first.substitute(value_of).constant(), pool.back().second) << pool.back().first.text();
    }
  }
}

}  // namespace
}  // namespace onnxscope
