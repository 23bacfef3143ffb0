#include "cache/build_id.h"

#include <link.h>

#include <algorithm>
#include <cstddef>
#include <span>

#include "support/error.h"

// The linker puts this at the start of the binary that refers to it.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" [[gnu::visibility("hidden")]] const ElfW(Ehdr) __ehdr_start;

namespace ferrite {
namespace {

std::string read_build_id() {
  const auto* image = reinterpret_cast<const char*>(&__ehdr_start);
  const std::span segments(reinterpret_cast<const ElfW(Phdr)*>(image + __ehdr_start.e_phoff), __ehdr_start.e_phnum);
  const size_t origin = std::ranges::find(segments, ElfW(Word){PT_LOAD}, &ElfW(Phdr)::p_type)->p_vaddr;
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto aligned = [&](size_t at) { return (at + segment.p_align - 1) / segment.p_align * segment.p_align; };
    for (size_t at = segment.p_vaddr - origin; at < segment.p_vaddr - origin + segment.p_filesz;) {
      const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(image + at);
      const size_t contents = aligned(at + sizeof *note + note->n_namesz);
      if (note->n_type == NT_GNU_BUILD_ID) return {image + contents, note->n_descsz};
      at = aligned(contents + note->n_descsz);
    }
  }
  fail("Ferrite was linked without --build-id");
}

}  // namespace

const std::string& build_id() {
  static const std::string kId = read_build_id();
  return kId;
}

}  // namespace ferrite
