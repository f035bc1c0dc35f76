#include "pipeline/rows/decide.hpp"

#include <numeric>

#include "pipeline/arrays/parallel.hpp"
#include "pipeline/arrays/simd.hpp"
#include "pipeline/runtime/progress.hpp"

namespace imk {
namespace {

constexpr std::size_t kTaskImages = 192;
// For each class: a sum in double precision, and a value as it is computed, sent and received.
constexpr double kBytesPerValue = sizeof(double) + 3 * kFloatBytes;

// On one node. The whole support is sent round for each wave, and a wave that is unfinished is lost.
double wave_images(double image_bytes, double memory, double threads) {
  constexpr double kLeastPerThread = 48, kMostPerThread = 2048, kMostShare = 1.0 / 32;
  return std::clamp(kMostShare * memory / image_bytes, kLeastPerThread * threads, kMostPerThread * threads);
}

struct DecidedRows {
  std::vector<std::uint32_t> images;
  Matrix values;

  static auto fields(auto& self) { return std::tie(self.images, self.values); }
};

class Decider {
 public:
  Decider(BlockSource& source, const Indices& train, const KernelTerms& terms, const Machines& machines)
      : source_(source),
        job_(source.job()),
        terms_(terms),
        machines_(machines),
        support_(support_images(job_, train, machines)),
        biases_(machines.biases) {
    job_.share(biases_);
  }

  [[nodiscard]] const Indices& support() const { return support_; }

  [[nodiscard]] std::size_t wave_size(std::size_t typical_image) const {
    double image_bytes = kBytesPerValue * static_cast<double>(biases_.size());
    for (const std::size_t f : features_of(terms_)) {
      const std::size_t floats = source_.encoder().item_floats(f, source_.workspace().store.count(typical_image, f));
      image_bytes += kFloatBytes * static_cast<double>(floats);
    }
    const double most_threads = *std::max_element(job_.node_threads.begin(), job_.node_threads.end());
    return whole(wave_images(image_bytes, job_.memory, most_threads) * job_.threads() / most_threads);
  }

  // On the first rank. `after_piece` is told which share of the wave is done.
  std::vector<DecidedRows> decide_wave(const Indices& images, Progress& progress,
                                       const std::function<void(double)>& after_piece) {
    const SpreadItems wave(source_.workspace(), source_.encoder(), images, features_of(terms_));
    const std::size_t own = wave.own_images().size();
    const auto groups = runs_of(own, std::min(kTaskImages, round_up(divide_up(own + 1, thread_count()), kMaxLanes)));
    std::vector<DecisionSums> sums;
    sums.reserve(groups.size());
    for (const Range group : groups) sums.emplace_back(biases_.size(), group.size());

    source_.in_pieces(support_, features_of(terms_), [&](Range piece, const Encoded& support) {
      const Matrix coefficients = shared_coefficients(piece);
      parallel_for(groups.size(), [&](std::size_t g) {
        for (const Range run : runs_of(piece.size(), kSupportRun)) {
          sums[g].add_run(coefficients, run,
                          source_.encoder().block(terms_, support, run, wave.own_items(), groups[g]));
          progress.advance(0);
        }
      });
      after_piece(static_cast<double>(piece.last) / static_cast<double>(support_.size()));
    });

    std::vector<DecidedRows> rows;
    for (std::size_t g = 0; g < groups.size(); ++g) {
      const std::uint32_t* first = wave.own_images().data();
      rows.push_back({{first + groups[g].first, first + groups[g].last}, sums[g].values(biases_)});
    }
    return job_.collect(std::move(rows));
  }

 private:
  [[nodiscard]] Matrix shared_coefficients(Range piece) const {
    Matrix part = job_.world.is_root() ? machines_.coefficients.table(piece) : Matrix(biases_.size(), piece.size());
    job_.world.broadcast(part.values);
    return part;
  }

  BlockSource& source_;
  Job& job_;
  const KernelTerms& terms_;
  const Machines& machines_;
  Indices support_;
  std::vector<float> biases_;
};

// The first rank's result, and its checkpoints. Those are by batch, which does not depend on the job.
class DecisionTable {
 public:
  DecisionTable(BlockSource& source, const Indices& images, std::size_t classes, const io::Key& key)
      : values(images.size(), classes), source_(source), images_(images), key_(key) {
    for (Indices& batch : source.workspace().store.batches(images, stream_batch_size(images.size()))) {
      if (const auto stored = source.journal().find(key_for(batch))) {
        const auto rows = io::unpack<Matrix>(*stored);
        for (std::size_t r = 0; r < batch.size(); ++r) std::copy_n(rows.at(r), classes, values.at(batch[r]));
        done_ += batch.size();
      } else {
        missing_.push_back(std::move(batch));
      }
    }
  }

  [[nodiscard]] std::size_t done() const { return done_; }

  // At least `size` images that have no values yet, or all that are left.
  Indices next_wave(std::size_t size) {
    Indices wave;
    for (wave_.first = wave_.last; wave_.last < missing_.size() && wave.size() < size; ++wave_.last) {
      for (const std::size_t position : missing_[wave_.last]) wave.push_back(images_[position]);
    }
    return wave;
  }

  void finish_wave(const std::vector<DecidedRows>& decided) {
    std::unordered_map<std::size_t, const float*> row_of;
    for (const auto& [images, rows] : decided) {
      for (std::size_t r = 0; r < rows.rows; ++r) row_of[images[r]] = rows.at(r);
    }
    for (const Indices& batch : std::span(missing_).subspan(wave_.first, wave_.size())) {
      Matrix rows(batch.size(), values.columns);
      for (std::size_t r = 0; r < batch.size(); ++r) {
        std::copy_n(row_of.at(images_[batch[r]]), rows.columns, rows.at(r));
        std::copy_n(rows.at(r), rows.columns, values.at(batch[r]));
      }
      source_.journal().keep(key_for(batch), io::pack(rows));
      done_ += batch.size();
    }
  }

  Matrix values;

 private:
  [[nodiscard]] io::Key key_for(const Indices& batch) const {
    return key_.with(source_.workspace().contents(pick(images_, batch)));
  }

  BlockSource& source_;
  const Indices& images_;
  io::Key key_;
  std::vector<Indices> missing_;
  Range wave_;  // of `missing_`
  std::size_t done_ = 0;
};

}  // namespace

Indices support_images(const Job& job, const Indices& train, const Machines& machines) {
  Indices images = pick(train, machines.support);
  job.world.broadcast(images);
  return images;
}

Matrix decide(BlockSource& source, const Indices& images, const Indices& train, const KernelTerms& terms,
              const Machines& machines) {
  Job& job = source.job();
  const auto timer = job.time("gram");
  Decider decider(source, train, terms, machines);
  std::optional<DecisionTable> table;
  if (job.world.is_root()) {
    const io::Key key = source.key(decider.support(), terms).with(machines.coefficients.values, machines.biases);
    table.emplace(source, images, machines.classes.size(), key);
  }
  Progress progress(job, "kernel rows", images.size());
  while (true) {
    Indices wave = table ? table->next_wave(decider.wave_size(train[0])) : Indices();
    job.world.broadcast(wave);
    if (wave.empty()) break;
    const auto decided = decider.decide_wave(wave, progress, [&](double share) {
      if (table)
        progress.show(static_cast<std::int64_t>(table->done() + whole(share * static_cast<double>(wave.size()))));
    });
    if (table) table->finish_wave(decided);
  }
  return table ? std::move(table->values) : Matrix();
}

double deciding_memory(const Workload& work, double images) {
  const double image_bytes = work.item_bytes() + kBytesPerValue * work.classes;
  const double wave = wave_images(image_bytes, work.memory, work.workers_per_node()) + largest_stream_batch(work);
  const double own = std::min(wave, images / work.nodes);
  const double received = 2 * kFloatBytes * work.classes * own * work.nodes;
  const double task = kFloatBytes * kTaskImages * (kSupportRun + work.classes);
  const double coefficients = kFloatBytes * work.classes * lent_images(work, work.largest_train);
  return own * image_bytes + received + work.workers_per_node() * task + work.ranks_per_node * coefficients;
}

}  // namespace imk
