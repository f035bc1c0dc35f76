#include "pipeline/archive/labeller.hpp"

namespace imk {
namespace {

// The folder for one model's decision values. The root deletes those of other models.
io::Path folder_of_decisions(const Job& job, const io::RunDirectory& run, const io::Key& model) {
  const io::Path all = run.checkpoints() / "decisions";
  if (job.world.is_root() && !std::filesystem::exists(all / model.hex())) std::filesystem::remove_all(all);
  return all / model.hex();
}

}  // namespace

Labeller::Labeller(const Archive& archive, const io::RunDirectory& run, Model model)
    : archive_(archive),
      classifier_(std::move(model), &archive.store.describer()),
      journal_(archive.job, folder_of_decisions(archive.job, run, classifier_.key())) {}

Matrix Labeller::decision_values(const io::Entries& chunk, const io::Shard* loaded) {
  io::Key key;
  for (const io::Entry& entry : chunk) key = key.with(entry.content, entry.problem);
  return journal_.remember(key, [&] {
    return loaded != nullptr ? classifier_.decision_values(*loaded) : classifier_.decision_values(archive_.load(chunk));
  });
}

}  // namespace imk
