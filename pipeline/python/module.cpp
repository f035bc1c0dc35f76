// imk._core: arrays in and out. The package's Python has checked their shapes and values.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "io/corpus/entry_reader.hpp"
#include "io/corpus/missing_labels.hpp"
#include "io/error.hpp"
#include "io/text/text.hpp"
#include "pipeline/arrays/check.hpp"
#include "pipeline/arrays/eigenvalues.hpp"
#include "pipeline/arrays/parallel.hpp"
#include "pipeline/options/config.hpp"
#include "pipeline/options/table.hpp"
#include "pipeline/python/answers.hpp"
#include "pipeline/python/set_kernel.hpp"

namespace py = pybind11;

namespace imk {
namespace {

using Floats = py::array_t<float, py::array::c_style | py::array::forcecast>;
using VocabularyArrays = std::tuple<Floats, Floats, Floats>;  // the mean, the projection and the centers

// Runs `work` without the GIL, and stops it at a signal such as Ctrl-C.
void compute(std::size_t threads, const std::function<void(const StopCheck&)>& work) {
  const py::gil_scoped_release unlocked;
  in_background(threads, work, [] {
    const py::gil_scoped_acquire locked;
    if (PyErr_CheckSignals() != 0) throw py::error_already_set();
  });
}

Floats array_of(const Matrix& matrix) { return Floats({matrix.rows, matrix.columns}, matrix.values.data()); }

RowViews rows_of(const Floats& array) {
  return {{array.data(), static_cast<std::size_t>(array.size())}, static_cast<std::size_t>(array.shape(1))};
}

Matrix matrix_of(const Floats& array) {
  Matrix matrix(array.shape(0), array.shape(1));
  std::copy_n(array.data(), array.size(), matrix.values.begin());
  return matrix;
}

Vocabulary vocabulary_of(const VocabularyArrays& arrays) {
  const auto& [mean, projection, centers] = arrays;
  return {.normalization = {{mean.data(), mean.data() + mean.size()}, matrix_of(projection)},
          .centers = matrix_of(centers)};
}

// Takes bytes (a path), a list of paths, a bytearray (a file's content), or a contiguous rows x columns x bands array.
Input input_of(const py::handle& object) {
  if (py::isinstance<py::bytes>(object)) return io::Path(object.cast<std::string>());
  if (py::isinstance<py::list>(object)) {
    const auto paths = object.cast<std::vector<std::string>>();
    return std::vector<io::Path>(paths.begin(), paths.end());
  }
  if (py::isinstance<py::bytearray>(object)) return std::string(object.cast<py::bytearray>());
  const auto array = object.cast<py::array>();
  IMK_CHECK(array.ndim() == 3 && (array.flags() & py::array::c_style) != 0);
  const std::map<py::ssize_t, int> depths{{1, CV_8U}, {2, CV_16U}, {4, CV_32F}};
  const int type = CV_MAKETYPE(depths.at(array.itemsize()), static_cast<int>(array.shape(2)));
  return cv::Mat(static_cast<int>(array.shape(0)), static_cast<int>(array.shape(1)), type,
                 const_cast<void*>(array.data()));
}

std::vector<std::string> as_texts(std::vector<std::string> names) {
  for (std::string& name : names) name = io::as_utf8(name);
  return names;
}

Options options_of(const Settings& settings) {
  Config config = default_config(/*sweep=*/false);
  for (const auto& setting : settings) IMK_CHECK(find_option(setting.first) != nullptr);
  config.apply(settings, "");
  return parse_options(config.settings);
}

py::tuple decide(const Classifier& classifier, const py::list& objects, std::size_t threads) {
  std::vector<Input> inputs;
  for (const py::handle object : objects) inputs.push_back(input_of(object));
  Answers answers;
  compute(threads, [&](const StopCheck& check) { answers = decide_all(classifier, inputs, check); });
  return py::make_tuple(array_of(answers.values), as_texts(answers.problems), as_texts(answers.differences),
                        answers.without_points, answers.far_from_range);
}

py::tuple explain(const Classifier& classifier, const py::object& object) {
  const Input input = input_of(object);
  Explained all;
  compute(1, [&](const StopCheck& /*check*/) { all = explain_all_classes(classifier, input); });
  py::list fields;
  for (const Evidence& one : all.of_classes)
    fields.append(py::make_tuple(one.across, one.down, one.shares, one.pooled, one.bias));
  return py::make_tuple(fields, all.members);
}

// The number of rows in a set's file, and their coordinates if the file has any.
std::pair<std::size_t, io::Coordinates> layout_of_set(const std::string& path) {
  const auto set = io::EntryReader().open_set(io::file_entry(path, path));
  return {set->rows(), set->coordinates()};
}

// Makes a method that applies `answer` to each row of decision values.
template <class Answer>
auto for_each_row(Answer answer) {
  return [answer](const Classifier& classifier, const Floats& values) {
    py::list answers;
    for (const Encoding row : rows_of(values).encodings()) answers.append(answer(classifier, row));
    return answers;
  };
}

void bind_model(py::module_& module) {
  py::class_<Classifier>(module, "Model")
      // The GIL stays held, which keeps h5py out of an HDF5 library that it may share with this module.
      .def(py::init([](const std::string& path, const std::string& device) {
        Model model = read_model(path);
        model.options.network.on_gpu = options_of({{"device", device}}).network.on_gpu;
        return std::make_unique<Classifier>(std::move(model));
      }))
      .def("classes", [](const Classifier& self) { return as_texts(self.classes()); })
      .def("exclusive", [](const Classifier& self) { return self.model().calibration.exclusive(); })
      .def("knows_familiarity", [](const Classifier& self) { return self.model().familiarity.known(); })
      .def("imported_dimension", [](const Classifier& self) { return self.describer().imported_dimension(); })
      .def("has_threshold", [](const Classifier& self) { return self.model().operating_point.is_set(); })
      .def("flags", for_each_row([](const Classifier& self, Encoding row) { return self.flags(row); }))
      .def("decide", decide)
      .def("explain", explain)
      .def("labels", for_each_row([](const Classifier& self, Encoding row) { return self.labels(row); }))
      .def("probabilities", for_each_row([](const Classifier& self, Encoding row) { return self.probabilities(row); }))
      .def("familiarity", for_each_row([](const Classifier& self, Encoding row) {
             return self.model().familiarity.share_below(row);
           }));
}

py::tuple fit_kernel(const SetKernel& kernel, const Floats& descriptors, const Indices& offsets) {
  const RowViews rows = rows_of(descriptors);
  Vocabulary vocabulary;
  Matrix encodings;
  double sigma = 0;
  compute(kernel.threads(), [&](const StopCheck& check) {
    vocabulary = kernel.fit(rows, check);
    encodings = kernel.encode(vocabulary, rows, offsets, check);
    sigma = kernel.sigma(vocabulary, {encodings.values, encodings.columns});
  });
  const auto& [mean, projection, position_weight] = vocabulary.normalization;
  const VocabularyArrays arrays{Floats(static_cast<py::ssize_t>(mean.size()), mean.data()), array_of(projection),
                                array_of(vocabulary.centers)};
  return py::make_tuple(arrays, array_of(encodings), sigma);
}

void add_gram(const SetKernel& kernel, const VocabularyArrays& arrays, const Floats& trained, double sigma,
              const Floats& descriptors, const Indices& offsets, Floats& out) {
  const Vocabulary vocabulary = vocabulary_of(arrays);
  const RowViews rows = rows_of(descriptors), columns = rows_of(trained);
  const std::span values(out.mutable_data(), static_cast<std::size_t>(out.size()));
  IMK_CHECK(values.size() == (offsets.size() - 1) * columns.size());
  compute(kernel.threads(), [&](const StopCheck& check) {
    const Matrix encodings = kernel.encode(vocabulary, rows, offsets, check);
    kernel.gram(vocabulary, sigma, {encodings.values, encodings.columns}, columns, values, check);
  });
}

void bind_kernel(py::module_& module) {
  py::class_<SetKernel>(module, "SetKernel")
      .def(py::init([](const Settings& settings, std::size_t d) { return SetKernel(options_of(settings), d); }))
      .def("fit", fit_kernel)
      .def("add_gram", add_gram);
}

// For each option: whether it is a flag, whether it repeats, and whether it is about the corpus.
std::map<std::string, std::array<bool, 3>> option_kinds() {
  std::map<std::string, std::array<bool, 3>> kinds;
  for (const OptionSpec& spec : option_table()) {
    kinds[spec.name] = {spec.is_flag(), spec.repeats(), spec.stage <= Stage::kDataset};
  }
  return kinds;
}

void as_value_error(std::exception_ptr thrown) try {
  std::rethrow_exception(std::move(thrown));
} catch (const io::InputError& error) {
  PyErr_SetString(PyExc_ValueError, io::printable(io::as_utf8(error.what())).c_str());
} catch (const io::BadImage& error) {
  PyErr_SetString(PyExc_ValueError, io::printable(io::as_utf8(error.what())).c_str());
}

}  // namespace
}  // namespace imk

PYBIND11_MODULE(_core, module) {
  imk::make_eigen_reproducible();
  py::register_local_exception_translator(imk::as_value_error);
  imk::bind_model(module);
  imk::bind_kernel(module);
  module.def("layout_of_set", imk::layout_of_set);
  module.def("option_kinds", imk::option_kinds);
  module.def("thread_count", [](const imk::Settings& settings) { return imk::options_of(settings).threads; });
  module.def("usual_threads", imk::thread_count);
  module.def("is_word_for_missing", imk::io::is_word_for_missing);
  module.attr("MPIEXEC") = IMK_MPIEXEC;
}
