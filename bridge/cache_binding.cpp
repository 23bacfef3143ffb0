#include "bridge/cache_binding.h"

#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include "cache/cache.h"
#include "support/ranges.h"

namespace py = pybind11;

namespace ferrite {

void define_cache(py::module_& module) {
  py::class_<Cache>(module, "Cache")
      .def(py::init<>())
      .def(py::init<std::filesystem::path>())
      .def_property_readonly("folder", &Cache::folder)
      .def_property_readonly("limit", &Cache::limit)
      .def("entries",
           [](const Cache& cache) {
             return mapped(cache.entries(),
                           [](const Cache::Entry& entry) { return std::pair(entry.name, entry.bytes); });
           })
      .def("shrink_to", &Cache::shrink_to)
      .def("read_file",
           [](const Cache& cache, const std::string& name) {
             const std::optional<std::string> contents = cache.read_file(name);
             return contents ? py::object(py::bytes(*contents)) : py::object(py::none());
           })
      .def("write_file", &Cache::write_file);
}

}  // namespace ferrite
