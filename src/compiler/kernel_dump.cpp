#include "compiler/kernel_dump.h"

#include "kernel/text.h"
#include "support/format.h"
#include "support/ranges.h"

namespace ferrite {

void dump_kernel(const Stages& stages, const DistinctKernel& kernel, const Backend& backend) {
  stages.dump(format("k{}.txt", kernel.first_recipe), annotated(kernel.kernel));
  std::vector<std::string> sources;
  for (const Statement& statement : kernel.kernel.body) {
    if (!statement.source.empty() && !contains(sources, statement.source)) sources.push_back(statement.source);
  }
  for (int k = 0; k < length(kernel.variants); ++k) {
    const Backend::Listing listing = backend.listing(kernel.variants[k].recipe);
    const auto comment = [&](const std::string& source) {
      return format("{} {}\n", listing.comment_marker, as_comment(source));
    };
    const std::string extension =
        listing.file_extension.starts_with('.') ? listing.file_extension : "." + listing.file_extension;
    stages.dump(format("k{}{}", kernel.first_recipe + k, extension), join(sources, "", comment) + listing.text);
  }
}

}  // namespace ferrite
