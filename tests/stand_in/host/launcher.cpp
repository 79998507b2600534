// Runs one launch in this process. Blocks and threads run in descending order, so that of several writes to one
// place the first stays, where NumPy keeps the last. In a kernel that has barriers, each thread is a fiber.
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

namespace stand_in {

struct Dim3 { unsigned x, y, z; } threadIdx, blockIdx, blockDim, gridDim;
alignas(16) char dynamic_shared[48 << 10];

namespace {

constexpr int WARP = 32, MAX_THREADS = 1024, STACK_BYTES = 64 << 10, POISON = 0xff;
constexpr int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE};

enum State { READY, AT_BLOCK_BARRIER, DONE };
struct Fiber { jmp_buf context; State state; unsigned long long offered; void* stack; };

Fiber fibers[MAX_THREADS];
int started, current;
jmp_buf scheduler;
sigjmp_buf on_fault;
void (*kernel)(void**);
void** parameters;

long volume(Dim3 extent) { return (long)extent.x * extent.y * extent.z; }

Dim3 position(long index, Dim3 extent) {
  return {unsigned(index % extent.x), unsigned(index / extent.x % extent.y), unsigned(index / extent.x / extent.y)};
}

void yield(State state) {
  fibers[current].state = state;
  if (!_setjmp(fibers[current].context)) _longjmp(scheduler, 1);
}

void fiber_main() {
  for (;;) {
    yield(DONE);
    kernel(parameters);
  }
}

void start_fiber(int thread) {
  if (!fibers[thread].stack) fibers[thread].stack = malloc(STACK_BYTES);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack.ss_sp = fibers[thread].stack;
  context.uc_stack.ss_size = STACK_BYTES;
  context.uc_link = nullptr;
  makecontext(&context, fiber_main, 0);
  current = thread;
  if (!_setjmp(scheduler)) setcontext(&context);
}

void resume(int thread) {
  current = thread;
  threadIdx = position(thread, blockDim);
  if (!_setjmp(scheduler)) _longjmp(fibers[thread].context, 1);
}

// Takes each ready thread to its next barrier, and says whether there was one.
bool step(int threads) {
  bool any = false;
  for (int thread = threads - 1; thread >= 0; --thread) {
    if (fibers[thread].state != READY) continue;
    resume(thread);
    any = true;
  }
  return any;
}

// Makes the threads in this state ready, and says whether there was one.
bool release(int threads, State state) {
  bool any = false;
  for (int thread = 0; thread < threads; ++thread) {
    if (fibers[thread].state != state) continue;
    fibers[thread].state = READY;
    any = true;
  }
  return any;
}

void run_block_as_fibers(int threads) {
  while (started < threads) start_fiber(started++);
  memset(dynamic_shared, POISON, sizeof dynamic_shared);
  release(threads, DONE);
  do {
    while (step(threads)) {}
  } while (release(threads, AT_BLOCK_BARRIER));
}

void run_block_as_loop(int threads) {
  for (int thread = threads - 1; thread >= 0; --thread) {
    threadIdx = position(thread, blockDim);
    kernel(parameters);
  }
}

void leave_kernel(int signal) { siglongjmp(on_fault, signal); }

}  // namespace

void block_barrier() { yield(AT_BLOCK_BARRIER); }

// Every other ready thread takes one step before this one goes on.
void warp_barrier() { yield(READY); }

int lane() { return current % WARP; }

unsigned long long exchange(unsigned long long bits, int source_lane) {
  fibers[current].offered = bits;
  warp_barrier();
  bits = fibers[current - lane() + source_lane % WARP].offered;
  warp_barrier();
  return bits;
}

// Returns what went wrong, or null.
extern "C" const char* stand_in_launch(void (*function)(void**), void** values, Dim3* grid, Dim3* block,
                                       int as_fibers) {
  kernel = function;
  parameters = values;
  gridDim = *grid;
  blockDim = *block;

  struct sigaction handler = {}, previous[NSIG];
  handler.sa_handler = leave_kernel;
  for (int signal : SIGNALS) sigaction(signal, &handler, &previous[signal]);
  const int fault = sigsetjmp(on_fault, 1);
  if (fault) {
    started = 0;  // the fibers have stopped midway
  } else {
    for (long index = volume(gridDim) - 1; index >= 0; --index) {
      blockIdx = position(index, gridDim);
      as_fibers ? run_block_as_fibers(volume(blockDim)) : run_block_as_loop(volume(blockDim));
    }
  }
  for (int signal : SIGNALS) sigaction(signal, &previous[signal], nullptr);

  if (fault == SIGFPE) return "it divides an integer by zero, for which the host has no answer";
  return fault ? "it reaches memory that was freed, or never allocated" : nullptr;
}

}  // namespace stand_in
