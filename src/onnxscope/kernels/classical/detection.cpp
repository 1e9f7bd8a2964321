#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <vector>

#include "onnxscope/base/interrupt.h"
#include "onnxscope/kernels/families.h"
#include "onnxscope/kernels/movement/interpolation.h"
#include "onnxscope/kernels/real_kernel.h"

// What object detectors do with their boxes.
namespace onnxscope {
namespace {

struct RoiAlignSettings {
  float scale;
  int64_t samples;  // along each side of a bin; 0 for about one to a pixel
  bool half_pixel, takes_maximum;
};

// One side of a region, cut into bins.
class RegionAxis {
 public:
  RegionAxis(const RoiAlignSettings& settings, float from, float to, int64_t bins, int64_t pixels) : pixels_(pixels) {
    constexpr float kMostSamples = 4096;
    start_ = from * settings.scale - (settings.half_pixel ? 0.5F : 0);
    const float length = to * settings.scale - from * settings.scale;
    bin_ = (settings.half_pixel ? length : std::max(length, 1.F)) / static_cast<float>(bins);
    const float wanted = settings.samples > 0 ? static_cast<float>(settings.samples) : std::ceil(bin_);
    require(wanted <= kMostSamples, "a bin would take {} samples along one side", wanted);
    samples = static_cast<int64_t>(std::max(wanted, 0.F));
  }

  // Both have no weight for a sample outside the image.
  std::array<Tap, 2> taps(int64_t bin, int64_t sample) const {
    const float x = start_ + static_cast<float>(bin) * bin_ +
                    (static_cast<float>(sample) + 0.5F) * bin_ / static_cast<float>(samples);
    if (std::isnan(x) || x < -1 || x > static_cast<float>(pixels_)) return {};
    const auto low = static_cast<int64_t>(std::max(x, 0.F));
    if (low >= pixels_ - 1) return {{{pixels_ - 1, 1}, {pixels_ - 1, 0}}};
    const float fraction = std::max(x, 0.F) - static_cast<float>(low);
    return {{{low, 1 - fraction}, {low + 1, fraction}}};
  }

  int64_t samples;

 private:
  int64_t pixels_;
  float start_, bin_;
};

// As onnxruntime and the reference do, the maximum is that of the weighted pixels, not of their sums.
float pooled_bin(const float* plane, std::span<const Tap> taps, bool takes_maximum) {
  if (taps.empty()) return 0;
  float sum = 0, largest = -std::numeric_limits<float>::infinity();
  for (const Tap& tap : taps) {
    sum += plane[tap.index] * tap.weight;
    largest = std::max(largest, plane[tap.index] * tap.weight);
  }
  return takes_maximum ? largest : sum * 4 / static_cast<float>(taps.size());
}

void align_region(const KernelCall& call, const RoiAlignSettings& settings, int64_t region) {
  const Tensor& x = call.input(0);
  Tensor& y = call.output(0);
  const int64_t image = call.input(2).int_at(region), channels = x.dim(1), width = x.dim(3), bins = y.dim(2) * y.dim(3);
  require(image >= 0 && image < x.dim(0) && x.size() > 0, "a region lies in image {} of {}", image, text_of(x.shape()));
  const float* box = input_floats(call, 1) + region * 4;
  const RegionAxis rows(settings, box[1], box[3], y.dim(2), x.dim(2)),
      columns(settings, box[0], box[2], y.dim(3), width);
  std::vector<Tap> taps;
  for (int64_t bin = 0; bin < bins; ++bin, taps.clear()) {
    for (int64_t i = 0; i < rows.samples * columns.samples; ++i) {
      for (const Tap& row : rows.taps(bin / y.dim(3), i / columns.samples)) {
        for (const Tap& column : columns.taps(bin % y.dim(3), i % columns.samples)) {
          taps.push_back({row.index * width + column.index, row.weight * column.weight});
        }
      }
    }
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float* plane = x.data<float>() + (image * channels + channel) * x.dim(2) * width;
      y.mutable_data<float>()[(region * channels + channel) * bins + bin] =
          pooled_bin(plane, taps, settings.takes_maximum);
    }
  }
}

Kernel make_roi_align(KernelSetup& setup) {
  const Attributes& attributes = setup.attributes();
  setup.require_type(2, {DataType::kInt64, DataType::kInt32});
  attributes.ignore({"output_height", "output_width"});
  const bool shifts = attributes.choice("coordinate_transformation_mode", {"half_pixel", "output_half_pixel"}) == 0;
  const RoiAlignSettings settings{attributes.real("spatial_scale", 1), attributes.integer("sampling_ratio", 0),
                                  shifts && setup.opset() >= 16, attributes.choice("mode", {"avg", "max"}) == 1};
  return [settings](KernelCall& call) {
    const int64_t regions = call.output(0).dim(0);
    for_each_row("roi align", regions, 32 * call.output(0).size() / regions,
                 [&](int64_t region) { align_region(call, settings, region); });
  };
}

struct ScoredBox {
  // Of two corners in either order, or of a centre and a size.
  ScoredBox(const float* numbers, bool centered, float its_score, int64_t its_index)
      : score(its_score), index(its_index) {
    for (const int i : {0, 1}) {
      low[i] = centered ? numbers[i] - numbers[i + 2] / 2 : std::min(numbers[i], numbers[i + 2]);
      high[i] = centered ? numbers[i] + numbers[i + 2] / 2 : std::max(numbers[i], numbers[i + 2]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  bool overlaps(const ScoredBox& other, float threshold) const {
    float shared = 1;
    for (const int i : {0, 1}) {
      const float side = std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]);
      if (side <= 0) return false;
      shared *= side;
    }
    return shared > 0 && shared / (area() + other.area() - shared) > threshold;
  }

  std::array<float, 2> low, high;
  float score;
  int64_t index;
};

// The boxes that survive, best first. A heap serves because most searches end long before the last candidate.
std::vector<ScoredBox> surviving(std::span<ScoredBox> candidates, int64_t most, float threshold) {
  const auto is_worse = [](const ScoredBox& a, const ScoredBox& b) {
    return a.score < b.score || (a.score == b.score && a.index > b.index);
  };
  std::ranges::make_heap(candidates, is_worse);
  std::vector<ScoredBox> kept;
  for (size_t left = candidates.size(); left > 0 && std::ssize(kept) < most; --left) {
    if (left % 1024 == 0) check_interrupt();
    std::ranges::pop_heap(candidates.first(left), is_worse);
    const ScoredBox& box = candidates[left - 1];
    if (std::ranges::none_of(kept, [&](const ScoredBox& better) { return box.overlaps(better, threshold); }))
      kept.push_back(box);
  }
  return kept;
}

void suppress_non_maxima(const KernelCall& call, bool centered) {
  const auto setting = [&](int index, double fallback) {
    return call.has_input(index) && call.input(index).size() > 0 ? call.input(index).double_at(0) : fallback;
  };
  const Tensor& scores = call.input(1);
  const int64_t classes = scores.dim(1), count = scores.dim(2);
  const auto most = static_cast<int64_t>(std::clamp<double>(setting(2, 0), 0, static_cast<double>(count)));
  const double least_score = setting(4, -std::numeric_limits<double>::infinity());
  std::vector<int64_t> selected;
  std::vector<ScoredBox> boxes;
  for (int64_t row = 0; most > 0 && row < scores.size() / count; ++row, boxes.clear()) {
    const float* coordinates = input_floats(call, 0) + row / classes * count * 4;
    for (int64_t i = 0; i < count; ++i) {
      const float score = scores.data<float>()[row * count + i];
      if (score > least_score) boxes.emplace_back(coordinates + i * 4, centered, score, i);
    }
    for (const ScoredBox& box : surviving(boxes, most, static_cast<float>(setting(3, 0))))
      selected.insert(selected.end(), {row / classes, row % classes, box.index});
  }
  call.set_output(0, Tensor::from_ints(selected, {std::ssize(selected) / 3, 3}));
}

Kernel make_suppression(KernelSetup& setup) {
  for (const int i : {0, 1, 3, 4}) setup.require_type(i, {DataType::kFloat32});
  setup.require_type(2, {DataType::kInt64});
  return [centered = setup.attributes().flag("center_point_box")](KernelCall& call) {
    suppress_non_maxima(call, centered);
  };
}

}  // namespace

void add_detection_kernels(KernelTable& table) {
  table.add(computed_in_float32({kOnnx, "RoiAlign", make_roi_align}, inputs_at(2)));
  table.add({kOnnx, "NonMaxSuppression", make_suppression});
}

}  // namespace onnxscope
