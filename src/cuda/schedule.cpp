#include "cuda/schedule.h"

#include <array>
#include <utility>

#include "kernel/text.h"
#include "support/error.h"
#include "support/named_enum.h"

namespace ferrite::cuda {
namespace {

constexpr auto kNumbers = std::to_array<std::pair<const char*, int Schedule::*>>({
    {"threads", &Schedule::threads},
    {"across", &Schedule::across},
    {"width", &Schedule::width},
    {"units", &Schedule::units},
    {"rows", &Schedule::rows},
    {"cluster", &Schedule::cluster},
    {"resident", &Schedule::resident},
    {"tile_axis", &Schedule::tile_axis},
    {"tile_height", &Schedule::tile_height},
});

constexpr auto kFlags = std::to_array<std::pair<const char*, bool Schedule::*>>({
    {"looped", &Schedule::looped},
    {"packed", &Schedule::packed},
    {"prefetched", &Schedule::prefetched},
    {"peeled", &Schedule::peeled},
    {"staged", &Schedule::staged},
    {"batched", &Schedule::batched},
    {"aligned", &Schedule::aligned},
    {"long_index", &Schedule::long_index},
    {"approximate", &Schedule::approximate},
});

Schedule parse_schedule(Scanner& in) {
  Schedule schedule{.kind = parse_enum(in, Schedule::Kind::columns, "a kind of schedule")};
  for (const auto& [name, member] : kNumbers) {
    if (in.accept(name)) schedule.*member = static_cast<int>(in.integer());
  }
  for (const auto& [name, member] : kFlags) schedule.*member = in.accept(name);
  in.expect("factors");
  in.expect("[");
  in.list_until("]", [&] { schedule.size_factors.push_back(static_cast<int>(in.integer())); });
  return schedule;
}

}  // namespace

std::string to_string(Schedule::Kind kind) {
  constexpr auto kNames = std::to_array<const char*>({"flat", "tiles", "rows", "columns"});
  return kNames.at(static_cast<size_t>(kind));
}

std::string to_string(const Schedule& schedule) {
  const Schedule defaults;
  std::string text = to_string(schedule.kind);
  for (const auto& [name, member] : kNumbers) {
    if (schedule.*member != defaults.*member) text += format(" {} {}", name, schedule.*member);
  }
  for (const auto& [name, member] : kFlags) {
    if (schedule.*member) text += format(" {}", name);
  }
  return text + format(" factors [{}]", join(schedule.size_factors));
}

std::string print_recipe(int architecture, const Schedule& schedule, std::string_view kernel_text) {
  return format("sm {} {}\n{}", architecture, schedule, kernel_text);
}

Recipe parse_recipe(std::string_view text) {
  const size_t line_end = text.find('\n');
  check(line_end != std::string_view::npos, "a CUDA recipe is a line of schedule and a kernel, not {}", quote(text));
  Scanner in(text.substr(0, line_end));
  in.expect("sm");
  const auto architecture = static_cast<int>(in.integer());
  Schedule schedule = parse_schedule(in);
  in.expect_end();
  return {.architecture = architecture, .schedule = std::move(schedule), .kernel = parse_kernel(text.substr(line_end))};
}

}  // namespace ferrite::cuda
