#pragma once

#include <functional>
#include <span>

#include "mpi/world/world.hpp"
#include "pipeline/options/kept_options.hpp"

// The table of imk's commands, and the parser of the command line.
namespace imk {

// What the user typed after the command's name.
struct Invocation {
  std::map<std::string, std::vector<std::string>> arguments;  // by Argument::name
  OptionChanges options;                                      // from the option table
  bool after_damage = false;  // the command is being restarted after it found a damaged shard

  [[nodiscard]] const std::vector<std::string>& list(const std::string& name) const { return arguments.at(name); }
  [[nodiscard]] const std::string& text(const std::string& name) const { return list(name).back(); }
  [[nodiscard]] std::string text_if_given(const std::string& name) const { return flag(name) ? text(name) : ""; }
  [[nodiscard]] bool flag(const std::string& name) const { return !list(name).empty(); }
  [[nodiscard]] std::size_t count(const std::string& name, std::size_t least, const std::string& zero_word = "") const;
};

// An argument that belongs to one command.
struct Argument {
  enum class Kind { kOne, kOptional, kMany, kAnyNumber, kFlag };
  std::string name;  // "RUN" for a positional argument, else "--fold" or "-o,--output"
  std::string help;
  std::string fallback;  // the default; an argument of kind kOne without a default is required
  Kind kind = Kind::kOne;
};

struct Command {
  std::string name, summary, example;
  std::vector<Argument> arguments;
  std::function<bool(const std::string& option)> takes;  // whether the command takes an option; null if it takes none
  std::function<void(mpi::World&, const Invocation&)> run;
};

const std::vector<Command>& commands();

// Returns the command, or null for --help and --version, whose text is printed if `prints`. Throws InputError for bad
// usage.
const Command* parse_command_line(std::span<char*> words, bool prints, Invocation& invocation);

}  // namespace imk
