#include "pipeline/commands/pick.hpp"

#include "io/corpus/sheet_header.hpp"
#include "io/image/encode.hpp"
#include "pipeline/archive/pick_record.hpp"
#include "pipeline/archive/picker.hpp"
#include "pipeline/commands/project.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/model/entry_description.hpp"
#include "pipeline/outputs/depiction.hpp"
#include "pipeline/report/labelling_page.hpp"

namespace imk {
namespace {

constexpr int kThumbnailSide = 256, kThumbnailQuality = 85;
constexpr std::size_t kPicksPerTask = 16;

void refuse_to_replace_labels(const io::Path& sheet) try {
  if (!std::filesystem::exists(sheet)) return;
  const io::Sheet present = io::read_sheet(sheet, {}, io::SheetUse::kMetadata, [](const std::string& /*remark*/) {});
  if (std::ranges::all_of(present.rows, &std::string::empty, &io::Entry::label)) return;
  throw io::InputError("{} holds labels, so it is left alone; give -o another name", sheet.string());
} catch (const io::MissingColumn&) {  // it is no sheet
}

// On the root: the images that were marked "don't know" in the run's sheets.
Contents declined_images(const Run& run) {
  Contents declined;
  for (const std::string& sheet : run.settings[0].corpus.labels) {
    if (!run.job.world.is_root() || !std::filesystem::exists(sheet)) continue;
    for (const io::PageAnswer& answer : io::read_page_answers(sheet)) {
      if (answer.is_unsure) declined.push_back(answer.content);
    }
  }
  return declined;
}

std::size_t number_of_class(const Classifier& classifier, const std::string& name) {
  const auto found = std::ranges::find(classifier.classes(), io::clean_label(name));
  if (found != classifier.classes().end()) return found - classifier.classes().begin();
  throw io::InputError("--class '{}': the model's classes are {}. For a new class, give an image of it as --like", name,
                       io::some_of(classifier.classes(), /*most=*/40));
}

// Collective. The descriptors of the images of --like. An example of the folder comes from its shard.
io::Shard images_to_match(const Archive& archive, const std::vector<std::string>& names) {
  const auto is_named = [&](const io::Entry& example) {
    return example.problem.empty() && std::ranges::count(names, example.path) > 0;
  };
  const io::Entries stored =
      archive.job.world.allgather(pick(archive.examples, entries_where(archive.examples, is_named)));
  io::Shard images = archive.load(stored);
  io::EntryReader reader;
  for (const std::string& name : names) {
    if (std::ranges::count(stored, name, &io::Entry::path) > 0) continue;
    io::Entry file = io::file_entry(name, name);
    Description description{.problem = file.problem};
    try {
      if (file.problem.empty()) describe_entry(archive.store.describer(), reader, file, description);
    } catch (const io::BadImage& bad) {
      description.problem = bad.what();
    }
    if (!description.problem.empty()) {
      throw io::InputError("--like {}: {}; give a file, or a path as images.csv has it", name, description.problem);
    }
    append_image(images, file.content, description);
  }
  return images;
}

Indices choose(const Project& project, const PickRequest& wanted) {
  const Picker picker(*project.archive, declined_images(project.run), wanted.count, wanted.seed);
  Labeller* labeller = project.labeller.get();
  if (wanted.at_random) return picker.at_random();
  if (!wanted.like.empty()) return picker.like(images_to_match(*project.archive, wanted.like));
  if (labeller == nullptr) return picker.covering();
  if (wanted.of_class.empty()) return picker.doubtful(*labeller);
  return picker.likeliest(*labeller, number_of_class(labeller->classifier(), wanted.of_class));
}

// Empty for a set without coordinates, and for an image whose file has gone.
std::string thumbnail_of(const io::Entry& entry, io::EntryReader& reader, const Describer& describer) try {
  const cv::Mat picture = Depiction(entry, reader, describer, kThumbnailSide, /*for_evidence=*/false).picture();
  return picture.empty() ? "" : io::base64(io::encode_jpeg(picture, kThumbnailQuality));
} catch (const io::BadImage&) {
  return "";
}

void propose(const Classifier& classifier, std::span<const float> values, const std::string& of_class,
             PickedImage& image) {
  const std::vector<int> labels = of_class.empty()
                                      ? classifier.labels(values)
                                      : std::vector{static_cast<int>(number_of_class(classifier, of_class))};
  image.proposed = label_text(classifier.classes(), labels);
  image.probability = of_class.empty() ? classifier.model().calibration.probability_of(labels, values)
                                       : classifier.probabilities(values)[labels[0]];
}

// Collective. The root gets the examples with these numbers, in that order, with their proposals and thumbnails.
std::vector<PickedImage> describe_picks(const Project& project, const Indices& numbers, const std::string& of_class) {
  const Archive& archive = *project.archive;
  const ReadingList list(archive.job, io::fetch_entries(archive.job.world, archive.examples, numbers));
  const auto groups = list.groups("making thumbnails", kPicksPerTask);
  auto parts = map_tasks<std::vector<PickedImage>>(archive.job, groups.tasks, [&](std::size_t group) {
    const io::Entries entries = list.entries(groups.ranges[group]);
    io::EntryReader reader;
    std::vector<PickedImage> images;
    for (const io::Entry& entry : entries) {
      images.push_back({.path = entry.path,
                        .content = entry.content,
                        .jpeg = thumbnail_of(entry, reader, archive.store.describer())});
    }
    if (!project.labeller) return images;
    const Classifier& classifier = project.labeller->classifier();
    for (const Range run : runs_of(entries.size(), kPicksPerTask)) {
      const Matrix values = classifier.decision_values(archive.load(std::span(entries).subspan(run.first, run.size())));
      for (std::size_t i = 0; i < run.size(); ++i) propose(classifier, values.row(i), of_class, images[run.first + i]);
    }
    return images;
  });
  std::map<std::size_t, PickedImage> by_number;
  for (auto& part : parts) {
    for (PickedImage& image : part) by_number.emplace(list.number(by_number.size()), std::move(image));
  }
  std::vector<PickedImage> picks;
  for (const std::size_t number : numbers) picks.push_back(std::move(by_number[number]));
  return picks;
}

// Collective. The classes of the folder's labels and of its model.
std::vector<std::string> known_classes(const Project& project) {
  std::vector<std::string> names;
  if (project.labeller) names = project.labeller->classifier().classes();
  for (const auto& [name, size] : class_sizes(project.run.job, project.archive->examples, project.run.settings[0]))
    names.push_back(name);
  return sorted_set(std::move(names));
}

// The command that uses the sheet once it is filled in.
std::string next_command(const Run& run, const PickRequest& wanted) {
  const std::string folder = run.directory().root();
  if (wanted.at_random && run.earlier) {
    return io::shell_command({"imk", "count", folder, "--audit", wanted.output, "-o", "counts.csv"});
  }
  std::vector<std::string> words{"imk", "run"};
  std::ranges::copy(run.config().corpus, std::back_inserter(words));
  words.insert(words.end(), {"-o", folder});
  for (const std::string& sheet : run.settings[0].corpus.labels) words.insert(words.end(), {"--labels", sheet});
  words.insert(words.end(), {"--labels", wanted.output});
  return io::shell_command(words);
}

}  // namespace

void pick_command(mpi::World& world, const RunRequest& request, const PickRequest& wanted) {
  const io::Path page = io::Path(wanted.output).replace_extension(".html");
  if (page == wanted.output) throw io::InputError("-o {}: name the sheet, such as round1.csv", page.string());
  Project project(world, request, wanted.of_class.empty() ? Project::ModelUse::kIfPresent : Project::ModelUse::kNeeded);
  const Run& run = project.run;
  project.guard({wanted.output, page}, wanted.like);
  if (world.is_root()) refuse_to_replace_labels(wanted.output);
  project.open();

  const Indices numbers = choose(project, wanted);
  if (numbers.empty()) {
    throw io::InputError(
        "{} has no unlabelled image left to pick. If its images are labelled by folders that are no classes, extract "
        "again with --class-level none, which reads no image twice",
        run.directory().root().string());
  }
  const Picks picks{.images = describe_picks(project, numbers, wanted.of_class),
                    .classes = known_classes(project),
                    .several_labels = run.settings[0].several_labels(),
                    .are_an_audit = wanted.at_random && project.labeller};
  if (!world.is_root()) return;
  Contents contents(picks.images.size());
  std::ranges::transform(picks.images, contents.begin(), &PickedImage::content);
  if (!wanted.at_random) record_picks(run.directory(), contents);
  refuse_to_replace_labels(wanted.output);  // which may have been saved in the meantime
  io::write_text(page, labelling_page(picks, wanted.output));
  io::write_text(wanted.output, picks_table(picks));
  const std::size_t unseen = std::ranges::count_if(picks.images, &std::string::empty, &PickedImage::jpeg);
  if (unseen > 0) run.job.warn(fmt::format("the page has no picture of {}", io::counted(unseen, "image")));
  if (numbers.size() < wanted.count) run.job.warn(fmt::format("only {} are left to pick", numbers.size()));
  io::say(stdout,
          fmt::format("Picked {} in {}: {}\nLabel them in {}, save the sheet over that file, and go on with\n  {}\n",
                      io::counted(numbers.size(), "image"), io::duration(run.job.timers.elapsed()),
                      wanted.output.string(), page.string(), next_command(run, wanted)));
}

}  // namespace imk
