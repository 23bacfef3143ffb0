#include "support/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "support/error.h"

namespace ferrite {

SharedLibrary::SharedLibrary(std::string name, const std::string& remedy)
    : name_(std::move(name)), handle_(dlopen(name_.c_str(), RTLD_NOW | RTLD_LOCAL)) {
  if (handle_ == nullptr) fail("cannot load {}. {}", dlerror(), remedy);
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  check(address != nullptr, "{} is too old: it has no {}", name_, name);
  return address;
}

}  // namespace ferrite
