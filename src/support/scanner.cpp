#include "support/scanner.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <memory>

#include "support/error.h"

namespace ferrite {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_'; }

}  // namespace

char Scanner::peek() {
  while (position_ < text_.size()) {
    const char c = text_[position_];
    if (c == '#') {
      position_ = std::min(text_.find('\n', position_), text_.size());
    } else if (std::isspace(static_cast<unsigned char>(c)) != 0) {
      ++position_;
    } else {
      return c;
    }
  }
  return 0;
}

bool Scanner::accept(std::string_view token) {
  peek();
  const bool found =
      is_word_character(token.front()) ? peek_word() == token : text_.substr(position_).starts_with(token);
  if (found) position_ += token.size();
  return found;
}

void Scanner::expect(std::string_view token) {
  if (!accept(token)) fail_expecting(quote(token));
}

void Scanner::expect_end() {
  if (peek() != 0) fail_expecting("the end of the text");
}

std::string_view Scanner::peek_word() {
  peek();
  size_t end = position_;
  while (end < text_.size() && is_word_character(text_[end])) ++end;
  return text_.substr(position_, end - position_);
}

std::string_view Scanner::word() {
  const std::string_view found = peek_word();
  if (found.empty()) fail_expecting("a name");
  position_ += found.size();
  return found;
}

std::string Scanner::quoted() {
  expect("\"");
  std::string result;
  while (position_ < text_.size()) {
    char c = text_[position_++];
    if (c == '"') return result;
    if (c == '\\' && position_ < text_.size()) {
      c = text_[position_++];
      if (c == 'n') c = '\n';
    }
    result += c;
  }
  fail_expecting("a closing quote");
}

template <class Number>
Number Scanner::number(std::string_view what) {
  peek();
  const std::string_view rest = text_.substr(position_);
  const char* const begin = std::to_address(rest.begin());
  Number value{};
  const auto [end, error] = std::from_chars(begin, std::to_address(rest.end()), value);
  if (error != std::errc()) fail_expecting(what);
  position_ += end - begin;
  return value;
}

int64_t Scanner::integer() { return number<int64_t>("an integer"); }

double Scanner::real() { return number<double>("a number"); }

bool Scanner::at_real() {
  Scanner ahead = *this;
  ahead.accept("-");
  if (ahead.accept("inf") || ahead.accept("nan")) return true;
  const size_t end = text_.find_first_not_of("0123456789", ahead.position_);
  return end != ahead.position_ && end < text_.size() && (text_[end] == '.' || text_[end] == 'e');
}

int Scanner::numbered(char prefix) {
  const std::string what = std::string(1, prefix) + " and a number";
  if (peek() != prefix) fail_expecting(what);
  ++position_;
  if (peek() == '-') fail_expecting(what);
  return number<int>(what);
}

void Scanner::fail_expecting(std::string_view what) {
  peek();
  const std::string_view rest = text_.substr(position_, 30);
  fail("line {}: expected {}, found {}", 1 + std::ranges::count(text_.substr(0, position_), '\n'), what,
       rest.empty() ? "the end of the text" : quote(rest.substr(0, rest.find_first_of("\r\n"))));
}

}  // namespace ferrite
