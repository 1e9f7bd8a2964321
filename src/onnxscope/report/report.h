#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "onnxscope/base/warning.h"
#include "onnxscope/report/words.h"

namespace onnxscope {

// What every command answers with: plain data, under the names that its JSON has. docs/report-format.md describes each
// field. An empty optional is a figure that is unknown, or a section that does not apply. Times are in microseconds.
struct Report {
  static constexpr int64_t kVersion = 1;

  using Count = std::optional<int64_t>;
  using Measure = std::optional<double>;
  using Extent = std::variant<int64_t, std::string>;  // a size, or a formula
  using Extents = std::optional<std::vector<Extent>>;

  struct Value {
    std::string name, dtype;
    Extents shape;
    Extents shape_formula;  // in the inputs' dimensions, where it has any
  };

  struct Property {
    std::string key, value;
  };

  struct Model {
    std::string path, name, producer;
    int64_t ir_version = 0, nodes = 0, functions = 0;
    std::vector<Property> opsets, metadata;
    std::vector<Value> inputs, outputs;
  };

  struct Dimension {
    std::string name;
    std::string source;  // "given", "assumed", or "data" for a size that only running tells
    Count value, at_most;
    std::string reason;
  };

  // Nodes without a known cost are left out of the sums, and counted in uncounted_nodes.
  struct Totals {
    Count macs, flops, bytes;
    std::string macs_formula, flops_formula;
    Count macs_at_least;  // where `macs` depends on the data
    int64_t params = 0, param_bytes = 0;
    Count peak_activation_bytes, kv_cache_bytes;
    int64_t uncounted_nodes = 0;
    Measure latency_bound_us;  // on `machine`
  };

  // What has one element type.
  struct TypeShare {
    std::string dtype;
    int64_t tensors = 0, params = 0, param_bytes = 0;
    Count macs;
  };

  // Figures are for one run of the model, however often the node executes in it.
  struct Node {
    int64_t id = 0;
    std::string name, op_type, domain, module;
    Count parent;  // the If, Loop or Scan that holds it
    Count executions, macs, flops, bytes;
    int64_t params = 0;
    Measure intensity;  // FLOPs per byte
    Count live_bytes;
    std::string macs_formula, flops_formula, bytes_formula;
    std::string unknown_reason;
    std::vector<Value> inputs, outputs;
    std::string label;  // the one that the user knows: by its module, where its name does not tell that
  };

  struct Module {
    std::string name, class_name;
  };

  struct LiveValue {
    std::string name;
    int64_t bytes = 0;
  };

  struct Memory {
    Count peak_node;
    int64_t peak_bytes_at_least = 0;
    std::vector<LiveValue> alive_at_peak;
  };

  struct Weight {
    Value value;  // its fields stand in the weight's own object
    int64_t params = 0, bytes = 0;
    // From reading it, when asked to:
    Measure min, max;
    Count zeros, nans, infinities;
    std::string duplicate_of;
    std::vector<int64_t> two_of_four_axes;  // along which each group of four has at least two zeros
    std::vector<int64_t> zero_block;        // the size, along the first two axes, of the blocks in which its zeros lie
    Measure zero_block_share;               // of such blocks, those that hold only zeros
  };

  // Nodes or kernels that share an operator, a module, a block, a class, a shape or a provider.
  struct Group {
    std::string by, name;
    int64_t count = 0;
    Count macs, flops, params, bytes;
    Measure intensity, median_us, share, gflops;
    std::string class_name;  // of a module, or of all of a block's
  };

  struct Engine {
    std::string name, version, provider;
    Count threads;
    std::string host;  // the processor, where the run was on this machine
    std::vector<Property> options;
    Word<DeviceKind> device;  // that it was asked to compute on
    bool bare_metal = false;  // `host` is known to be no virtual machine
  };

  struct Phase {
    std::string name;
    double duration_us = 0;
  };

  struct Latency {
    int64_t runs = 0, warmup_runs = 0;
    Measure median_us, p90_us, min_us, max_us, spread;
    Measure first_run_us;
    Measure profiled_median_us;  // with the profiler on, which the kernels' times belong to
    Measure kernels_us, outside_kernels_us;
    Count allocator_peak_bytes;
    std::vector<double> samples_us;  // in the order measured
    std::vector<Phase> startup;
    bool disturbed = false;                        // by other work on the machine: a warning gives the evidence
    Measure device_us, copy_us, host_us, idle_us;  // where a device reported: these add up to the typical run
    Count process_peak_bytes;                      // resident, of the process that ran the model
    Count peak_resident_bytes;                     // what opening and running the model added to that
  };

  // Threads' and the processor's statistics, of a kernel or of a whole run.
  struct Counters {
    std::string status, note;
    Measure threads, cpu_utilization, imbalance, ipc, llc_miss_rate;
    Count cpu_cycles, retired_instructions, llc_misses, page_faults, context_switches;
  };

  // A tensor of the optimised model, and the original one that holds the same values.
  struct Alias {
    std::string optimized, original;
  };

  // Figures are per run, and its own share only.
  struct Kernel {
    std::string name;   // the engine's
    std::string label;  // the one that the user knows: its chief node's, where it has one
    std::string op_type, provider, module;
    std::vector<int64_t> nodes;
    Word<KernelRole> role;
    Word<MatchBasis> basis;
    std::vector<Alias> aliases;
    Count parent;  // the position of the kernel whose subgraph holds it
    std::string input_shapes, output_shapes;

    Word<TimeSource> time_source;
    double calls = 0, median_us = 0, p90_us = 0, total_us = 0, spread = 0, share = 0;
    Measure first_run_us;
    bool too_short = false;
    std::vector<double> block_medians_us;  // of up to ten stretches of runs, for a comparison to judge noise by

    Count macs, executed_macs, flops, bytes, weight_bytes;
    std::string dtype;  // that its arithmetic is done in
    Measure gflops, gbps, intensity, roof_fraction, saving_us;
    Word<KernelBound> bound;

    Measure pool_share, pool_wait_us;
    Count allocator_peak_bytes;
    std::optional<Counters> counters;

    Word<DeviceKind> device;
    Word<Conversion> conversion;
    std::string implementation;  // the engine's name for the code that it chose

    // What no engine could spare it, which its roof is the time of.
    Count needed_flops, read_bytes, written_bytes;
    Count streamed_bytes;  // of those read: weights that nothing has touched since the run before
  };

  // An original node that is in no kernel.
  struct RemovedNode {
    int64_t id = 0;
    Word<RemovalReason> reason;
    Count macs;
  };

  // A stretch of the typical run.
  struct Span {
    int64_t kernel = 0;  // its position
    std::string lane;
    int64_t depth = 0;
    double start_us = 0, duration_us = 0;
  };

  struct Machine {
    struct Peak {
      std::string dtype;
      Measure gflops_one_thread, gflops;
      std::string instruction;  // that it was measured with
      std::string unknown_reason;
    };
    struct Bandwidth {
      std::string level;
      Count bytes;  // its size; none for main memory
      Measure gbps_one_thread, gbps;
    };
    // Going over `bytes` again and again. A copy counts what it reads and what it writes.
    struct CurvePoint {
      int64_t bytes = 0;
      Measure read_gbps_one_thread, read_gbps, copy_gbps_one_thread, copy_gbps;
    };

    std::string name, instruction_set;
    Word<DeviceKind> device = DeviceKind::kCpu;
    int64_t threads = 1;
    std::vector<Peak> peaks;
    std::vector<Bandwidth> bandwidths;
    bool disturbed = false;         // it was busy when measured, so the figures may be too low
    std::vector<CurvePoint> curve;  // by size. Where there is one, the roofs come from it rather than from `bandwidths`
    Count memory_bytes;
  };

  struct Finding {
    std::string kind, message, remedy;
    Measure saving_us;
    std::vector<int64_t> kernels;  // positions
  };

  struct Change {
    std::string name, op_type, unit;  // "us", "bytes" or "count"
    Measure before, after;
    Measure change, change_low, change_high;  // fractions of `before`, with a 95% interval
    Word<ChangeVerdict> verdict;
    std::string label;  // of a kernel or node
  };

  struct Diff {
    std::string before, after;
    std::vector<Change> totals, kernels;
  };

  struct SweepPoint {
    int64_t value = 0;
    double median_us = 0, p90_us = 0, throughput = 0, speedup = 0;
  };

  struct Sweep {
    static constexpr std::string_view kThreads = "threads";  // any other parameter is a dimension

    std::string parameter;
    std::vector<SweepPoint> points;
    bool counts_runs = false;  // its throughput does, rather than the items that the parameter counts
  };

  // How far one of a candidate's outputs lies from the reference's, over all samples.
  struct OutputError {
    std::string name;
    Measure relative_error;  // unknown where there is a mismatch, which is a difference at any tolerance
    Measure max_abs_error, sqnr_db, cosine;  // of real numbers
    Measure top1_agreement;                  // of scores
    std::string mismatch;                    // such as another shape, or a NaN on one side
  };

  // A model on an engine with its settings. Its figures are against the reference: the first of its sweep's value.
  struct Candidate {
    std::string label, model, engine, engine_version, provider;
    Count threads, sweep_value;
    bool reference = false;
    int64_t runs = 0;
    Measure median_us;
    Measure speedup, speedup_low, speedup_high;  // the reference's time over its own, with a 95% interval
    Word<ChangeVerdict> verdict;
    Measure relative_error;  // the worst of its outputs'
    std::string mismatch;    // the first of its outputs'
    Measure first_result_us;
    Count peak_resident_bytes, file_bytes;
    std::string failure;    // why it could not run
    std::string objection;  // why it does not pass the comparison's thresholds
    std::vector<OutputError> outputs;
    std::vector<Change> kernels;  // the largest changes first

    // In a search for a faster model:
    std::vector<std::string> remedies;
    Word<TrialOutcome> outcome;
  };

  // A tensor that both candidates have, and the layer that ends in it. Nodes are the reference's.
  struct TensorError {
    std::string name;
    int64_t node = 0;            // that makes it
    std::vector<int64_t> nodes;  // all since the tensors before it
    std::string label, op_type;  // of the chief among those
    Measure relative_error;      // as it has accumulated
    Measure own_error;           // where the layer is given the reference's inputs
    Measure max_abs_error, cosine;
    std::string mismatch, own_mismatch;  // why there is no figure
    Word<Anomaly> anomaly;
    Measure reference_us, candidate_us;
    bool unfused = false;  // it lies inside a kernel, which was taken apart to find the cause of its error
  };

  // Positions among the tensors.
  struct Layers {
    double threshold = 0;  // the error at which tensors part
    Count first_parting, worst, first_nan, first_infinity, first_overflow;
  };

  struct Comparison {
    std::string host;
    int64_t samples = 0;  // of real inputs; 0 where they were made up
    int64_t rounds = 0, disturbed_rounds = 0;
    std::string sweep_parameter;
    Measure fail_above, tolerance;
    bool passed = true;  // no candidate has an objection
  };

  // What a search for a faster model came to. Its figures are those of the best candidate.
  struct Tuning {
    int64_t best = 0;  // its position; 0 where nothing gains
    std::string engine;
    std::vector<std::string> remedies;
    std::vector<Property> changes;  // what was done, each with a sentence
    double speedup = 1;
    Measure speedup_low, speedup_high;
    Measure relative_error;
    double allowed_error = 0;
    bool confirmed = false;  // by sessions that had no part in the search
    int64_t judged_samples = 0, calibration_samples = 0;
    std::vector<std::string> fixed_sizes;     // the only ones that the best model takes
    std::vector<std::string> removed_inputs;  // of the original, which it no longer takes
    std::vector<std::string> kept_in_float;   // nodes that it leaves unquantised
    std::string saved;
    std::string code;  // Python that runs it
    Word<SearchEnd> end;
    double budget_us = 0, elapsed_us = 0;
  };

  struct Rewrite {
    std::string pass;
    int64_t count = 0;
  };

  struct OperatorCount {
    std::string op_type;
    int64_t before = 0, after = 0;
  };

  // A model that generates tokens. Sizes of caches are for one sequence.
  struct Decoder {
    struct Input {
      std::string name;
      Word<InputRole> role;
    };
    struct Cache {
      std::string past, present;
      Word<CacheKind> kind;
      std::string dtype;
      int64_t bytes_per_token = 0, fixed_bytes = 0;
    };

    std::vector<Input> inputs;
    std::vector<Cache> caches;
    std::string logits;
    Count vocabulary;
    Count most_positions;  // where the model's own limit decided the lengths
    int64_t prompt = 0;
    int64_t params = 0, param_bytes = 0, cache_bytes_per_token = 0, fixed_cache_bytes = 0;
    bool estimated = false;  // nothing was run
    Count process_peak_bytes, peak_resident_bytes;
  };

  // A step's kernels that do the same in each layer.
  struct StepKernel {
    std::string name, op_type;
    Word<StepPart> part;
    int64_t count = 0;
    double median_us = 0, share = 0;
    Count macs, weight_bytes;
  };

  // A decoder's step: the one that takes the prompt, or one that takes a token at some context.
  struct Generation {
    Word<GenerationPhase> phase;
    int64_t context = 0, tokens = 0, batch = 1;
    Count threads;
    int64_t steps = 0;  // that were timed
    Measure median_us, p90_us, spread, tokens_per_s, first_token_us;
    Measure limit_us, limit_tokens_per_s, limit_fraction;
    Word<KernelBound> bound;
    Count macs;
    int64_t weight_bytes = 0, kv_cache_bytes = 0, cache_read_bytes = 0;
    int64_t memory_bytes = 0;                                   // the least that it needs
    Measure memory_share;                                       // of the machine's
    Measure weights_us, attention_us, cache_copy_us, other_us;  // these add up to the median
    Measure weights_limit_us, attention_limit_us;               // and these to the limit
    std::vector<int64_t> generated_ids;
    std::vector<StepKernel> kernels;  // the dearest first
  };

  // A rewritten model against its original.
  struct RewriteCheck {
    std::string engine;
    int64_t runs = 0;
    Measure relative_error;  // the worst of its outputs'
    double tolerance = 0;
    bool passed = false;
    std::string objection;
    std::vector<OutputError> outputs;
  };

  // `model` is the result. Nodes are counted as the files store them.
  struct Rewriting {
    std::string source;
    bool saved = false;
    int64_t nodes_before = 0, nodes_after = 0, tensor_bytes_before = 0, tensor_bytes_after = 0;
    std::vector<OperatorCount> operators;  // the largest changes first
    std::optional<RewriteCheck> check;
  };

  // Something in the model that the standard forbids.
  struct Problem {
    std::string kind, place, message;
  };

  std::string command;  // the one that made it, such as "cost"
  std::optional<Model> model;
  std::vector<Dimension> dimensions;
  std::optional<Totals> totals;
  std::vector<TypeShare> types;
  std::optional<Memory> memory;
  std::optional<Engine> engine;
  std::optional<Machine> machine;
  std::optional<Latency> latency;
  std::optional<Counters> counters;
  std::optional<Diff> diff;
  std::optional<Sweep> sweep;
  std::vector<Finding> findings;
  std::vector<Warning> warnings;
  std::vector<Group> groups;
  std::vector<Weight> weights;  // the largest first
  std::vector<Node> nodes;      // by id
  std::vector<Kernel> kernels;  // in the order of their first execution
  std::vector<RemovedNode> removed_nodes;
  std::vector<Span> timeline;
  std::optional<Comparison> comparison;
  std::vector<Candidate> candidates;
  std::vector<Module> modules;  // those whose class is known
  std::optional<Rewriting> rewriting;
  std::vector<Rewrite> rewrites;
  std::optional<Layers> layers;
  std::vector<TensorError> tensors;  // in the reference's order
  std::optional<Tuning> tuning;
  std::optional<Decoder> decoder;
  std::vector<Generation> generation;
  std::vector<Problem> problems;
};

}  // namespace onnxscope
