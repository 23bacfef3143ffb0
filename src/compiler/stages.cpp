#include "compiler/stages.h"

#include <chrono>
#include <fstream>

#include "compiler/statistics.h"
#include "support/error.h"

namespace ferrite {

Stages::Stages(std::filesystem::path dump_directory, std::stop_token stop)
    : dump_directory_(std::move(dump_directory)), stop_(std::move(stop)) {}

void Stages::run(std::string_view name, const std::function<void()>& stage) const {
  stop_if_asked();
  const auto start = std::chrono::steady_clock::now();
  try {
    stage();
  } catch (const std::exception& error) {
    fail("Ferrite failed in stage {}: {}", quote(name), error.what());
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  update_statistics([&](Statistics& all) { all.compile_seconds[std::string(name)] += taken.count(); });
}

void Stages::stop_if_asked() const { check(!stop_.stop_requested(), "the compile was interrupted"); }

void Stages::dump(const std::string& file_name, const std::string& text) const {
  const std::filesystem::path path = dump_directory_ / file_name;
  std::ofstream file(path);
  file << text << std::flush;
  check(file.good(), "cannot write the dump {}", path.string());
}

void Stages::dump_stage(std::string_view name, const std::function<std::string()>& text) {
  if (is_dumping()) dump(format("{:0>2}_{}.txt", dumped_++, name), text());
}

}  // namespace ferrite
