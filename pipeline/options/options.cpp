#include "pipeline/options/options.hpp"

#include <algorithm>
#include <cmath>

#include "io/error.hpp"
#include "io/text.hpp"
#include "pipeline/options/table.hpp"

namespace imk {
namespace {

constexpr std::array kSwept{"kernel", "centers-from", "centers", "neighbors"};

void check_combination(const Options& options) {
  const bool hard_margin = std::isinf(options.costs.back());
  if (options.kernel.kind == KernelKind::kMatching) {
    if (options.solver == SolverKind::kWorkingSet || options.solver == SolverKind::kNystrom) {
      throw io::InputError(
          "--solver {} needs a positive definite kernel, and the Matching kernel is indefinite; use "
          "--solver gathered or --kernel im",
          solver_name(options.solver));
    }
    if (hard_margin) {
      throw io::InputError(
          "--cost inf needs a positive definite kernel, and the Matching kernel is indefinite; give "
          "a finite --cost or --kernel im");
    }
  }
  if (hard_margin && options.solver == SolverKind::kNystrom) {
    throw io::InputError("--solver nystrom has no hard margin; give a finite --cost or an exact solver");
  }
}

}  // namespace

io::Key Options::key(Stage stage) const {
  io::Key key;
  for (const OptionSpec& spec : option_table()) {
    // An option that a later release adds leaves stored results valid, as long as it keeps its default.
    const std::string& value = settings.at(spec.name);
    if (spec.stage == stage && value != spec.fallback) key = key.with(spec.name, value);
  }
  return key;
}

io::Key Options::method_key() const {
  return key(Stage::kExtract).with(key(Stage::kCluster), key(Stage::kSelect), key(Stage::kTune), key(Stage::kSolve));
}

Options parse_options(const Settings& settings) {
  Options options{.settings = settings};
  for (const OptionSpec& spec : option_table()) {
    const std::string& text = options.settings.try_emplace(spec.name, spec.fallback).first->second;
    try {
      spec.parse(options, text);
    } catch (const std::invalid_argument& expected) {
      const bool list =
          text.find(',') != std::string::npos && std::find(kSwept.begin(), kSwept.end(), spec.name) != kSwept.end();
      throw io::InputError("--{} '{}': expected {}{}", spec.name, text, expected.what(),
                           list ? "; only 'imk sweep' takes a list here" : "");
    }
  }
  if (options.kernel.local != LocalKernel::kGaussian) options.sigmas = {1};
  check_combination(options);
  return options;
}

std::vector<Options> expand_sweep(const Settings& settings) {
  std::vector<Settings> combinations{settings};
  for (const char* name : kSwept) {
    std::vector<Settings> longer;
    for (Settings combination : combinations) {
      for (const std::string& value : io::split(settings.at(name), ',')) {
        combination[name] = value;
        if (std::find(longer.begin(), longer.end(), combination) == longer.end()) longer.push_back(combination);
        if (name != kSwept[0] && combination["kernel"] == "matching") break;
      }
    }
    combinations = longer;
  }
  std::vector<Options> all;
  all.reserve(combinations.size());
  for (const Settings& combination : combinations) all.push_back(parse_options(combination));
  return all;
}

std::string solver_name(SolverKind solver) { return kSolverNames.at(static_cast<std::size_t>(solver)); }

}  // namespace imk
