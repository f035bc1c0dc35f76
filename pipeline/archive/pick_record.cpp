#include "pipeline/archive/pick_record.hpp"

namespace imk {

Contents recorded_picks(const io::RunDirectory& run) {
  const io::Json stored = io::read_json_if_sound(run.picks());
  return stored.is_null() ? Contents() : stored.value("images", Contents());
}

void record_picks(const io::RunDirectory& run, const Contents& more) {
  Contents all = recorded_picks(run);
  all.insert(all.end(), more.begin(), more.end());
  io::write_json(run.picks(), {{"images", sorted_set(std::move(all))}});
}

}  // namespace imk
