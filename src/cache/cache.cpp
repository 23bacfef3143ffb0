#include "cache/cache.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "cache/build_id.h"
#include "support/format.h"
#include "support/hash.h"

namespace ferrite {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestLength = 32;
constexpr int64_t kBlock = 4096;
/// Has one byte for each block in use, so that a writer learns the total from one append.
constexpr const char* kLedger = "ledger";

class File {
 public:
  explicit File(int descriptor) : descriptor_(descriptor) {}
  File(const fs::path& path, int flags)
      : descriptor_(open(path.c_str(), flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, S_IRUSR | S_IWUSR)) {}
  File(const File&) = delete;
  File(File&&) = delete;
  File& operator=(const File&) = delete;
  File& operator=(File&&) = delete;
  ~File() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  [[nodiscard]] int get() const { return descriptor_; }
  [[nodiscard]] bool put(std::string_view bytes) const {
    return write(descriptor_, bytes.data(), bytes.size()) == std::ssize(bytes);
  }

 private:
  int descriptor_;
};

bool only_we_can_write(const struct stat& facts) {
  return facts.st_uid == geteuid() && (facts.st_mode & (S_IWGRP | S_IWOTH)) == 0;
}

bool is_digest(std::string_view text) {
  return text.size() == kDigestLength && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string name_for(std::string_view key) { return digest(build_id() + std::string(key)); }

std::string checksum(const std::string& name, std::string_view bytes) { return digest(name + digest(bytes)); }

bool is_whole(const std::string& name, std::string_view contents) {
  return is_digest(name) && contents.size() >= kDigestLength &&
         contents.starts_with(checksum(name, contents.substr(kDigestLength)));
}

int64_t blocks_of(int64_t bytes) { return std::max<int64_t>(1, (bytes + kBlock - 1) / kBlock); }

}  // namespace

Cache::Cache(const fs::path& root, int64_t limit)
    : folder_(root / format("user-{}", static_cast<int64_t>(geteuid()))), limit_(limit) {}

std::optional<std::string> Cache::find(std::string_view key) const {
  const std::string name = name_for(key);
  const std::optional<std::string> kept = read_file(name);
  if (!kept) return std::nullopt;
  utimensat(AT_FDCWD, (folder_ / name).c_str(), nullptr, 0);
  return kept->substr(kDigestLength);
}

void Cache::keep(std::string_view key, const std::string& bytes) const {
  const std::string name = name_for(key);
  std::ignore = write_file(name, checksum(name, bytes) + bytes);
}

std::string Cache::find_or_make(std::string_view key, const std::function<std::string()>& make) const {
  if (std::optional<std::string> kept = find(key)) return std::move(*kept);
  std::string made = make();
  keep(key, made);
  return made;
}

bool Cache::has_private_folder() const {
  struct stat facts{};
  return lstat(folder_.c_str(), &facts) == 0 && S_ISDIR(facts.st_mode) && only_we_can_write(facts);
}

std::optional<std::string> Cache::read_file(const std::string& name) const {
  if (!has_private_folder()) return std::nullopt;
  const File file(folder_ / name, O_RDONLY);
  struct stat facts{};
  if (fstat(file.get(), &facts) != 0 || !only_we_can_write(facts) || facts.st_size > limit_) return std::nullopt;
  std::string contents(facts.st_size, '\0');
  if (read(file.get(), contents.data(), contents.size()) != facts.st_size) return std::nullopt;
  return is_whole(name, contents) ? std::optional(std::move(contents)) : std::nullopt;
}

bool Cache::write_file(const std::string& name, std::string_view contents) const {
  if (folder_.empty() || !is_whole(name, contents)) return false;
  std::error_code ignored;
  fs::create_directories(folder_.parent_path().parent_path(), ignored);
  for (const fs::path& folder : {folder_.parent_path(), folder_}) mkdir(folder.c_str(), S_IRWXU);
  if (!has_private_folder()) return false;
  account_for(std::ssize(contents));
  std::string draft = (folder_ / name).string() + ".XXXXXX";
  const File file(mkostemp(draft.data(), O_CLOEXEC));
  if (file.get() < 0) return false;
  if (file.put(contents) && rename(draft.c_str(), (folder_ / name).c_str()) == 0) return true;
  fs::remove(draft, ignored);
  return false;
}

void Cache::account_for(int64_t bytes) const {
  const File ledger(folder_ / kLedger, O_WRONLY | O_APPEND | O_CREAT);
  const auto note = [&] { return ledger.put(std::string(blocks_of(bytes), '.')); };
  if (note() && lseek(ledger.get(), 0, SEEK_END) * kBlock <= limit_) return;
  // Well below the limit, so that the folder is seldom listed.
  shrink_to((limit_ / 4 * 3) - bytes);
  note();
}

std::vector<Cache::Entry> Cache::entries() const {
  std::vector<Entry> all;
  if (!has_private_folder()) return all;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_, error)) {
    const std::string name = file.path().filename();
    const auto bytes = static_cast<int64_t>(file.file_size(error));
    if (!error && is_digest(name.substr(0, name.find('.'))))
      all.push_back({name, blocks_of(bytes) * kBlock, file.last_write_time(error)});
  }
  return all;
}

void Cache::shrink_to(int64_t bytes) const {
  if (!has_private_folder()) return;
  std::vector<Entry> all = entries();
  std::ranges::sort(all, std::greater(), &Entry::last_use);
  std::error_code ignored;
  int64_t seen = 0;
  int64_t kept = 0;
  for (const Entry& entry : all) {
    seen += entry.bytes;
    if (seen <= bytes || !fs::remove(folder_ / entry.name, ignored)) kept += entry.bytes;
  }
  fs::resize_file(folder_ / kLedger, kept / kBlock, ignored);
}

}  // namespace ferrite
