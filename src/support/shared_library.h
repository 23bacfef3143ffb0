#pragma once
#include <string>

namespace ferrite {

/// A library that is loaded at run time and stays loaded.
class SharedLibrary {
 public:
  /// `remedy` ends the error message if the library cannot be loaded.
  SharedLibrary(std::string name, const std::string& remedy);

  template <class Function>
  Function* function(const char* name) const {
    return reinterpret_cast<Function*>(address_of(name));
  }

 private:
  void* address_of(const char* name) const;

  std::string name_;
  void* handle_;
};

}  // namespace ferrite
