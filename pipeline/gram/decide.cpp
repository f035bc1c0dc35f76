#include "pipeline/gram/decide.hpp"

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/reshaping.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

constexpr std::size_t kTaskImages = 192, kLinearClassesAtOnce = 48;
// For each class: a sum in double precision, and a value as it is computed, sent and received.
constexpr double kBytesPerValue = sizeof(double) + 3 * kFloatBytes;

// Images per node in one wave. Large waves send the support vectors less often, but a stopped job loses a whole wave.
double wave_images(double image_bytes, double memory, double threads) {
  constexpr double kLeastPerThread = 48, kMostPerThread = 2048, kMostShare = 1.0 / 32;
  return std::clamp(kMostShare * memory / image_bytes, kLeastPerThread * threads, kMostPerThread * threads);
}

struct DecidedRow {
  std::uint32_t image = 0;
  std::vector<float> values;

  static auto fields(auto& self) { return std::tie(self.image, self.values); }
};

// Computes the decision values of one wave of images at a time. The constructor and `decide_wave` are collective.
class Decider {
 public:
  Decider(KernelSource& source, Images train, const KernelTerms& terms, const SvmSet& svms)
      : source_(source),
        job_(source.job()),
        terms_(terms),
        svms_(svms),
        support_(support_images(job_, train, svms)),
        biases_(svms.biases),
        reach_(svms.reach) {
    job_.world.broadcast(biases_, reach_);
  }

  [[nodiscard]] std::size_t classes() const { return biases_.size(); }
  [[nodiscard]] const Indices& support() const { return support_; }

  [[nodiscard]] std::size_t wave_size(std::size_t typical_image) const {
    double image_bytes = kBytesPerValue * static_cast<double>(biases_.size());
    for (const std::size_t f : features_of(terms_)) {
      const std::size_t descriptors =
          source_.workspace().store.count(typical_image, source_.encoder().stored_type_of(f));
      const std::size_t floats = source_.encoder().encoding_floats(f, descriptors);
      image_bytes += kFloatBytes * static_cast<double>(floats);
    }
    const double most_threads = std::ranges::max(job_.node_threads);
    return whole(wave_images(image_bytes, job_.memory, most_threads) * job_.threads() / most_threads);
  }

  // Returns the rows that this rank has computed. `after_piece` receives the fraction of the wave that is done.
  std::vector<DecidedRow> decide_wave(Images images, Progress& progress,
                                      const std::function<void(double)>& after_piece) {
    const PartitionedEncodings wave(source_.workspace(), source_.encoder(), images, features_of(terms_));
    const std::size_t local_count = wave.local_rows().size();
    const std::size_t per_thread = round_up(divide_up(local_count + 1, thread_count()), kMaxLanes);
    const auto groups = runs_of(local_count, std::min(kTaskImages, per_thread));
    std::vector<DecisionSums> sums;
    sums.reserve(groups.size());
    for (const Range group : groups) sums.emplace_back(biases_.size(), group.size());

    const auto add_piece = [&](const SupportRange& piece, const Encoded& support) {
      const Matrix coefficients = broadcast_coefficients(piece.support);
      parallel_for(groups.size(), [&](std::size_t g) {
        for (const Range run : runs_of(piece.support.size(), kSupportRun)) {
          sums[g].add_run(coefficients, run,
                          source_.encoder().block(piece.terms, support, run, wave.local_encodings(), groups[g]));
          progress.advance(0);
        }
      });
      after_piece(static_cast<double>(piece.support.last) / static_cast<double>(support_.size()));
    };
    source_.in_pieces(support_, support_ranges(support_.size(), reach_, terms_), add_piece);
    for (std::size_t t = 0; t < reach_.size(); ++t) add_linear(t, wave.local_encodings(), groups, sums);
    std::vector<DecidedRow> rows;
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const Matrix values = sums[g].values(biases_);
      for (std::size_t r = 0; r < values.rows; ++r) {
        rows.push_back({wave.images()[wave.local_rows()[groups[g].first + r]], {values.at(r), values.at(r + 1)}});
      }
    }
    return rows;
  }

 private:
  void add_linear(std::size_t term, const Encoded& images, const std::vector<Range>& groups,
                  std::vector<DecisionSums>& sums) const {
    const std::size_t f = terms_[term].feature;
    for (const Range classes : runs_of(biases_.size(), kLinearClassesAtOnce)) {
      const Matrix weights =
          job_.world.broadcast_result([&] { return rows_of(svms_.linear[term], indices_in(classes)); });
      const Encodings encodings = encodings_in(weights);
      parallel_for(groups.size(), [&](std::size_t g) {
        const auto local = std::span(images.features[f]).subspan(groups[g].first, groups[g].size());
        sums[g].add_linear(classes, source_.encoder().dimension(f), local, [&](GramBlock block) {
          block.rows = encodings;
          add_gram_block(kDotOfSelections, block);
        });
      });
    }
  }

  [[nodiscard]] Matrix broadcast_coefficients(Range piece) const {
    Matrix part = job_.world.is_root() ? svms_.coefficients.table(piece) : Matrix(biases_.size(), piece.size());
    job_.world.broadcast(part.values);
    return part;
  }

  KernelSource& source_;
  Job& job_;
  const KernelTerms& terms_;
  const SvmSet& svms_;
  Indices support_;
  std::vector<float> biases_;
  Indices reach_;
};

// The decision values, and their checkpoints. A checkpoint holds one batch of images, and batches do not depend on the
// job. Batch b belongs to rank b mod size. The constructor and `finish_wave` are collective.
class DecisionTable {
 public:
  DecisionTable(KernelSource& source, Images images, std::size_t classes, const io::Key& key)
      : router(source.job().world, images.size(), classes, /*grain=*/1),
        source_(source),
        job_(source.job()),
        images_(images),
        batches_(source.workspace().store.batches(job_.world, images, stream_batch_size(images.size()))),
        key_(key),
        done_(images.size()) {
    for (std::size_t batch = job_.world.rank(); batch < batches_.ranges.size(); batch += job_.world.size()) {
      if (const auto stored = source.journal().find(key_for(batch))) {
        put(batch, unpack<Matrix>(*stored));
      } else {
        missing_.push_back(batch);
      }
    }
    router.deliver();
    missing_ = sorted_set(job_.world.allgather(std::move(missing_)));
    for (const std::size_t batch : missing_) done_ -= batches_[batch].size();
  }

  [[nodiscard]] std::size_t done() const { return done_; }

  // At least `size` images that have no values yet, or all that are left.
  Indices next_wave(std::size_t size) {
    Indices wave;
    for (wave_.first = wave_.last; wave_.last < missing_.size() && wave.size() < size; ++wave_.last) {
      for (const std::size_t position : batches_[missing_[wave_.last]]) wave.push_back(images_[position]);
    }
    return wave;
  }

  // Sends the rows that this rank has computed to the owners of their batches, which checkpoint and route them.
  void finish_wave(std::vector<DecidedRow> decided) {
    const auto batches = std::span(missing_).subspan(wave_.first, wave_.size());
    std::unordered_map<std::size_t, std::size_t> owners;  // by image, the rank that owns its batch
    for (const DecidedRow& row : decided) owners[row.image] = 0;
    for (const std::size_t batch : batches) {
      for (const std::size_t position : batches_[batch]) {
        const auto found = owners.find(images_[position]);
        if (found != owners.end()) found->second = batch % job_.world.size();
      }
      done_ += batches_[batch].size();
    }
    decided = job_.world.alltoall(std::move(decided), [&](const DecidedRow& row) { return owners.at(row.image); });
    std::ranges::sort(decided, {}, &DecidedRow::image);
    for (const std::size_t batch : batches) {
      if (batch % job_.world.size() != job_.world.rank()) continue;
      Matrix rows(batches_[batch].size(), router.matrix.local.columns);
      for (std::size_t r = 0; r < rows.rows; ++r) {
        const auto row = std::ranges::lower_bound(decided, images_[batches_[batch][r]], {}, &DecidedRow::image);
        std::ranges::copy(row->values, rows.at(r));
      }
      put(batch, rows);
      source_.journal().keep(key_for(batch), pack(rows));
    }
    router.deliver();
  }

  RowRouter router;

 private:
  [[nodiscard]] io::Key key_for(std::size_t batch) const {
    return key_.with(source_.workspace().contents(pick(images_, batches_[batch])));
  }

  void put(std::size_t batch, const Matrix& rows) {
    for (std::size_t r = 0; r < rows.rows; ++r) router.put(batches_[batch][r], rows.row(r));
  }

  KernelSource& source_;
  const Job& job_;
  Images images_;
  Batches batches_;
  io::Key key_;
  Indices missing_;  // the batches without a checkpoint
  Range wave_;       // the current wave, as positions in `missing_`
  std::size_t done_;
};

}  // namespace

Indices support_images(const Job& job, Images train, const SvmSet& svms) {
  Indices images = pick(train, svms.support);
  job.world.broadcast(images);
  return images;
}

DistributedMatrix decide(KernelSource& source, Images images, Images train, const KernelTerms& terms,
                         const SvmSet& svms) {
  Job& job = source.job();
  const auto timer = job.time("gram");
  Decider decider(source, train, terms, svms);
  const io::Key key = job.world.broadcast_result(
      [&] { return source.key(decider.support(), terms).with(svms.coefficients.values, svms.biases); });
  DecisionTable table(source, images, decider.classes(), key);

  Progress progress(job, "kernel rows", images.size());
  const std::size_t wave_size = decider.wave_size(train[0]);
  for (Indices wave = table.next_wave(wave_size); !wave.empty(); wave = table.next_wave(wave_size)) {
    table.finish_wave(decider.decide_wave(wave, progress, [&](double share) {
      progress.show(static_cast<std::int64_t>(table.done() + whole(share * static_cast<double>(wave.size()))));
    }));
  }
  return std::move(table.router.matrix);
}

double deciding_memory(const Workload& work, double images) {
  const double image_bytes = work.encoding_bytes() + kBytesPerValue * work.classes;
  const double wave = wave_images(image_bytes, work.memory, work.workers_per_node()) + largest_stream_batch(work);
  const double local = std::min(wave, images / work.nodes);
  const double received = 2 * kFloatBytes * work.classes * local;
  const double task = kFloatBytes * kTaskImages * (kSupportRun + work.classes);
  const double coefficients = kFloatBytes * work.classes * fetched_image_count(work, work.largest_train);
  return local * image_bytes + received + work.workers_per_node() * task + work.ranks_per_node * coefficients;
}

}  // namespace imk
