#include "pipeline/planning/speeds.hpp"

#include "io/corpus/entry_reader.hpp"
#include "io/error.hpp"
#include "pipeline/arrays/multiply.hpp"
#include "pipeline/cluster/fuzzy_c_means.hpp"
#include "pipeline/ingest/listing.hpp"
#include "pipeline/model/encoder.hpp"
#include "pipeline/model/feature_settings.hpp"

namespace imk {
namespace {

constexpr std::size_t kImages = 48;
constexpr double kPatience = 0.1;  // seconds for each measurement

double seconds_for(const std::function<void()>& work, double patience = kPatience) {
  work();  // once to fill caches and buffers
  const double start = mpi::now();
  double repeats = 0;
  do {
    work();
    ++repeats;
  } while (mpi::now() - start < patience);
  return (mpi::now() - start) / repeats;
}

double multiply_add_seconds(double patience) {
  constexpr std::size_t kSide = 256;
  Matrix square(kSide, kSide), product;
  return seconds_for([&] { multiply(square, square, product); }, patience) / std::pow(kSide, 3);
}

// Times reading and extraction, on one member of each bag and on the first rows of each set. The times in `speeds` are
// per part (an image, a member or a row), and `parts` counts the parts that were timed.
io::Shard time_extraction(const Describer& describer, const io::Entries& sample, Speeds& speeds, double& parts) {
  constexpr std::size_t kMostRows = 1024;
  io::Shard shard = describer.empty_shard();
  io::EntryReader reader;
  Description description;
  const GpuNetwork* gpu = describer.start_gpu(/*place=*/0);
  for (const io::Entry& entry : sample) {
    if (speeds.extract >= 20 * kPatience) break;
    const io::Entry& input = entry.inputs()[0];
    const double start = mpi::now();
    double read = start;
    try {
      if (input.is_set()) {
        const auto set = reader.open_set(input);
        set->keep_first(kMostRows);
        set->stream([](std::span<const float> /*values*/) {});
        read = mpi::now();
        describer.describe(*set, description);
      } else {
        const auto bytes = reader.read(input);
        read = mpi::now();
        io::attribute_memory_errors(input, [&] { describer.describe(bytes, description); });
      }
    } catch (const io::BadImage& bad) {
      description.problem = bad.what();
    }
    if (!description.problem.empty()) continue;
    append_image(shard, 0, description);
    parts += static_cast<double>(std::min<std::size_t>(input.parts(), kMostRows));
    speeds.read += read - start;
    speeds.extract += mpi::now() - read;
  }
  if (shard.contents.empty()) throw io::InputError("none of the images tried could be read: {}", description.problem);
  if (gpu != nullptr) {
    speeds.extract -= gpu->seconds_waited();
    speeds.gpu = gpu->seconds_per_image();
  }
  speeds.read /= parts;
  speeds.extract /= parts;
  return shard;
}

// A vocabulary of the real size, for timing. Its centers are just sampled descriptors. Also adds the type's descriptor
// count and clustering time to `speeds`.
Vocabulary mock_vocabulary(const Workload& work, const FeatureType& type, std::size_t f, const io::Shard& shard,
                           double growth, Speeds& speeds) {
  const std::size_t stored = type.variant_of.value_or(f);
  Matrix raw(4 * kChunkRows, type.dimension + 2), rows;
  for (std::size_t r = 0; r < raw.rows; ++r) {
    const std::size_t slot = r % shard.contents.size();
    StoredImage{shard, slot}.copy_row(stored, r / shard.contents.size() % shard.features[stored].count(slot),
                                      raw.at(r));
  }
  Workload::Feature feature = work.features[f];
  const FeatureSettings settings(work.options, type);
  Vocabulary vocabulary{
      fit_normalization(raw, settings.scaling, settings.components, settings.position_weight, one_rank)};
  vocabulary.normalization.apply(raw, rows);
  vocabulary.centers = Matrix(static_cast<std::size_t>(feature.centers), rows.columns);
  for (std::size_t i = 0; i < vocabulary.centers.values.size(); ++i) {
    vocabulary.centers.values[i] = rows.values[i % rows.values.size()];
  }
  vocabulary.axes.count = settings.center_components;
  vocabulary.axes.steps.resize(vocabulary.centers.values.size() * vocabulary.axes.count);
  feature.points =
      static_cast<double>(shard.features[stored].offsets.back()) / static_cast<double>(shard.contents.size());
  if (!type.whole_image) feature.points *= growth;
  speeds.points.push_back(feature.points);
  if (type.whole_image || settings.discriminative) return vocabulary;
  const double iteration = seconds_for([&] {
    FuzzyCMeansState state{vocabulary.centers};
    fuzzy_c_means(rows, state, {.max_iterations = 1}, one_rank);
  });
  speeds.cluster += iteration * work.cluster_sample(feature) / static_cast<double>(rows.rows);
  return vocabulary;
}

}  // namespace

io::Entries images_to_time(const Job& job, const io::Entries& entries, const Options& options) {
  const bool streamed = job.world.allreduce_or(std::ranges::any_of(entries, &io::Entry::is_streamed));
  const Indices usable = entries_where(entries, [&](const io::Entry& entry) { return options.reads(entry); });
  const std::size_t step = streamed ? 1 : divide_up(job.world.allreduce_sum(usable.size()), kImages);
  io::Entries sample;
  for (std::size_t place = job.world.exscan_sum(usable.size()); const std::size_t i : usable) {
    if (place % step == 0 && place / step < kImages) sample.push_back(entries[i]);
    ++place;
  }
  return job.world.allgather(std::move(sample));
}

Speeds measure_speeds(const Workload& work, const Describer& describer, const io::Entries& sample) {
  Speeds speeds;
  double parts = 0;
  const io::Shard shard = time_extraction(describer, sample, speeds, parts);
  speeds.read *= work.parts;
  speeds.extract *= work.parts;
  speeds.gpu *= work.parts;
  const double growth = work.parts * static_cast<double>(shard.contents.size()) / parts;  // real parts per timed part
  CenterSet vocabularies;
  KernelTerms terms;
  const std::vector<FeatureType> types = describer.with_variants(work.options).types();
  for (const FeatureType& type : types) {
    terms.push_back({vocabularies.size(), {1.0}});
    vocabularies.push_back(mock_vocabulary(work, type, vocabularies.size(), shard, growth, speeds));
  }
  const Encoder encoder(work.options, types, vocabularies);
  const std::size_t side = work.options.kernel.kind == KernelKind::kMatching ? 12 : 3 * kImages;
  std::optional<EncodedBatch> batch;
  const double selecting = seconds_for([&] {
    batch.emplace(encoder, terms);
    for (std::size_t i = 0; i < side; ++i) batch->add({shard, i % shard.contents.size()});
  });
  const double reading = kShardByteSeconds * work.with_points(speeds.points).shard_bytes_per_image();
  speeds.select = work.center_sets() * (reading + growth * selecting / static_cast<double>(side));
  std::vector<float> block;
  const double comparing = seconds_for([&] {
    block = encoder.block(terms, batch->views, {0, side}, batch->views, {0, side});
  });
  speeds.gram = work.center_sets() * comparing / static_cast<double>(block.size());
  speeds.multiply = multiply_add_seconds(kPatience);
  return speeds;
}

Speeds likely_speeds(const Workload& work) {
  // Costs in multiply-adds, beyond the dot product: of ranking a descriptor for a center, of its membership in a
  // center, and of the exponential of a local kernel.
  constexpr double kRanking = 40, kMembership = 60, kExponential = 14;
  Speeds speeds{.select = kShardByteSeconds * work.shard_bytes_per_image(), .multiply = multiply_add_seconds(0)};
  for (const Workload::Feature& feature : work.features) {
    const double projection = feature.principal_components ? feature.raw_dimension * feature.dimension : 0;
    const double pairs = feature.vectors * (work.options.kernel.kind == KernelKind::kMatching ? feature.vectors : 1);
    speeds.select += speeds.multiply * feature.points * (projection + feature.centers * (feature.dimension + kRanking));
    speeds.gram += speeds.multiply * pairs * (feature.kernel_dimension + kExponential);
    speeds.points.push_back(feature.points);
    if (feature.whole_image || feature.discriminative) continue;
    speeds.cluster +=
        speeds.multiply * work.cluster_sample(feature) * feature.centers * (2 * feature.dimension + kMembership);
  }
  speeds.select *= work.center_sets();
  speeds.gram *= work.center_sets();
  return speeds;
}

}  // namespace imk
