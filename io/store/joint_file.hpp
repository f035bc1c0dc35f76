// Files of which every rank writes or reads its own rows. All functions and methods are collective.
#pragma once

#include <memory>

#include "io/store/stored_file.hpp"
#include "mpi/communicator/communicator.hpp"

namespace imk::io {

// Writes `header`, and then each rank's text, in rank order. `own_text` gives that in pieces. It is called once to
// measure it and once to write it, so that no table is ever held whole.
using TakeText = std::function<void(std::string_view)>;
void write_joint_text(mpi::Communicator& world, const Path& path, std::string_view header,
                      const std::function<void(const TakeText&)>& own_text);

// A stored file whose datasets hold each rank's rows, in rank order. It is the same bytes on any ranks.
class JointWriter {
 public:
  JointWriter(mpi::Communicator& world, const Path& path, const std::string& kind);

  // For what is not spread. Null but on the first rank.
  [[nodiscard]] FileWriter* head() const { return head_.get(); }

  // With `columns`, the dataset has two dimensions.
  template <class T>
  void write(const std::string& name, const std::vector<T>& own, std::size_t columns = 0) {
    const auto bytes = std::as_bytes(std::span(own));
    write(name, {element_of(own.data()), sizeof(T), columns}, {bytes.begin(), bytes.end()});
  }
  void write(const std::string& name, std::vector<std::string_view> own);

  // The file appears only now.
  void commit();

 private:
  void write(const std::string& name, const RowLayout& layout, Bytes own);

  mpi::Communicator& world_;
  Path path_;
  std::unique_ptr<FileWriter> head_;
  std::vector<std::pair<std::uint64_t, Bytes>> pieces_;  // this rank's, by their addresses
};

// Gives each rank an even share of a stored file's rows. Where one rank finds damage, all throw DamagedFile.
class JointReader {
 public:
  JointReader(mpi::Communicator& world, const Path& path, const std::string& kind);

  // For what is not spread. Its methods are not collective, so they belong in a `step` that all ranks take together.
  [[nodiscard]] const FileReader& head() const { return *head_; }
  void together(const std::function<void()>& step) const;

  template <class T>
  [[nodiscard]] std::vector<T> read(const std::string& name) const {
    RowLayout layout;
    return unpack_all<T>(own_rows(name, layout));
  }
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;

 private:
  Bytes own_rows(const std::string& name, RowLayout& layout) const;

  mpi::Communicator& world_;
  Path path_;
  std::unique_ptr<FileReader> head_;
};

}  // namespace imk::io
