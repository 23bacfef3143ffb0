#pragma once
#include <filesystem>
#include <functional>
#include <stop_token>
#include <string>
#include <string_view>

namespace ferrite {

/// Runs the stages of one compile: times them, names them in errors, stops between them, and writes their dumps.
class Stages {
 public:
  /// Nothing is written if `dump_directory` is empty.
  Stages(std::filesystem::path dump_directory, std::stop_token stop);

  void run(std::string_view name, const std::function<void()>& stage) const;
  void stop_if_asked() const;

  [[nodiscard]] bool is_dumping() const { return !dump_directory_.empty(); }
  void dump(const std::string& file_name, const std::string& text) const;
  /// Numbers the file, so that a listing shows the stages in order.
  void dump_stage(std::string_view name, const std::function<std::string()>& text);

 private:
  std::filesystem::path dump_directory_;
  std::stop_token stop_;
  int dumped_ = 0;
};

}  // namespace ferrite
