// Runs one launch on the host, with each thread of a block as a fiber.
//
// Arguments: backwards, grid, block x, block y, then each buffer's size in bytes.
// The buffers arrive on standard input and leave on standard output; a fault is a line on standard error.
#define _XOPEN_SOURCE 700
#define _DARWIN_C_SOURCE
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

struct Dim3 { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
void run_kernel(void** buffers);

#ifdef __ELF__
extern char __start_shared_memory[] __attribute__((weak)), __stop_shared_memory[] __attribute__((weak));
#else
static char *__start_shared_memory, *__stop_shared_memory;
#endif

namespace {

constexpr int WARP = 32, STACK_BYTES = 256 << 10, POISON = 0xff;
constexpr size_t GUARD_BYTES = 1 << 26;

enum State { READY, AT_SHUFFLE, AT_BARRIER, DONE };
struct Thread { jmp_buf context; State state; int line; unsigned long long offered; };

Thread threads[1024];
jmp_buf scheduler;
void** buffers;
int current, thread_count;
bool backwards;

[[noreturn]] void fail(const char* fault, int line) {
  fprintf(stderr, line ? "%s (line %d)" : "%s", fault, line);
  exit(1);
}

void wait(State state, int line) {
  threads[current].state = state;
  threads[current].line = line;
  if (!_setjmp(threads[current].context)) _longjmp(scheduler, 1);
}

void fiber() {
  for (;;) {
    wait(DONE, 0);
    run_kernel(buffers);
  }
}

void start(int thread) {
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = malloc(STACK_BYTES);
  context.uc_stack.ss_size = STACK_BYTES;
  makecontext(&context, fiber, 0);
  current = thread;
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(int thread) {
  current = thread;
  threadIdx = {thread % blockDim.x, thread / blockDim.x, 0};
  if (!_setjmp(scheduler)) _longjmp(threads[thread].context, 1);
}

// The state that threads [first, end) have stopped in, which must be the same for all.
State common_state(int first, int end) {
  for (int other = first; other < end; ++other) {
    const Thread &a = threads[first], &b = threads[other];
    if (a.state != b.state || a.line != b.line)
      fail(a.state == AT_SHUFFLE || b.state == AT_SHUFFLE ? "not every thread of a warp reaches a shuffle"
                                                          : "not every thread of a block reaches a barrier",
           a.line ? a.line : b.line);
  }
  return threads[first].state;
}

int nth(int step, int count) { return backwards ? count - 1 - step : step; }

// A warp runs as far ahead of the others as it can, which is what exposes a missing barrier.
void run_block() {
  if (__start_shared_memory) memset(__start_shared_memory, POISON, __stop_shared_memory - __start_shared_memory);
  const int warps = (thread_count + WARP - 1) / WARP;
  do {
    for (int step = 0; step < warps; ++step) {
      const int first = nth(step, warps) * WARP, lanes = thread_count - first < WARP ? thread_count - first : WARP;
      do {
        for (int lane = 0; lane < lanes; ++lane) resume(first + nth(lane, lanes));
      } while (common_state(first, first + lanes) == AT_SHUFFLE);
    }
  } while (common_state(0, thread_count) == AT_BARRIER);
}

// Between inaccessible pages, and flush with the upper or the lower one.
struct Guarded {
  unsigned char *pages, *data;
  size_t bytes, capacity;

  explicit Guarded(size_t bytes) : bytes(bytes) {
    const size_t page = sysconf(_SC_PAGESIZE);
    capacity = (bytes + page - 1) / page * page;
    void* mapped = mmap(nullptr, capacity + 2 * GUARD_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
    pages = (unsigned char*)mapped + GUARD_BYTES;
    if (mapped == MAP_FAILED || mprotect(pages, capacity, PROT_READ | PROT_WRITE)) fail("out of memory", 0);
    memset(pages, POISON, capacity);
    data = backwards ? pages : pages + (capacity - bytes) / 16 * 16;
  }

  bool margins_intact() const {
    for (unsigned char* byte = pages; byte < pages + capacity; ++byte) {
      if (byte == data && (byte += bytes) == pages + capacity) break;
      if (*byte != POISON) return false;
    }
    return true;
  }
};

}  // namespace

void block_barrier(int line) { wait(AT_BARRIER, line); }

unsigned long long exchange(unsigned mask, unsigned long long bits, int distance, int line) {
  if (mask != 0xffffffffu || distance < 0 || distance >= WARP || (current ^ distance) >= thread_count)
    fail("a shuffle names a lane that takes no part", line);
  threads[current].offered = bits;
  wait(AT_SHUFFLE, line);
  bits = threads[current ^ distance].offered;
  wait(AT_SHUFFLE, line);
  return bits;
}

int main(int argc, char** argv) {
  backwards = atoi(argv[1]);
  gridDim = {(unsigned)atol(argv[2]), 1, 1};
  blockDim = {(unsigned)atoi(argv[3]), (unsigned)atoi(argv[4]), 1};
  thread_count = blockDim.x * blockDim.y;
  if (thread_count > 1024) fail("a block has more than 1024 threads", 0);

  const int count = argc - 5;
  Guarded** memory = new Guarded*[count];
  buffers = new void*[count];
  for (int i = 0; i < count; ++i) {
    memory[i] = new Guarded(atol(argv[5 + i]));
    buffers[i] = memory[i]->data;
    if (fread(buffers[i], 1, memory[i]->bytes, stdin) != memory[i]->bytes) fail("a buffer did not arrive", 0);
  }
  for (int thread = 0; thread < thread_count; ++thread) start(thread);
  for (unsigned step = 0; step < gridDim.x; ++step) {
    blockIdx.x = nth(step, gridDim.x);
    run_block();
  }
  for (int i = 0; i < count; ++i) {
    if (!memory[i]->margins_intact()) fail("it writes outside a buffer", 0);
    fwrite(buffers[i], 1, memory[i]->bytes, stdout);
  }
}
