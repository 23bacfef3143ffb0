#include "bridge/stored_function.h"

#include "bridge/interruptible.h"
#include "program/archive.h"
#include "support/archive.h"

namespace ferrite {

FERRITE_ARCHIVE_FIELDS(Interface::Output, is_argument, index, shaped_like, view_has_history)
FERRITE_ARCHIVE_FIELDS(Interface::Gradient, argument, sources)
FERRITE_ARCHIVE_FIELDS(Interface, argument_count, result_count, outputs, written, versioned, differentiable, gradients,
                       flags)
FERRITE_ARCHIVE_FIELDS(StoredFunction, notes, interface, forward, backward)

void store_in_background(const Function& function, const Cache& cache, std::string key, std::string notes) {
  run_in_background([cache, key = std::move(key), stored = StoredFunction{std::move(notes), function.interface},
                     forward = function.forward, backward = function.backward]() mutable {
    stored.forward = to_bytes(forward->get_quietly().program());
    if (backward) stored.backward = to_bytes(backward->get_quietly().program());
    cache.keep(key, archived(stored));
  });
}

std::optional<StoredFunction> find_stored(const Cache& cache, const std::string& key) {
  const std::optional<std::string> bytes = cache.find(key);
  return bytes ? std::optional(unarchived<StoredFunction>(*bytes)) : std::nullopt;
}

}  // namespace ferrite
