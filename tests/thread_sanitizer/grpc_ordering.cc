// Shows ThreadSanitizer how gRPC, whose libraries are not instrumented, orders its threads, by
// standing in for the functions that do so. Suppressing the false reports instead would hide every
// real race that has one of gRPC's callbacks on either side.

#include <absl/synchronization/mutex.h>
#include <dlfcn.h>
#include <grpc/grpc.h>
#include <sanitizer/tsan_interface.h>

#include <cstring>
#include <memory>

namespace {

// The library's own version of one of the functions below. A pointer to a member function that is
// not virtual begins with the function's address.
template <typename Result, typename Pointer>
Result* replaced_by(Pointer ours) {
  void* address = nullptr;
  std::memcpy(static_cast<void*>(&address), static_cast<const void*>(&ours), sizeof address);
  Dl_info symbol{};
  ::dladdr(address, &symbol);
  return reinterpret_cast<Result*>(::dlsym(RTLD_NEXT, symbol.dli_sname));
}

struct OrderedCallback : grpc_completion_queue_functor {
  grpc_completion_queue_functor* original;
};

void run_ordered(grpc_completion_queue_functor* functor, int ok) {
  __tsan_acquire(functor);
  const std::unique_ptr<OrderedCallback> callback(static_cast<OrderedCallback*>(functor));
  callback->original->functor_run(callback->original, ok);
}

}  // namespace

// What precedes the start of an operation precedes its callback. Every tag is a callback, since
// rung uses only gRPC's callback interface.
grpc_call_error grpc_call_start_batch(grpc_call* call, const grpc_op* ops, size_t nops, void* tag,
                                      void* reserved) {
  static const auto start = replaced_by<decltype(grpc_call_start_batch)>(&grpc_call_start_batch);
  auto* original = static_cast<grpc_completion_queue_functor*>(tag);
  auto* callback = new OrderedCallback{*original, original};
  callback->functor_run = &run_ordered;
  __tsan_release(callback);
  return start(call, ops, nops, callback, reserved);
}

// gRPC's thread pool hands work over under these.
void absl::Mutex::lock() {
  static const auto real = replaced_by<void(Mutex*)>(&Mutex::lock);
  real(this);
  __tsan_acquire(this);
}

void absl::Mutex::unlock() {
  static const auto real = replaced_by<void(Mutex*)>(&Mutex::unlock);
  __tsan_release(this);
  real(this);
}

#ifdef ABSL_HAVE_THREAD_SANITIZER
// Abseil's headers then call this, which only its instrumented library has.
void absl::Mutex::Dtor() {}
#endif
