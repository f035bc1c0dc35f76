// Parses the command line with CLI11, from the tables of commands and options.
#include <CLI/CLI.hpp>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/cli/command_table.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/outputs/versions.hpp"
#include "pipeline/training/solvers/solver.hpp"

namespace imk {
namespace {

constexpr const char* kFooter = R"(Examples:
  imk synth -o corpus
  mpirun -n 2 imk run corpus -o run
  imk predict run/model.h5 corpus -o labels.csv

'imk COMMAND --help' lists a command's options.
Exit status: 0 done, 1 failed, 2 bad usage or input, 75 stopped early and resumable.)";

// The heading under which --help lists an option. It follows from the option's stage, except for the two options of the
// threshold, which belong to the solver's stage only for the sake of keys.
const char* heading_of(const OptionSpec& spec) {
  if (spec.name == "positive" || spec.name == "sensitivity") return "Evaluation";
  constexpr std::array kHeadings{"Corpus", "Corpus", "Features", "Centers", "Kernel", "Tuning", "Solver", "Job"};
  return kHeadings.at(static_cast<std::size_t>(spec.stage));
}

void add_argument(CLI::App& app, const Argument& argument, Invocation& invocation) {
  const auto set = [&invocation, name = argument.name](std::vector<std::string> values) {
    invocation.arguments[name] = std::move(values);
  };
  if (argument.kind == Argument::Kind::kFlag) {
    app.add_flag_callback(
        argument.name, [set] { set({"true"}); }, argument.help);
  } else if (argument.kind == Argument::Kind::kMany || argument.kind == Argument::Kind::kAnyNumber) {
    app.add_option_function<std::vector<std::string>>(argument.name, set, argument.help)
        ->required(argument.kind == Argument::Kind::kMany)
        ->type_name("");
  } else {
    app.add_option_function<std::string>(
           argument.name, [set](const std::string& value) { set({value}); }, argument.help)
        ->required(argument.kind == Argument::Kind::kOne && argument.fallback.empty())
        ->type_name("")
        ->default_str(argument.fallback)
        ->take_last();
  }
}

void add_options(CLI::App& app, const Command& command, Invocation& invocation) {
  if (!command.takes) return;
  if (command.takes("preset")) {
    app.add_option("--config", invocation.options.config_file,
                   "a TOML file of these options to start afresh from; flags override it")
        ->type_name("FILE");
  }
  for (const OptionSpec& spec : option_table()) {
    if (!command.takes(spec.name) || spec.help.empty()) continue;
    const auto set = [&invocation, &spec](const std::string& value) { invocation.options.flags[spec.name] = value; };
    if (spec.repeats()) {
      const auto set_all = [set](const std::vector<std::string>& values) { set(io::join(values, kBetweenRepeats)); };
      app.add_option_function<std::vector<std::string>>("--" + spec.name, set_all, spec.help)
          ->allow_extra_args(false)
          ->type_name(spec.value_name)
          ->group(heading_of(spec));
      continue;
    }
    const auto set_flag = [set](std::int64_t count) { set(count > 0 ? "true" : "false"); };
    const std::string help = spec.name == "solver" ? spec.help + " " + solver_names() : spec.help;
    CLI::Option* option = spec.is_flag() ? app.add_flag_function("--" + spec.name, set_flag, help)
                                         : app.add_option_function<std::string>("--" + spec.name, set, help);
    option->group(heading_of(spec));
    if (!spec.is_flag()) option->type_name(spec.value_name)->default_str(spec.fallback)->take_last();
  }
}

}  // namespace

const Command* parse_command_line(std::span<char*> words, bool prints, Invocation& invocation) {
  CLI::App app("Classifies image corpora with the Intermediate Matching kernel, alone or under mpirun.", "imk");
  app.set_version_flag("--version", dependency_versions());
  app.get_formatter()->column_width(36);
  app.require_subcommand(0, 1);
  for (const Command& command : commands()) {
    CLI::App& sub = *app.add_subcommand(command.name, command.summary)->footer("Example:\n  " + command.example);
    for (const Argument& argument : command.arguments) add_argument(sub, argument, invocation);
    add_options(sub, command, invocation);
  }
  app.footer(kFooter);
  const auto chosen = [&] { return app.get_subcommands().empty() ? "" : app.get_subcommands()[0]->get_name(); };
  try {
    app.parse(static_cast<int>(words.size()), words.data());
  } catch (const CLI::Success& request) {
    if (prints) app.exit(request);
    return nullptr;
  } catch (const CLI::ParseError& error) {
    throw io::InputError("{}; see 'imk {}--help'", error.what(), chosen().empty() ? "" : chosen() + " ");
  }
  for (const Command& command : commands()) {
    if (command.name != chosen()) continue;
    for (const Argument& argument : command.arguments) {
      auto& values = invocation.arguments[argument.name];
      if (values.empty() && !argument.fallback.empty()) values = {argument.fallback};
    }
    return &command;
  }
  throw io::InputError("name a command, as in 'imk run CORPUS -o RUN'; see 'imk --help'");
}

}  // namespace imk
