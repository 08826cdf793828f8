#include "weights/pickle/unpickler.h"

#include <algorithm>
#include <bit>

#include "base/text.h"
#include "weights/bounds.h"
#include "weights/pickle/opcode.h"

namespace rung::weights {
namespace {

class Unpickler {
 public:
  Unpickler(ByteReader& in, Graph& graph) : in_(&in), graph_(&graph), size_(in.rest().size()) {}

  Value* run() {
    while (true) {
      budget_.spend(1);
      const auto opcode = in_->read<Opcode>();
      if (opcode == Opcode::kStop) return pop();
      if (Value* literal = read_literal(opcode)) {
        stack_.push_back(literal);
      } else if (Value* built = build(opcode)) {
        stack_.push_back(built);
      } else {
        rearrange(opcode);
      }
    }
  }

 private:
  using Kind = Value::Kind;

  // The value that an instruction spells out, or null for other instructions.
  Value* read_literal(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kNone:
        return graph_->none();
      case kNewTrue:
        return graph_->boolean(true);
      case kNewFalse:
        return graph_->boolean(false);
      case kBinInt:
        return graph_->integer(in_->read<std::int32_t>());
      case kBinInt1:
        return graph_->integer(in_->read<std::uint8_t>());
      case kBinInt2:
        return graph_->integer(in_->read<std::uint16_t>());
      case kInt:
        return decimal(line());
      case kLong1:
        return binary_integer(counted_bytes<std::uint8_t>());
      case kLong4:
        return binary_integer(counted_bytes<std::uint32_t>());
      case kBinFloat:
        return graph_->add(
            {.kind = Kind::kFloat,
             .real = std::bit_cast<double>(__builtin_bswap64(in_->read<std::uint64_t>()))});
      case kShortBinUnicode:
        return string(Kind::kText, counted_bytes<std::uint8_t>());
      case kBinUnicode:
        return string(Kind::kText, counted_bytes<std::uint32_t>());
      case kBinUnicode8:
        return string(Kind::kText, counted_bytes<std::uint64_t>());
      case kShortBinString:
        return python2_string(counted_bytes<std::uint8_t>());
      case kBinString:
        return python2_string(counted_bytes<std::uint32_t>());
      case kShortBinBytes:
        return string(Kind::kBytes, counted_bytes<std::uint8_t>());
      case kBinBytes:
        return string(Kind::kBytes, counted_bytes<std::uint32_t>());
      case kBinBytes8:
        return string(Kind::kBytes, counted_bytes<std::uint64_t>());
      case kByteArray8:
        return builtin("bytearray", string(Kind::kBytes, counted_bytes<std::uint64_t>()));
      case kEmptyTuple:
        return graph_->tuple({});
      case kEmptyList:
        return list({});
      case kEmptyDict:
        return graph_->dict();
      case kEmptySet:
        return builtin("set", list({}));
      case kGlobal: {
        const std::string_view module = line();
        return graph_->global(module, line());
      }
      case kBinGet:
        return recall(in_->read<std::uint8_t>());
      case kLongBinGet:
        return recall(in_->read<std::uint32_t>());
      default:
        return nullptr;
    }
  }

  // The value that an instruction makes of those on the stack, or null for other instructions.
  Value* build(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kDup:
        return &top();
      case kTuple:
        return graph_->tuple(pop_to_mark());
      case kTuple1:
        return graph_->tuple(pop(1));
      case kTuple2:
        return graph_->tuple(pop(2));
      case kTuple3:
        return graph_->tuple(pop(3));
      case kFrozenSet:
        return builtin("frozenset", list(pop_to_mark()));
      case kBinPersId:
        return graph_->add({.kind = Kind::kPersistentId, .arguments = pop()});
      case kStackGlobal: {
        const auto names = pop(2);
        return graph_->global(names[0]->as_text(), names[1]->as_text());
      }
      case kReduce:
        return simplified(object(Kind::kCall, pop(2)));
      case kNewObj:
        return object(Kind::kInstance, pop(2));
      case kNewObjEx:  // Spelled as protocol 2 spells it, since that is what rung writes.
        return graph_->call(graph_->global("copyreg", "__newobj_ex__"), pop(3));
      case kObj: {  // An instance of one of Python 2's old-style classes.
        const auto parts = pop_to_mark();
        if (parts.empty()) damaged("an object has no class");
        return object(Kind::kInstance, {parts[0], graph_->tuple({parts.begin() + 1, parts.end()})});
      }
      default:
        return nullptr;
    }
  }

  // Instructions that push nothing.
  void rearrange(Opcode opcode) {
    using enum Opcode;
    switch (opcode) {
      case kProto:
        if (in_->read<std::uint8_t>() > 5) damaged("its protocol is newer than 5");
        break;
      case kFrame:
        in_->skip(sizeof(std::uint64_t));
        break;
      case kMark:
        marks_.push_back(stack_.size());
        break;
      case kPop:
        pop();
        break;
      case kPopMark:
        pop_to_mark();
        break;
      case kBinPut:
        remember(in_->read<std::uint8_t>());
        break;
      case kLongBinPut:
        remember(in_->read<std::uint32_t>());
        break;
      case kMemoize:
        remember(memo_.size());
        break;
      case kAppend:
        append_items(pop(1));
        break;
      case kAppends:
        append_items(pop_to_mark());
        break;
      case kSetItem:
        set_entries(pop(2));
        break;
      case kSetItems:
        set_entries(pop_to_mark());
        break;
      case kAddItems:
        add_members(pop_to_mark());
        break;
      case kBuild:
        set_state(pop());
        break;
      default:
        damaged(fmt::format("0x{:02x} is no instruction of protocols 2 to 5",
                            static_cast<int>(opcode)));
    }
  }

  void append_items(const std::vector<Value*>& items) {
    Value& target = top();
    if (!target.is(Kind::kList) && !target.is_object()) target.expected("a list");
    target.items.insert(target.items.end(), items.begin(), items.end());
  }

  void set_entries(const std::vector<Value*>& pairs) {
    Value& target = top();
    if (!target.is(Kind::kDict) && !target.is_object()) target.expected("a dict");
    if (pairs.size() % 2 != 0) damaged("a key has no value");
    for (std::size_t i = 0; i < pairs.size(); i += 2) {
      target.entries.emplace_back(pairs[i], pairs[i + 1]);
    }
  }

  void add_members(const std::vector<Value*>& members) {
    if (!top().is_builtin("set") || !top().argument(0).is(Kind::kList)) top().expected("a set");
    std::vector<Value*>& items = top().argument(0).items;
    items.insert(items.end(), members.begin(), members.end());
  }

  void set_state(Value* state) {
    if (!top().is_object()) top().expected("an object");
    top().state = state;
  }

  Value* object(Kind kind, const std::vector<Value*>& callee_and_arguments) {
    Value* arguments = callee_and_arguments[1];
    if (!arguments->is(Kind::kTuple)) arguments->expected("a tuple of arguments");
    return graph_->add({.kind = kind, .callee = callee_and_arguments[0], .arguments = arguments});
  }

  // Some calls are only an older protocol's, or TorchScript's, way to spell plain data.
  Value* simplified(Value* call) {
    const std::vector<Value*>& arguments = call->arguments->items;
    if (call->is_builtin("bytes") && arguments.empty()) return string(Kind::kBytes, "");
    if (arguments.empty()) return call;
    if (call->maker().starts_with("torch.jit._pickle.")) return arguments[0];
    if (call->maker() == "_codecs.encode" && call->argument(1).text == "latin1") {
      return string(Kind::kBytes, graph_->keep(latin1_bytes(arguments[0]->as_text())));
    }
    if (call->is_dict()) {  // Python 2 passes an OrderedDict its pairs.
      budget_.spend(arguments[0]->items.size());
      for (const Value* pair : arguments[0]->items) {
        call->entries.emplace_back(&pair->item(0), &pair->item(1));
      }
      call->arguments = graph_->tuple({});
    }
    return call;
  }

  static std::string latin1_bytes(std::string_view utf8) {
    std::string bytes;
    bytes.reserve(utf8.size());
    for (std::size_t i = 0; i < utf8.size(); ++i) {
      const auto lead = static_cast<unsigned char>(utf8[i]);
      const bool pair = lead >= 0x80 && i + 1 < utf8.size();
      bytes += static_cast<char>(pair ? lead << 6 | (utf8[++i] & 0x3F) : lead);
    }
    return bytes;
  }

  // Python 2's str held names and raw data alike.
  Value* python2_string(std::string_view bytes) {
    const bool is_text = bytes.size() <= kMaxNameBytes && printable(bytes) == bytes;
    return string(is_text ? Kind::kText : Kind::kBytes, bytes);
  }

  Value* decimal(std::string_view digits) {
    if (digits == "00" || digits == "01") return graph_->boolean(digits == "01");
    const auto number = parse_number<std::int64_t>(digits);
    if (!number) damaged("an int is malformed");
    return graph_->integer(*number);
  }

  Value* binary_integer(std::string_view bytes) {
    if (bytes.size() > sizeof(std::int64_t)) return string(Kind::kBigInteger, bytes);
    std::int64_t number = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    std::ranges::copy(bytes, reinterpret_cast<char*>(&number));
    return graph_->integer(number);
  }

  Value* string(Kind kind, std::string_view text) {
    return graph_->add({.kind = kind, .text = text});
  }

  Value* list(std::vector<Value*> items) {
    return graph_->add({.kind = Kind::kList, .items = std::move(items)});
  }

  Value* builtin(std::string_view name, Value* argument) {
    return graph_->call(graph_->global("builtins", name), {argument});
  }

  template <typename Count>
  std::string_view counted_bytes() {
    return in_->take(in_->read<Count>());
  }

  std::string_view line() {
    const std::string_view text = in_->take(in_->rest().find('\n'));
    in_->skip(1);
    return text;
  }

  void remember(std::size_t slot) {
    if (slot >= memo_.size()) {
      budget_.spend(slot - memo_.size());
      memo_.resize(slot + 1);
    }
    memo_[slot] = &top();
  }

  Value* recall(std::size_t slot) {
    if (slot >= memo_.size() || memo_[slot] == nullptr) damaged("it refers to a value never made");
    return memo_[slot];
  }

  std::size_t above_mark() const { return stack_.size() - (marks_.empty() ? 0 : marks_.back()); }

  Value& top() {
    if (above_mark() == 0) damaged("an instruction lacks its operand");
    return *stack_.back();
  }

  Value* pop() {
    Value* value = &top();
    stack_.pop_back();
    return value;
  }

  std::vector<Value*> pop(std::size_t count) {
    if (above_mark() < count) damaged("an instruction lacks its operands");
    std::vector<Value*> values(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return values;
  }

  std::vector<Value*> pop_to_mark() {
    if (marks_.empty()) damaged("a sequence has no start");
    std::vector<Value*> values = pop(above_mark());
    marks_.pop_back();
    return values;
  }

  [[noreturn]] void damaged(std::string_view fault) const {
    throw InputError("the pickle is damaged near its byte {}: {}.", size_ - in_->rest().size(),
                     fault);
  }

  ByteReader* in_;
  Graph* graph_;
  std::size_t size_;
  std::vector<Value*> stack_;
  std::vector<std::size_t> marks_;
  std::vector<Value*> memo_;
  StepBudget budget_;  // Bounds the stack, the memo and the containers.
};

}  // namespace

Value* unpickle(ByteReader& in, Graph& graph) { return Unpickler(in, graph).run(); }

}  // namespace rung::weights
