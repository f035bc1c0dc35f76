#include "pipeline/commands/count.hpp"

#include "pipeline/archive/audit.hpp"
#include "pipeline/archive/counting.hpp"
#include "pipeline/archive/pick_record.hpp"
#include "pipeline/commands/project.hpp"

namespace imk {

void count_command(mpi::World& world, const RunRequest& request, const CountRequest& wanted) {
  const io::Path figure = io::Path(wanted.output).replace_extension(".svg");
  if (figure == wanted.output) throw io::InputError("-o {}: name the table, such as counts.csv", figure.string());
  Project project(world, request, Project::ModelUse::kNeeded);
  const Run& run = project.run;
  const Options& options = run.settings[0];
  project.guard({wanted.output, figure}, {wanted.audit});
  project.open();

  const Archive& archive = *project.archive;
  const std::string& column = wanted.column.empty() ? options.corpus.columns.stratum : wanted.column;
  CountInputs inputs{.samples = sample_names(archive, run.config().corpus, options, column),
                     .audit_sheet = wanted.audit};
  if (!wanted.audit.empty()) inputs.audit = audit_labels(archive, wanted.audit, options);
  inputs.picked = world.broadcast_result([&] { return recorded_picks(run.directory()); });
  const std::size_t usable =
      world.allreduce_sum(std::ranges::count_if(archive.examples, &std::string::empty, &io::Entry::problem));
  if (usable == 0)
    throw io::InputError("{} has no usable image; its images.csv says why", run.directory().root().string());
  const Counts counts = count_archive(archive, *project.labeller, inputs);
  if (!world.is_root()) return;

  io::write_text(figure, counts_figure(counts).svg() + "\n");
  io::write_text(wanted.output, counts_table(counts));
  io::say(stdout, fmt::format("Counted {} in {}, and skipped {}: {} and {}\n{}", io::counted(usable, "image"),
                              io::counted(counts.samples.size(), "sample"), archive.list.size() - usable,
                              wanted.output.string(), figure.string(), counts_summary(counts)));
}

}  // namespace imk
