// Reads the PTX that NVRTC makes into functions whose instructions are ready to run.

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

using std::string;
typedef uint64_t Bits;

// It ends a load or a launch, with one of the driver's codes.
struct Failure {
  int code;
  string why;
};

struct Type {
  char kind = 0;  // b, u, s, f or p as in PTX, and h for a bfloat16.
  int bits = 0, lanes = 1;
};

struct Operand {
  enum { CONSTANT, REGISTER, FRAME } base = CONSTANT;  // FRAME is an address in the call's memory.
  int index = 0;
  Bits number = 0;  // The constant, or what is added to the base.
  bool negated = false;
};

#define OPERATIONS(X)                                                                             \
  X(mov) X(ld) X(st) X(cvta) X(cvt) X(add) X(sub) X(mul) X(mad) X(fma) X(div) X(rem) X(neg) X(abs) \
  X(min) X(max) X(addc) X(subc) X(madc) X(and) X(or) X(xor) X(not) X(shl) X(shr) X(shf) X(popc)    \
  X(clz) X(bfind) X(brev) X(bfe) X(bfi) X(prmt) X(setp) X(selp) X(sqrt) X(rsqrt) X(rcp) X(ex2)     \
  X(lg2) X(sin) X(cos) X(tanh) X(copysign) X(testp) X(atom) X(red) X(bar) X(barrier) X(membar)     \
  X(fence) X(shfl) X(vote) X(bra) X(call) X(ret) X(exit) X(trap)
#define MODIFIERS(X)                                                                              \
  X(rz) X(rm) X(rp) X(rni) X(rzi) X(rmi) X(rpi) X(ftz) X(sat) X(hi) X(wide) X(cc) X(to) X(shared)  \
  X(eq) X(ne) X(lt) X(le) X(gt) X(ge) X(lo) X(ls) X(hs) X(equ) X(neu) X(ltu) X(leu) X(gtu) X(geu)  \
  X(num) X(nan) X(and) X(or) X(xor) X(add) X(min) X(max) X(cas) X(exch) X(inc) X(dec) X(l) X(clamp) \
  X(shiftamt) X(finite) X(infinite) X(notanumber) X(warp) X(up) X(down) X(bfly) X(all) X(any)      \
  X(popc) X(red) X(global)
#define AS_OPERATION(name) op_##name,
#define AS_MODIFIER(name) with_##name,
#define AS_TEXT(name) #name,
enum Operation { OPERATIONS(AS_OPERATION) op_unknown };
enum Modifier { MODIFIERS(AS_MODIFIER) with_unknown };

struct Function;

struct Instruction {
  Operation op;
  Bits modifiers = 0;
  Type type, from;
  Operand guard{Operand::CONSTANT, 0, 1};
  std::vector<Operand> operands;  // The members of a braced list are among them, one by one.
  int results = 1;                // How many of them the first operand stood for.
  string text, target;
  int label = 0;
  Function *callee = nullptr;

  bool has(Modifier modifier) const { return modifiers >> modifier & 1; }
};

struct Place {
  Bits start, size;
};

struct Function {
  std::vector<Instruction> code;
  std::vector<Place> parameters;  // In the frame. A result comes first.
  int registers = 0, most_threads = 0;
  Bits frame_bytes = 0, shared_bytes = 0;
};

// A thread's own come first among every function's registers.
const char *const SPECIAL[] = {"%tid.x",   "%tid.y",   "%tid.z",    "%ntid.x",   "%ntid.y",
                               "%ntid.z",  "%ctaid.x", "%ctaid.y",  "%ctaid.z",  "%nctaid.x",
                               "%nctaid.y", "%nctaid.z", "%laneid"};
const int SPECIALS = 13;
const Bits DYNAMIC_START = 49152;  // After all that a kernel may declare.

Bits allocate(Bits size);

struct Module {
  std::map<string, Function> functions;
  std::map<string, Place> variables;
};

class Reader {
 public:
  Reader(const char *text, Module &module) : module(module) {
    while (*text) {
      const char *start = text;
      if (!strncmp(text, "//", 2)) text += strcspn(text, "\n");
      else if (!strncmp(text, "/*", 2)) text = strstr(text, "*/") + 2;
      else if (isspace(*text)) text++;
      else {
        while (isalnum(*text) || (*text && strchr("_$%.", *text)) || !strncmp(text, "::", 2))
          text += *text == ':' ? 2 : 1;
        text += text == start;
        words.emplace_back(start, text);
      }
    }
    while (at < words.size()) {
      string word = words[at++];
      if (word == ".entry" || word == ".func") read_function();
      else if (word == ".global" || word == ".const" || word == ".shared") declare(word);
    }
  }

 private:
  Module &module;
  std::vector<string> words;
  size_t at = 0;
  Function *function = nullptr;
  std::map<string, Operand> names, own_names;
  std::map<string, Bits> shared_sizes;

  bool take(const char *word) { return words[at] == word && ++at; }

  static bool read_type(const string &word, Type &type) {
    size_t digits = word.find_first_of("0123456789");
    string kind = word.substr(0, digits);
    if (word == "pred") return type = {'p', 1}, true;
    if (digits == string::npos || (kind != "bf" && (digits != 1 || !strchr("busf", word[0]))))
      return false;
    type = {kind == "bf" ? 'h' : word[0], atoi(&word[digits]), word.find("x2") != string::npos ? 2 : 1};
    return true;
  }

  Bits read_number() {
    bool negative = take("-");
    const string &word = words[at++];
    bool is_float = word.size() > 2 && strchr("fFdD", word[1]);
    Bits number = strtoull(word.c_str() + 2 * is_float, nullptr, is_float ? 16 : 0);
    return negative ? -number : number;
  }

  // What follows the name of a space.
  Place declare(const string &space) {
    Type type;
    for (; words[at][0] == '.'; at++) {
      if (words[at] == ".align") at++;
      else read_type(words[at].substr(1), type);
    }
    string name = words[at++];
    Bits size = type.bits / 8 * type.lanes, start = 0;
    if (take("[")) size *= take("]") ? 0 : (start = read_number(), at++, start);
    if (space == ".shared") {
      shared_sizes[name] = size;
    } else if (space == ".param" || space == ".local") {
      start = function->frame_bytes;
      function->frame_bytes += (size + 15) & -16;
      own_names[name] = {Operand::FRAME, 0, start};
    } else {
      char *memory = (char *)memset((void *)(start = allocate(size)), 0, size);
      for (bool more = take("="); more; more = take(",")) {
        take("{");
        Bits number = read_number();
        memory = (char *)mempcpy(memory, &number, type.bits / 8);
      }
      take("}");
      names[name] = {Operand::CONSTANT, 0, start};
      module.variables[name] = {start, size};
    }
    return {start, size};
  }

  void read_parameters() {
    if (!take("(")) return;
    while (!take(")"))
      if (words[at++] == ".param") function->parameters.push_back(declare(".param"));
  }

  void read_function() {
    Function made;
    function = &made;
    own_names.clear();
    for (const char *name : SPECIAL) own_names[name] = {Operand::REGISTER, made.registers++};
    own_names["WARP_SZ"] = {Operand::CONSTANT, 0, 32};
    read_parameters();
    string name = words[at++];
    read_parameters();
    for (; !take("{"); at++) {
      if (words[at] == ";") return;
      if (words[at] == ".maxntid") made.most_threads = atoi(words[at + 1].c_str());
    }
    std::map<string, int> labels;
    for (int depth = 1; depth;) {
      const string &word = words[at];
      if (word == "{" || word == "}") depth += words[at++] == "{" ? 1 : -1;
      else if (word == ".local" || word == ".param" || word == ".shared") declare(words[at++]);
      else if (word[0] == '.') while (words[at++] != ";") {}
      else if (words[at + 1] == ":") labels[word] = made.code.size(), at += 2;
      else if (!take(";")) made.code.push_back(read_instruction());
    }
    for (Instruction &each : made.code) {
      if (each.op == op_bra) each.label = labels.at(each.target);
      if (each.op == op_call) each.callee = &module.functions[each.target];
    }
    module.functions[name] = made;
  }

  Operand read_operand() {
    if (take("!")) {
      Operand operand = read_operand();
      return operand.negated = true, operand;
    }
    if (words[at] == "-" || isdigit(words[at][0])) return {Operand::CONSTANT, 0, read_number()};
    string name = words[at++];
    if (!own_names.count(name)) {
      if (names.count(name)) own_names[name] = names[name];
      else if (!shared_sizes.count(name)) own_names[name] = {Operand::REGISTER, function->registers++};
      else if (!shared_sizes[name]) own_names[name] = {Operand::CONSTANT, 0, DYNAMIC_START};
      else {
        Bits start = (function->shared_bytes + 15) & -16;
        own_names[name] = {Operand::CONSTANT, 0, start};
        function->shared_bytes = start + shared_sizes[name];
      }
    }
    Operand operand = own_names[name];
    if (take("+")) operand.number += read_number();
    return operand;
  }

  Instruction read_instruction() {
    static const char *const operations[] = {OPERATIONS(AS_TEXT)}, *const modifiers[] = {MODIFIERS(AS_TEXT)};
    Instruction made;
    if (take("@")) made.guard = read_operand();
    string text = made.text = words[at++];
    int op = 0;
    for (char *part = strtok(&text[0], "."); op < op_unknown && strcmp(part, operations[op]);) op++;
    made.op = Operation(op);
    while (char *part = strtok(nullptr, ".")) {
      if (read_type(part, made.type.kind ? made.from : made.type)) continue;
      for (int n = 0; n < with_unknown; n++) made.modifiers |= Bits(!strcmp(part, modifiers[n])) << n;
    }
    int depth = 0;
    for (bool first = true; !take(";");) {
      const string &word = words[at];
      if (word.size() == 1 && strchr("{([])},|", word[0])) {
        depth += !!strchr("{([", word[0]) - !!strchr("])}", word[0]);
        if (word == "," && !depth && first) made.results = made.operands.size(), first = false;
        at++;
      } else if (!depth && (made.op == op_bra || made.op == op_call)) {
        made.target = words[at++];
      } else {
        made.operands.push_back(read_operand());
      }
    }
    return made;
  }
};
