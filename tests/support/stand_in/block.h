// Runs one block of threads. Like a GPU, it faults on an access that is misaligned or astray, and
// its memory starts with junk.

const int ILLEGAL_ADDRESS = 700, MISALIGNED_ADDRESS = 716, LAUNCH_FAILED = 719;

bool is_allocated(Bits address, Bits size);

struct Frame {
  const Function *function;
  int next;
  Bits *registers;
  char *memory;
};

struct Thread {
  enum { RUNNING, AT_BARRIER, IN_WARP, DONE } state = RUNNING;
  std::vector<Frame> frames;
  std::vector<char> stack;
  bool carry = false;

  const Instruction &last() const { return frames.back().function->code[frames.back().next - 1]; }

  Bits get(const Operand &operand) const {
    const Frame &frame = frames.back();
    if (operand.base == Operand::REGISTER)
      return (frame.registers[operand.index] + operand.number) ^ operand.negated;
    return operand.number + (operand.base == Operand::FRAME ? Bits(frame.memory) : 0);
  }
  Bits get(const Instruction &i, size_t n) const { return n < i.operands.size() ? get(i.operands[n]) : 0; }
  void set(const Instruction &i, int n, Bits value) { frames.back().registers[i.operands[n].index] = value; }

  Frame frame_for(const Function &function, char *start) {
    Bits *registers = (Bits *)(start + function.frame_bytes);
    if ((char *)(registers + function.registers) > stack.data() + stack.size())
      throw Failure{ILLEGAL_ADDRESS, "the stack is full"};
    return {&function, 0, registers, start};
  }
};

inline Bits stack_bytes(const Function &function) {
  Bits deepest = 0;
  for (const Instruction &i : function.code)
    if (Bits more = i.callee ? stack_bytes(*i.callee) : 0; more > deepest) deepest = more;
  return function.frame_bytes + 8 * (function.registers + 2) + deepest;
}

class Block {
 public:
  Block(const Function &kernel, int count, Bits dynamic_bytes)
      : kernel(kernel), threads(count), shared(DYNAMIC_START + dynamic_bytes) {
    Bits bytes = stack_bytes(kernel);
    for (Thread &thread : threads) thread.stack.assign(bytes, 0x5A);
  }

  void run(const unsigned *size, const unsigned *index, const unsigned *grid, void **arguments) {
    memset(shared.data(), 0x5A, shared.size());
    for (unsigned n = 0; n < threads.size(); n++) {
      Thread &thread = threads[n];
      thread.state = Thread::RUNNING;
      thread.frames.assign(1, thread.frame_for(kernel, thread.stack.data()));
      Bits special[SPECIALS] = {n % size[0], n / size[0] % size[1], n / size[0] / size[1],
                                size[0], size[1], size[2], index[0], index[1], index[2],
                                grid[0], grid[1], grid[2], n % 32};
      memcpy(thread.frames[0].registers, special, sizeof special);
      void **argument = arguments;
      for (Place place : kernel.parameters) memcpy(thread.stack.data() + place.start, *argument++, place.size);
    }
    for (bool busy = true; busy;) {
      busy = false;
      for (Thread &thread : threads) {
        // A turn ends, so that a thread that waits for a lock lets its holder go on.
        for (int turn = 0; turn < 2000 && thread.state == Thread::RUNNING; turn++) step(thread);
        busy |= thread.state == Thread::RUNNING;
      }
      for (size_t first = 0; first < threads.size(); first += 32) busy |= exchange(first);
      busy = busy || pass_barrier();
    }
  }

 private:
  const Function &kernel;
  std::vector<Thread> threads;
  std::vector<char> shared;

  bool pass_barrier() {
    const Instruction *barrier = nullptr;
    Bits present = 0, agreeing = 0;
    for (Thread &thread : threads) {
      if (thread.state == Thread::DONE) continue;
      if (thread.state != Thread::AT_BARRIER) throw Failure{LAUNCH_FAILED, "a warp waits for ever"};
      barrier = &thread.last();
      present++;
      agreeing += thread.get(barrier->operands.back()) & 1;
    }
    for (Thread &thread : threads) {
      if (thread.state == Thread::DONE) continue;
      const Instruction &i = thread.last();
      if (i.has(with_red))
        thread.set(i, 0, i.has(with_popc) ? agreeing : i.has(with_and) ? agreeing == present : agreeing > 0);
      thread.state = Thread::RUNNING;
    }
    return barrier;
  }

  // Lets those lanes go on whose shuffle, vote or barrier has all that it names.
  bool exchange(size_t first) {
    int count = threads.size() - first < 32 ? threads.size() - first : 32;
    Thread *lanes = &threads[first];
    Bits waiting = 0, live = 0, moved = 0, given[32] = {};
    for (int n = 0; n < count; n++) {
      live |= Bits(lanes[n].state != Thread::DONE) << n;
      if (lanes[n].state != Thread::IN_WARP) continue;
      waiting |= 1ULL << n;
      given[n] = lanes[n].get(lanes[n].last(), lanes[n].last().results);
    }
    for (int n = 0; n < count; n++) {
      if (!(waiting >> n & 1)) continue;
      Thread &lane = lanes[n];
      const Instruction &i = lane.last();
      Bits named = lane.get(i.operands.back()) & live;
      if (named & ~waiting) continue;
      if (i.op == op_shfl) {
        int by = lane.get(i, i.results + 1) & 31, limits = lane.get(i, i.results + 2);
        int part = limits >> 8 & 31, end = (n & part) | (limits & 31 & ~part);
        int from = i.has(with_up) ? n - by : i.has(with_down) ? n + by : i.has(with_bfly) ? n ^ by : (n & part) | (by & ~part);
        bool inside = i.has(with_up) ? from >= end : from <= end;
        lane.set(i, 0, given[inside ? from : n]);
        if (i.results > 1) lane.set(i, 1, inside);
      } else if (i.op == op_vote) {
        Bits ballot = 0;
        for (int other = 0; other < 32; other++) ballot |= (given[other] & named >> other & 1) << other;
        lane.set(i, 0, i.has(with_all) ? ballot == named : i.has(with_any) ? ballot != 0 : ballot);
      }
      lane.state = Thread::RUNNING;
      moved++;
    }
    return moved;
  }

  char *reach(Thread &thread, const Instruction &i, Bits address, Bits size) {
    Bits base = Bits(shared.data());
    if (i.has(with_shared)) address = base + uint32_t(address);
    auto within = [&](Bits start, Bits bytes) { return address - start < bytes && address + size - start <= bytes; };
    if (address % size) throw Failure{MISALIGNED_ADDRESS, i.text};
    bool is_own = !i.has(with_global) && (within(Bits(thread.stack.data()), thread.stack.size()) ||
                                          within(base, kernel.shared_bytes) ||
                                          within(base + DYNAMIC_START, shared.size() - DYNAMIC_START));
    if (!is_own && !is_allocated(address, size)) throw Failure{ILLEGAL_ADDRESS, i.text};
    return (char *)address;
  }

  void update(Thread &thread, const Instruction &i) {
    int first = i.op == op_atom, size = i.type.bits / 8 * i.type.lanes;
    char *cell = reach(thread, i, thread.get(i, first), size);
    Bits old = 0, given = thread.get(i, first + 1), made;
    memcpy(&old, cell, size);
    if (i.has(with_cas)) made = old == cut(given, 8 * size) ? thread.get(i, first + 2) : old;
    else if (i.has(with_exch)) made = given;
    else if (i.has(with_inc)) made = old >= uint32_t(given) ? 0 : old + 1;
    else if (i.has(with_dec)) made = old == 0 || old > uint32_t(given) ? given : old - 1;
    else {
      Instruction plain;
      plain.type = i.type;
      plain.op = i.has(with_add) ? op_add : i.has(with_min) ? op_min : i.has(with_max) ? op_max
                 : i.has(with_and) ? op_and : i.has(with_or) ? op_or : op_xor;
      plain.modifiers = Bits(i.type.bits == 32 && i.has(with_global)) << with_ftz;
      made = is_float(i.type) ? of_floats(plain, old, given, 0) : of_integers(plain, old, given, 0, 0, thread.carry);
    }
    memcpy(cell, &made, size);
    if (first) thread.set(i, 0, old);
  }

  void move(Thread &thread, const Instruction &i) {
    int count = i.operands.size() - 1, bits = i.type.bits * i.type.lanes / count;
    Bits all = i.results > 1 ? thread.get(i, count) : 0;
    for (int n = 0; n < count; n++) {
      if (i.results > 1) thread.set(i, n, cut(all >> n * bits, bits));
      else all |= cut(thread.get(i, n + 1), bits) << n * bits;
    }
    if (i.results == 1) thread.set(i, 0, all);
  }

  void call(Thread &thread, const Instruction &i) {
    const Frame &caller = thread.frames.back();
    if (i.callee->code.empty()) unsupported(i);
    char *end = (char *)((Bits(caller.registers + caller.function->registers) + 15) & -16);
    Frame frame = thread.frame_for(*i.callee, end);
    memcpy(frame.registers, caller.registers, 8 * SPECIALS);
    int n = 0;
    for (Place place : i.callee->parameters) memcpy(end + place.start, (char *)thread.get(i, n++), place.size);
    thread.frames.push_back(frame);
  }

  // A callee's copy of an argument is as it was given, so all may be copied back with the result.
  void give_back(Thread &thread) {
    Frame callee = thread.frames.back();
    thread.frames.pop_back();
    if (thread.frames.empty()) return void(thread.state = Thread::DONE);
    if (!callee.function->parameters.empty())
      memcpy((char *)thread.get(thread.last(), 0), callee.memory, callee.function->parameters[0].size);
  }

  void step(Thread &thread) {
    Frame &frame = thread.frames.back();
    const Instruction &i = frame.function->code[frame.next++];
    if (!(thread.get(i.guard) & 1)) return;
    auto operand = [&](int n) { return thread.get(i, i.results + n); };
    int count = i.operands.size() - 1, size = i.type.bits / 8 * i.type.lanes;
    switch (i.op) {
      case op_mov: return move(thread, i);
      case op_ld: {
        char *cell = reach(thread, i, thread.get(i, count), size * count);
        for (int n = 0; n < count; n++) {
          Bits value = 0;
          memcpy(&value, cell + n * size, size);
          thread.set(i, n, i.type.kind == 's' ? Bits(whole(value, i.type)) : value);
        }
        return;
      }
      case op_st: {
        char *cell = reach(thread, i, thread.get(i, 0), size * count);
        for (int n = 0; n < count; n++) {
          Bits value = thread.get(i, n + 1);
          memcpy(cell + n * size, &value, size);
        }
        return;
      }
      case op_cvta: {
        Bits base = i.has(with_shared) ? Bits(shared.data()) : 0;
        return thread.set(i, 0, i.has(with_to) ? operand(0) - base : operand(0) + base);
      }
      case op_cvt:
        if (i.type.lanes == 1) return thread.set(i, 0, converted(i, operand(0)));
        return thread.set(i, 0, converted(i, operand(0)) << 16 | converted(i, operand(1)));
      case op_setp: {
        if (i.results > 1) unsupported(i);
        bool holds = compared(i, operand(0), operand(1)), other = operand(2) & 1;
        return thread.set(i, 0, i.has(with_and) ? holds & other : i.has(with_or) ? holds | other : holds ^ other);
      }
      case op_testp: {
        Real x = real(operand(0), i.type, false);
        if (!i.has(with_finite) && !i.has(with_infinite) && !i.has(with_notanumber)) unsupported(i);
        return thread.set(i, 0, i.has(with_finite) ? std::isfinite(x) : i.has(with_infinite) ? std::isinf(x) : x != x);
      }
      case op_selp: return thread.set(i, 0, operand(2) & 1 ? operand(0) : operand(1));
      case op_atom: case op_red: return update(thread, i);
      case op_bar: case op_barrier:
        return void(thread.state = i.has(with_warp) ? Thread::IN_WARP : Thread::AT_BARRIER);
      case op_shfl: case op_vote: return void(thread.state = Thread::IN_WARP);
      case op_membar: case op_fence: return;
      case op_bra: return void(frame.next = i.label);
      case op_call: return call(thread, i);
      case op_ret: return give_back(thread);
      case op_exit: return void(thread.state = Thread::DONE);
      case op_trap: throw Failure{LAUNCH_FAILED, "a trap"};
      case op_unknown: unsupported(i);
      default:
        if (is_float(i.type)) return thread.set(i, 0, of_floats(i, operand(0), operand(1), operand(2)));
        return thread.set(i, 0, of_integers(i, operand(0), operand(1), operand(2), operand(3), thread.carry));
    }
  }
};
