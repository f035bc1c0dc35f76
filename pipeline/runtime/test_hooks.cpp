#include "pipeline/runtime/test_hooks.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>
#include <fstream>

#include "io/text/text.hpp"

namespace imk {

TestHooks::TestHooks(mpi::World& world) {
  if (const char* file = std::getenv("IMK_TEST_TRACE")) trace_file_ = file;
  if (const char* request = std::getenv("IMK_TEST_SIGNAL")) {
    const auto numbers = io::split(request, ',');
    last_task_ = std::stoul(numbers.at(0));
    signal_ = std::stoi(numbers.at(1));
    tasks_ = std::make_unique<mpi::NodeCounter>(world);
    tasks_->reset();
  }
}

void TestHooks::task_done(std::string_view kind, std::string_view name) const {
  if (!trace_file_.empty()) std::ofstream(trace_file_, std::ios::app) << fmt::format("{}\t{}\n", kind, name);
  if (tasks_ && tasks_->take() + 1 == last_task_) std::raise(signal_);
}

}  // namespace imk
