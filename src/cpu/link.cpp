#include "cpu/link.h"

#include <elf.h>

#include <cstring>
#include <map>
#include <vector>

#include "support/error.h"

namespace ferrite::cpu {
namespace {

template <class Record>
Record read(std::string_view bytes, size_t offset) {
  check(offset + sizeof(Record) <= bytes.size(), "the object file is cut short");
  Record record;
  std::memcpy(&record, &bytes[offset], sizeof record);
  return record;
}

template <class Record>
std::vector<Record> read_table(std::string_view bytes, size_t offset, size_t count) {
  std::vector<Record> records(count);
  for (size_t i = 0; i < count; ++i) records[i] = read<Record>(bytes, offset + (i * sizeof(Record)));
  return records;
}

/// The bits to set in the word at `place`, whose field the assembler left zero, so that it refers to `target`.
uint64_t relocated_field(uint32_t type, uint64_t place, uint64_t target) {
  const auto page_offset = [&](unsigned scale) { return ((target & 0xFFFU) >> scale) << 10U; };
  switch (type) {
    case R_X86_64_PC32:
      return target - place;
    case R_AARCH64_ADR_PREL_PG_HI21: {
      const uint64_t pages = (target >> 12U) - (place >> 12U);
      return ((pages & 3U) << 29U) | (((pages >> 2U) & 0x7FFFFU) << 5U);
    }
    case R_AARCH64_ADD_ABS_LO12_NC:
    case R_AARCH64_LDST8_ABS_LO12_NC:
      return page_offset(0);
    case R_AARCH64_LDST16_ABS_LO12_NC:
      return page_offset(1);
    case R_AARCH64_LDST32_ABS_LO12_NC:
      return page_offset(2);
    case R_AARCH64_LDST64_ABS_LO12_NC:
      return page_offset(3);
    case R_AARCH64_LDST128_ABS_LO12_NC:
      return page_offset(4);
    default:
      fail("the generated code needs a relocation of the unsupported type {}", type);
  }
}

}  // namespace

std::string link(std::string_view object) {
  const auto header = read<Elf64_Ehdr>(object, 0);
  const auto sections = read_table<Elf64_Shdr>(object, header.e_shoff, header.e_shnum);

  std::string image;
  std::map<size_t, size_t> start_of;
  for (const uint64_t executable : {SHF_EXECINSTR, 0}) {
    for (size_t at = 0; at < sections.size(); ++at) {
      const Elf64_Shdr& section = sections[at];
      if ((section.sh_flags & (SHF_ALLOC | SHF_EXECINSTR | SHF_WRITE)) != (SHF_ALLOC | executable)) continue;
      while (section.sh_addralign > 1 && image.size() % section.sh_addralign != 0) image += '\0';
      start_of[at] = image.size();
      image += object.substr(section.sh_offset, section.sh_size);
    }
  }

  for (const Elf64_Shdr& table : sections) {
    if (table.sh_type != SHT_RELA) continue;
    const Elf64_Shdr& symbols = sections.at(table.sh_link);
    for (const auto& relocation : read_table<Elf64_Rela>(object, table.sh_offset, table.sh_size / sizeof(Elf64_Rela))) {
      const auto symbol =
          read<Elf64_Sym>(object, symbols.sh_offset + (ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym)));
      if (!start_of.contains(symbol.st_shndx)) {
        const std::string_view name = object.substr(sections.at(symbols.sh_link).sh_offset + symbol.st_name);
        fail("the generated code refers to the external symbol {}", name.substr(0, name.find('\0')));
      }
      const size_t place = start_of.at(table.sh_info) + relocation.r_offset;
      const size_t target = start_of.at(symbol.st_shndx) + symbol.st_value + relocation.r_addend;
      const auto word = static_cast<uint32_t>(read<uint32_t>(image, place) |
                                              relocated_field(ELF64_R_TYPE(relocation.r_info), place, target));
      std::memcpy(&image[place], &word, sizeof word);
    }
  }
  return image;
}

}  // namespace ferrite::cpu
