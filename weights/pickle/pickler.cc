#include "weights/pickle/pickler.h"

#include <bit>
#include <utility>

#include "weights/pickle/opcode.h"

namespace rung::weights {
namespace {

class Pickler {
 public:
  explicit Pickler(const Substitutes& substitutes) : substitutes_(&substitutes) {}

  std::string run(const Value& root) && {
    emit<std::uint8_t>(Opcode::kProto, 2);
    write(root, 0);
    emit(Opcode::kStop);
    return std::move(out_);
  }

 private:
  void emit(Opcode opcode) { out_ += static_cast<char>(opcode); }

  template <typename Number>
  void emit(Opcode opcode, std::type_identity_t<Number> operand) {
    emit(opcode);
    append<Number>(out_, operand);
  }

  void write(const Value& given, int depth) {
    check_nesting(depth);
    const auto substitute = substitutes_->find(&given);
    const Value& value = substitute == substitutes_->end() ? given : *substitute->second;
    if (const auto known = memo_.find(&value); known != memo_.end()) {
      return emit<std::uint32_t>(Opcode::kLongBinGet, known->second);
    }
    if (write_number(value)) return;
    write_shell(value, depth);
    // Remembered before it is filled, so that its contents can refer to it.
    const auto slot = memo_.try_emplace(&value, memo_.size()).first;
    emit<std::uint32_t>(Opcode::kLongBinPut, slot->second);
    write_contents(value, depth);
  }

  bool write_number(const Value& value) {
    if (value.is(Value::Kind::kNone)) {
      emit(Opcode::kNone);
    } else if (value.is(Value::Kind::kBool)) {
      emit(value.integer != 0 ? Opcode::kNewTrue : Opcode::kNewFalse);
    } else if (value.is(Value::Kind::kFloat)) {
      emit<std::uint64_t>(Opcode::kBinFloat,
                          __builtin_bswap64(std::bit_cast<std::uint64_t>(value.real)));
    } else if (!value.is(Value::Kind::kInteger)) {
      return false;
    } else if (std::in_range<std::int32_t>(value.integer)) {
      emit<std::int32_t>(Opcode::kBinInt, static_cast<std::int32_t>(value.integer));
    } else {
      emit<std::uint8_t>(Opcode::kLong1, sizeof value.integer);
      append<std::int64_t>(out_, value.integer);
    }
    return true;
  }

  void write_shell(const Value& value, int depth) {
    using enum Value::Kind;
    switch (value.kind) {
      case kBigInteger:
        if (std::in_range<std::uint8_t>(value.text.size())) {
          emit<std::uint8_t>(Opcode::kLong1, value.text.size());
        } else {
          emit<std::uint32_t>(Opcode::kLong4, value.text.size());
        }
        out_ += value.text;
        return;
      case kText:
        return write_text(value.text);
      case kBytes:
        return write_bytes(value.text);
      case kTuple:
        emit(Opcode::kMark);
        for (const Value* item : value.items) write(*item, depth + 1);
        return emit(Opcode::kTuple);
      case kList:
        return emit(Opcode::kEmptyList);
      case kDict:
        return emit(Opcode::kEmptyDict);
      case kGlobal:
        return write_global(value.text.substr(0, value.integer),
                            value.text.substr(value.integer + 1));
      case kCall:
      case kInstance:
        write(*value.callee, depth + 1);
        write(*value.arguments, depth + 1);
        return emit(value.is(kCall) ? Opcode::kReduce : Opcode::kNewObj);
      case kPersistentId:
        write(*value.arguments, depth + 1);
        return emit(Opcode::kBinPersId);
      default:
        throw Error("a {} cannot be pickled as it is.", value.type_name());
    }
  }

  void write_contents(const Value& value, int depth) {
    if (!value.items.empty() && !value.is(Value::Kind::kTuple)) {
      emit(Opcode::kMark);
      for (const Value* item : value.items) write(*item, depth + 1);
      emit(Opcode::kAppends);
    }
    if (!value.entries.empty()) {
      emit(Opcode::kMark);
      for (const auto& [key, entry] : value.entries) {
        write(*key, depth + 1);
        write(*entry, depth + 1);
      }
      emit(Opcode::kSetItems);
    }
    if (value.state != nullptr) {
      write(*value.state, depth + 1);
      emit(Opcode::kBuild);
    }
  }

  void write_text(std::string_view text) {
    if (!std::in_range<std::uint32_t>(text.size())) {
      throw InputError("it holds a string of over 4 GiB, which a protocol 2 pickle cannot.");
    }
    emit<std::uint32_t>(Opcode::kBinUnicode, text.size());
    out_ += text;
  }

  // Protocol 2 spells bytes as Latin-1 text to encode. Python spells empty ones in another way,
  // which torch.load refuses.
  void write_bytes(std::string_view bytes) {
    std::string text;
    for (const unsigned char byte : bytes) {
      if (byte >= 0x80) text += static_cast<char>(0xC0 | byte >> 6);
      text += static_cast<char>(byte >= 0x80 ? byte & 0xBF : byte);
    }
    write_global("_codecs", "encode");
    write_text(text);
    write_text("latin1");
    emit(Opcode::kTuple2);
    emit(Opcode::kReduce);
  }

  void write_global(std::string_view module, std::string_view name) {
    // A line break would end the name, and make instructions of the rest.
    if (module.find('\n') != module.npos || name.find('\n') != name.npos) {
      throw InputError("it names a class with a line break in it; the file is damaged.");
    }
    emit(Opcode::kGlobal);
    out_.append(module).append("\n").append(name).append("\n");
  }

  const Substitutes* substitutes_;
  std::unordered_map<const Value*, std::uint32_t> memo_;
  std::string out_;
};

}  // namespace

std::string pickle(const Value& root, const Substitutes& substitutes) {
  return Pickler(substitutes).run(root);
}

}  // namespace rung::weights
