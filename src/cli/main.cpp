#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/console.h"
#include "onnxscope/base/error.h"
#include "onnxscope/base/os/this_process.h"
#include "onnxscope/base/version.h"
#include "onnxscope/commands/outputs.h"

namespace onnxscope::cli {
namespace {

struct NamedFiles {
  std::vector<Path> read, written;

  void note(FileUse use, const std::string& text) {
    const size_t value_file = text.find("=@");
    if (use == FileUse::kRead) read.emplace_back(text);
    if (use == FileUse::kRead && value_file != std::string::npos) read.emplace_back(text.substr(value_file + 2));
    if (use == FileUse::kWritten) written.emplace_back(text);
  }
};

void declare_option(CLI::App& app, const Option& option, NamedFiles& files) {
  const auto take = [&option, &files](const std::string& text) {
    files.note(option.file, text);
    try {
      option.take(text);
    } catch (const Error& error) {
      fail(error.kind(), "{}: {}", option.names.substr(option.names.rfind(',') + 1), error.what());
    }
  };
  const bool positional = !option.names.starts_with('-');
  if (!positional && option.value.empty()) {
    app.add_flag_callback(
        option.names, [take] { take({}); }, option.help);
    return;
  }
  const auto take_all = [take](const CLI::results_t& texts) {
    for (const std::string& text : texts) take(text);
    return true;
  };
  CLI::Option* declared =
      app.add_option(option.names, take_all, option.help)->type_name(option.value)->required(positional);
  declared->multi_option_policy(option.repeatable ? CLI::MultiOptionPolicy::TakeAll : CLI::MultiOptionPolicy::Throw);
  if (positional && option.repeatable) declared->expected(1, -1)->allow_extra_args();
}

int parse_and_run(int count, char** arguments) {
  const std::vector<Command> commands = all_commands();
  NamedFiles files;
  CLI::App app("What is in an ONNX model, what it should cost, where the time goes, and why.", "onnxscope");
  app.set_version_flag("--version", fmt::format("onnxscope {}", kVersion));
  app.require_subcommand(0, 1);
  app.footer("Start with: onnxscope profile model.onnx\nEach command has its own --help, with examples.");
  for (const Command& command : commands) {
    CLI::App& parser = *app.add_subcommand(command.name, command.summary);
    for (const Option& option : command.options) declare_option(parser, option, files);
    std::string examples = "Examples:";
    for (const std::string& example : command.examples) examples += "\n  " + example;
    parser.footer(examples);
  }
  if (count > 1 && arguments[1][0] != '-' && std::ranges::count(commands, arguments[1], &Command::name) == 0) {
    fail("there is no command '{}'. Try: onnxscope profile MODEL, or onnxscope --help", arguments[1]);
  }
  try {
    app.parse(count, arguments);
  } catch (const CLI::Success& answer) {
    return app.exit(answer);
  } catch (const CLI::ParseError& error) {
    fail("{}. See --help", error.what());
  }
  check_outputs(files.written, files.read);
  for (const Command& command : commands) {
    if (app.got_subcommand(command.name)) return command.run();
  }
  std::fputs(app.help().c_str(), stderr);
  return kBadInput;
}

}  // namespace
}  // namespace onnxscope::cli

int main(int count, char** arguments) {
  using namespace onnxscope;
  catch_signals();
  try {
    return cli::parse_and_run(count, arguments);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kInterrupted || stop_was_requested()) return cli::kInterrupted;
    cli::print_error(error.what());
    return error.kind() == ErrorKind::kEngine ? cli::kEngineFailed : cli::kBadInput;
  } catch (const std::bad_alloc&) {
    cli::print_error("out of memory");
  } catch (const std::exception& error) {
    cli::print_error(error.what());
  }
  return cli::kBadInput;
}
