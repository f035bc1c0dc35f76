#include "pipeline/archive/audit.hpp"

#include "io/corpus/labels.hpp"
#include "io/text/text.hpp"
#include "pipeline/ingest/listing.hpp"

namespace imk {
namespace {

const io::Notify kSilent = [](const std::string& /*remark*/) {};

std::uint64_t place_of(const io::Entry& example) {
  return io::Key().with(example.path, example.file, example.offset).value();
}

io::Sheet read_audit(const Job& job, const io::Path& file, const Options& options) {
  const io::SheetColumns& named = options.corpus.columns;
  const io::SheetColumns columns{.path = named.path,
                                 .label = named.label,
                                 .split = "none",
                                 .several_labels = named.several_labels,
                                 .for_training = false};
  io::Sheet sheet = io::read_sheet(file, columns, io::SheetUse::kOneOfSeveral, kSilent);
  const std::size_t blank = std::ranges::count_if(sheet.rows, &std::string::empty, &io::Entry::label);
  if (blank == sheet.rows.size()) {
    throw io::InputError("{} has no labels; fill in its column 'label', or save it from its page", file.string());
  }
  if (blank > 0) {
    job.warn(fmt::format("{}: {} of its {} have no label. If those are the hard images, the estimates are biased",
                         file.string(), blank, io::counted(sheet.rows.size(), "row")));
  }
  return sheet;
}

}  // namespace

std::vector<std::string> audit_labels(const Archive& archive, const io::Path& sheet, const Options& options) {
  const Job& job = archive.job;
  io::Entries named;
  named.reserve(archive.examples.size());
  for (const io::Entry& example : archive.examples) named.push_back({.path = example.path, .file = example.file});
  const io::Entries unmatched =
      io::join_labels(job.world, named, job.world.is_root() ? read_audit(job, sheet, options) : io::Sheet(), sheet,
                      /*folder=*/"", /*no_label=*/"", kSilent);
  io::Examples strangers, by_folder;
  for (const io::Entry& row : unmatched) strangers.add(row.number, row.path);
  std::vector<std::string> labels;
  for (std::size_t i = 0; i < named.size(); ++i) {
    if (!named[i].label.empty() && !named[i].has_row) by_folder.add(archive.examples[i].number, named[i].path);
    labels.push_back(std::move(named[i].label));
  }
  strangers.allgather(job.world);
  by_folder.allgather(job.world);
  if (strangers.count() > 0) {
    throw io::InputError(
        "{} names {} that the run folder does not have: {}. Is it another project's? Mend or delete those rows",
        sheet.string(), io::counted(strangers.count(), "image"), strangers.text(3));
  }
  if (by_folder.count() > 0) {
    throw io::InputError("{} labels {} by its folder or the start of its name; an audit needs a row for each image",
                         sheet.string(), by_folder.first());
  }
  refuse_answers_for_other_images(job, sheet, archive.examples);
  return labels;
}

std::vector<std::string> sample_names(const Archive& archive, const std::vector<std::string>& corpus,
                                      const Options& options, const std::string& column) {
  const Job& job = archive.job;
  std::vector<std::string> names;
  std::vector<std::uint64_t> places;
  for (const io::Entry& example : archive.examples) {
    names.push_back(column.empty() ? "all" : example.stratum);
    places.push_back(place_of(example));
  }
  if (column.empty() || column == options.corpus.columns.stratum) return names;

  io::CorpusSource source = options.corpus;
  source.paths = corpus;
  source.columns.stratum = column;
  source.needs_labels = source.columns.for_training = false;
  std::vector<mpi::Keyed<std::string>> values;
  for (io::Entry& example : examples_of(job, io::list_corpus(job.world, source, kSilent).entries, options)) {
    if (!example.stratum.empty()) values.push_back({place_of(example), std::move(example.stratum)});
  }
  if (!job.world.allreduce_or(!values.empty())) {
    throw io::InputError(
        "--report-by '{}': no sheet or .json file gives an image a value of that name; check its spelling, or give "
        "--report-by folder",
        column);
  }
  std::ranges::transform(mpi::look_up(job.world, std::move(values), places), names.begin(),
                         [](const auto& value) { return value.value_or(""); });
  return names;
}

}  // namespace imk
