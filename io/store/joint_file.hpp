// Files of which every rank writes or reads one block of rows. All functions and methods are collective.
#pragma once

#include <memory>

#include "io/store/stored_file.hpp"
#include "mpi/communicator/communicator.hpp"

namespace imk::io {

// Writes `header`, and then each rank's text, in rank order. `local_text` produces the rank's text in pieces. It is
// called once to measure the text and once to write it, so that no table is ever held in memory.
using TakeText = std::function<void(std::string_view)>;
void write_joint_text(mpi::Communicator& world, const Path& path, std::string_view header,
                      const std::function<void(const TakeText&)>& local_text);

// Writes an HDF5 file whose datasets hold each rank's rows, in rank order. The bytes are the same on any number of
// ranks.
class JointWriter {
 public:
  JointWriter(mpi::Communicator& world, const Path& path, const std::string& kind);

  // The root's writer, for attributes and datasets that are not distributed. Null on the other ranks.
  [[nodiscard]] FileWriter* head() const { return head_.get(); }

  // With `columns`, the dataset has two dimensions.
  template <class T>
  void write(const std::string& name, const std::vector<T>& local, std::size_t columns = 0) {
    const auto bytes = std::as_bytes(std::span(local));
    write(name, {element_of(local.data()), sizeof(T), columns}, {bytes.begin(), bytes.end()});
  }
  void write(const std::string& name, std::vector<std::string_view> local);

  // Writes the rows, and gives the file its final name.
  void commit();

 private:
  struct PendingBlock {
    std::uint64_t address;  // in the file
    Bytes bytes;
  };

  void write(const std::string& name, const RowLayout& layout, Bytes local);

  mpi::Communicator& world_;
  Path path_;
  std::unique_ptr<FileWriter> head_;
  std::vector<PendingBlock> blocks_;  // this rank's rows of each dataset
};

// Gives each rank an even block of a stored file's rows. If one rank finds damage, all ranks throw DamagedFile.
class JointReader {
 public:
  JointReader(mpi::Communicator& world, const Path& path, const std::string& kind);

  // For attributes and datasets that are not distributed. A FileReader throws on one rank only, so use it inside
  // `together`, which runs `step` on every rank and rethrows any rank's DamagedFile on all.
  [[nodiscard]] const FileReader& head() const { return *head_; }
  void together(const std::function<void()>& step) const;

  template <class T>
  [[nodiscard]] std::vector<T> read(const std::string& name) const {
    RowLayout layout;
    return unpack_all<T>(local_rows(name, layout));
  }
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;

 private:
  Bytes local_rows(const std::string& name, RowLayout& layout) const;

  mpi::Communicator& world_;
  Path path_;
  std::unique_ptr<FileReader> head_;
};

}  // namespace imk::io
