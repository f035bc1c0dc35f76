#include <malloc.h>

#include <iostream>

#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/cli/command_table.hpp"
#include "pipeline/options/values.hpp"
#include "pipeline/runtime/job.hpp"
#include "pipeline/shards/feature_store.hpp"

namespace imk {
namespace {

enum Status { kDone = 0, kFailed = 1, kBadInput = 2, kStopped = kStoppedStatus };
// An internal status that restarts the command. The lowest status of all ranks wins, so any real failure overrides it.
constexpr int kFoundDamage = 256;

// Runs the command and catches every failure, so that all ranks agree on one exit status and one message.
int run_and_agree_on_status(mpi::World& world, std::span<char*> words, bool after_damage) {
  int status = kDone;
  std::string message;
  const auto fail = [&](int failure, const std::string& text) {
    status = failure;
    message = text;
  };
  try {
    if (const char* limit = std::getenv("IMK_MESSAGE_LIMIT")) world.limit_messages(parse_count(limit, 1));
    Invocation invocation;
    invocation.after_damage = after_damage;
    if (const Command* command = parse_command_line(words, world.is_root(), invocation)) {
      command->run(world, invocation);
    }
  } catch (const mpi::PeerFailure&) {  // the rank that failed has the message
  } catch (const Stopped& stop) {
    fail(kStopped, stop.what());
  } catch (const DamagedShard& damage) {
    fail(after_damage ? kFailed : kFoundDamage, damage.what());
  } catch (const io::InputError& error) {
    fail(kBadInput, error.what());
  } catch (const std::bad_alloc&) {
    fail(kFailed, "out of memory; give the job more, or state its real limit with --memory. The same command resumes");
  } catch (const std::exception& error) {
    fail(kFailed, error.what());
  }
  std::fflush(stdout);
  const auto verdict = world.agree_on_status(status);
  if (verdict.is_local && verdict.status != kFoundDamage)
    io::say(stderr, fmt::format("imk: {}{}\n", status == kStopped ? "" : "error: ", io::printable(message)));
  return verdict.status;
}

}  // namespace
}  // namespace imk

int main(int argc, char** argv) {
  imk::prepare_process();
  std::cerr.setstate(std::ios::failbit);  // silences OpenCV about bad files, which imk reports itself
  // Lets malloc reuse heap memory for buffers of an image's or a shard's size, instead of mapping fresh pages each
  // time.
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
  const std::span words(argv, static_cast<std::size_t>(argc));
  return imk::mpi::World::run([&](imk::mpi::World& world) {
    const int status = imk::run_and_agree_on_status(world, words, /*after_damage=*/false);
    return status == imk::kFoundDamage ? imk::run_and_agree_on_status(world, words, /*after_damage=*/true) : status;
  });
}
