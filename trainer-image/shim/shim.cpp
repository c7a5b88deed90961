// The parts of libtorch that tch does not bind. src/native is the only caller.
//
// No exception crosses into Rust: a function that can fail returns null, or a message for cultivar_free_message.
// A tensor handle of tch is an at::Tensor*.

#include <ATen/Context.h>
#include <ATen/DeviceAccelerator.h>
#include <ATen/autocast_mode.h>
#include <dlfcn.h>
#include <torch/csrc/autograd/autograd.h>

#include <cstring>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

#include "cultivar_cuda.h"

using Bytes = std::vector<uint8_t>;

// Rust's key-value exchange. Both functions return false on failure, and keep the cause on their side.
struct Exchange {
  void* context;
  bool (*set)(void* context, const char* key, const uint8_t* value, size_t length);
  // The value stays valid until the next call.
  bool (*get)(void* context, const char* key, const uint8_t** value, size_t* length);
};

struct Member {
  int rank;
  int size;
  // The index of a GPU, or -1 for the CPU.
  int gpu;
  bool nccl;
  // Gloo's. Null for the address that the host's name resolves to.
  const char* interface;
  int64_t timeout_ms;
};

struct Tensors {
  const at::Tensor* const* items;
  size_t count;

  std::vector<at::Tensor> list() const {
    std::vector<at::Tensor> list;
    list.reserve(count);
    for (size_t i = 0; i < count; i++) list.push_back(*items[i]);
    return list;
  }
};

struct Group {
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  c10::intrusive_ptr<c10d::Backend> backend;
};

namespace {

const Cuda* cuda = nullptr;

template <class Body>
char* guarded(Body body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const c10::Error& error) {
    return strdup(error.what_without_backtrace());
  } catch (const std::exception& error) {
    return strdup(error.what());
  } catch (...) {
    return strdup("unknown C++ exception");
  }
}

// As much of a store as Gloo and NCCL need to swap addresses.
class ExchangeStore final : public c10d::Store {
 public:
  explicit ExchangeStore(Exchange exchange) : exchange_(exchange) {}

  // The group keeps its store for ever, but the exchange is only lent while the group connects.
  void close() { exchange_.reset(); }

  void set(const std::string& key, const Bytes& value) override {
    if (!exchange_ || !exchange_->set(exchange_->context, key.c_str(), value.data(), value.size())) {
      throw std::runtime_error("cannot publish " + key);
    }
  }

  Bytes get(const std::string& key) override {
    const uint8_t* value = nullptr;
    size_t length = 0;
    if (!exchange_ || !exchange_->get(exchange_->context, key.c_str(), &value, &length)) {
      throw std::runtime_error("cannot fetch " + key);
    }
    return Bytes(value, value + length);
  }

  void wait(const std::vector<std::string>& keys) override {
    for (const auto& key : keys) get(key);
  }
  void wait(const std::vector<std::string>& keys, const std::chrono::milliseconds&) override { wait(keys); }

  // NCCL's monitor asks from a thread of its own, for as long as the group lives, whether a peer has called for a dump.
  bool check(const std::vector<std::string>&) override { return false; }

  c10::intrusive_ptr<Store> clone() override { return c10::intrusive_ptr<ExchangeStore>::reclaim_copy(this); }
  int64_t add(const std::string&, int64_t) override { unsupported("add"); }
  bool deleteKey(const std::string&) override { unsupported("deleteKey"); }
  int64_t getNumKeys() override { unsupported("getNumKeys"); }

 private:
  [[noreturn]] static void unsupported(const std::string& operation) {
    throw std::runtime_error("the rendezvous has no " + operation);
  }

  std::optional<Exchange> exchange_;
};

// Gloo reads a tensor's memory as one block: it would corrupt any other layout and report success.
std::vector<at::Tensor> operand(const at::Tensor* tensor) {
  TORCH_CHECK(tensor->is_contiguous(), "a collective needs a contiguous tensor");
  return {tensor->detach()};
}

c10::intrusive_ptr<c10d::Backend> connect(const c10::intrusive_ptr<c10d::Store>& store, const Member& member) {
  std::chrono::milliseconds timeout(member.timeout_ms);
  if (member.nccl) {
    TORCH_CHECK(cuda, "NCCL needs libcultivar_cuda.so");
    auto backend = cuda->nccl(store, member.rank, member.size, timeout);
    // It would otherwise connect in the first collective, when the store is closed.
    backend->eagerConnectSingleDevice(c10::Device(c10::kCUDA, member.gpu));
    return backend;
  }
  using Gloo = c10d::ProcessGroupGloo;
  auto options = Gloo::Options::create(timeout);
  options->devices.push_back(member.interface ? Gloo::createDeviceForInterface(member.interface)
                                              : Gloo::createDefaultDevice());
  return c10::make_intrusive<Gloo>(store, member.rank, member.size, options);
}

}  // namespace

extern "C" {

void cultivar_free_message(char* message) { free(message); }

void cultivar_flush_denormals() { at::globalContext().setFlushDenormal(true); }

// libtorch looks for its CUDA half once, so this must come before any other use of it.
char* cultivar_load_cuda(bool* found) {
  return guarded([&] {
    const std::string name = "libcultivar_cuda.so";
    void* library = dlopen(name.c_str(), RTLD_LAZY);
    if (library) cuda = static_cast<const Cuda*>(dlsym(library, "cultivar_cuda"));
    *found = cuda;
    if (cuda) return;
    // To be without it is ordinary. To be without a library that it needs is not.
    const std::string cause = dlerror();
    TORCH_CHECK(cause.starts_with(name + ": "), cause);
  });
}

char* cultivar_describe_gpu(int index, Gpu* out) {
  return guarded([&] {
    TORCH_CHECK(cuda, "a GPU needs libcultivar_cuda.so");
    *out = cuda->describe(index);
  });
}

char* cultivar_use_gpu(int index) {
  return guarded([&] {
    // Or every rank of a pod would also make a context on its first GPU.
    at::accelerator::setDeviceIndex(index);
    // What an earlier trial of this process left in the cache is of no use to the others on this GPU.
    at::accelerator::emptyCache();
    // A resume can't be exact with convolutions that add in any order.
    at::globalContext().setDeterministicCuDNN(true);
  });
}

// For this thread. Returns whether it was on.
bool cultivar_autocast(bool gpu, bool on) {
  const auto type = gpu ? c10::kCUDA : c10::kCPU;
  const bool before = at::autocast::is_autocast_enabled(type);
  at::autocast::set_autocast_dtype(type, c10::kBFloat16);
  at::autocast::set_autocast_enabled(type, on);
  // It holds casts of the weights, which the next step changes.
  at::autocast::clear_cache();
  return before;
}

char* cultivar_group(Exchange exchange, Member member, Group** out) {
  auto store = c10::make_intrusive<ExchangeStore>(exchange);
  char* failure = guarded([&] {
    auto backend = connect(store, member);
    const auto type = member.nccl ? c10d::ProcessGroup::NCCL : c10d::ProcessGroup::GLOO;
    auto group = c10::make_intrusive<c10d::ProcessGroup>(store, member.rank, member.size);
    group->setDefaultBackend(type);
    group->setBackend(member.gpu < 0 ? c10::kCPU : c10::kCUDA, type, backend);
    *out = new Group{group, backend};
  });
  store->close();
  return failure;
}

char* cultivar_free_group(Group* group) {
  return guarded([&] {
    // Unlike NCCL's orderly shutdown, this needs nothing of the peers.
    group->backend->abort();
    delete group;
  });
}

char* cultivar_sum(Group* group, const at::Tensor* tensor) {
  return guarded([&] {
    auto tensors = operand(tensor);
    group->backend->allreduce(tensors)->wait();
  });
}

// From rank 0.
char* cultivar_broadcast(Group* group, const at::Tensor* tensor) {
  return guarded([&] {
    auto tensors = operand(tensor);
    group->backend->broadcast(tensors)->wait();
  });
}

// `parameters` come in the order in which their gradients are expected.
char* cultivar_reducer(Group* group, Tensors parameters, c10d::Reducer** out) {
  return guarded([&] {
    constexpr int64_t cap = c10d::kDefaultBucketBytesCap;
    auto list = parameters.list();
    c10d::verify_params_across_processes(group->group, list, std::nullopt);
    auto buckets = std::get<0>(c10d::compute_bucket_assignment_by_size(list, {size_t(cap)}));
    std::unique_ptr<c10d::Reducer> reducer(new c10d::Reducer(
        list, buckets, group->group, /*expect_sparse_gradients=*/{}, cap, /*find_unused_parameters=*/false,
        /*gradient_as_bucket_view=*/true, /*param_names=*/{}, /*first_bucket_bytes_cap=*/cap,
        /*skip_all_reduce_unused_params=*/false, /*use_python_reducer=*/false, /*bucket_bytes_cap_list=*/{}));
    // A Reducer logs the order of gradients until it has rearranged its buckets, once. The layout decides the order
    // of additions, so that must not happen after a first step either.
    reducer->push_rebuilt_params_for_all_indices();
    reducer->rebuild_buckets();
    *out = reducer.release();
  });
}

char* cultivar_free_reducer(c10d::Reducer* reducer) {
  return guarded([&] { delete reducer; });
}

// The next backward pass then hands over its tensors, where it would add them to zeros.
void cultivar_drop_gradients(Tensors parameters) {
  for (size_t i = 0; i < parameters.count; i++) parameters.items[i]->mutable_grad().reset();
}

// `news` becomes the gradient of `courier`. `complete` becomes false if a parameter got no gradient, which leaves its
// bucket unreduced.
char* cultivar_reduced_backward(c10d::Reducer* reducer, const at::Tensor* loss, const at::Tensor* courier,
                                const at::Tensor* news, bool* complete) {
  return guarded([&] {
    reducer->prepare_for_forward();
    reducer->prepare_for_backward({});
    torch::autograd::backward({*loss, *courier}, {at::Tensor(), *news});
    try {
      reducer->check_finalized();
      *complete = true;
    } catch (const c10::Error&) {
      *complete = false;
    }
  });
}

// On a GPU each of these lists is one kernel's work, however many tensors it has.
char* cultivar_sgd(Tensors parameters, Tensors gradients, Tensors buffers, double lr, double momentum,
                   double weight_decay) {
  return guarded([&] {
    auto weights = parameters.list(), velocities = buffers.list();
    at::_foreach_mul_(velocities, momentum);
    at::_foreach_add_(velocities, gradients.list());
    if (weight_decay > 0) at::_foreach_add_(velocities, weights, weight_decay);
    at::_foreach_add_(weights, velocities, -lr);
  });
}

// With PyTorch's default betas and epsilon.
char* cultivar_adamw(Tensors parameters, Tensors gradients, Tensors exp_avgs, Tensors exp_avg_sqs, Tensors steps,
                     double lr, double weight_decay) {
  return guarded([&] {
    // The kernel walks all four as flat arrays of the parameter's length and type.
    for (const Tensors& tensors : {parameters, gradients, exp_avgs, exp_avg_sqs}) {
      TORCH_CHECK(tensors.count == parameters.count, "AdamW needs state for each parameter");
      for (size_t i = 0; i < tensors.count; i++) {
        const at::Tensor &tensor = *tensors.items[i], &parameter = *parameters.items[i];
        TORCH_CHECK(tensor.is_contiguous() && tensor.sizes() == parameter.sizes() &&
                        tensor.scalar_type() == parameter.scalar_type(),
                    "AdamW needs dense, contiguous parameters and gradients");
      }
    }
    auto counts = steps.list();
    at::_foreach_add_(counts, 1);
    at::_fused_adamw_(parameters.list(), gradients.list(), exp_avgs.list(), exp_avg_sqs.list(), {}, counts, lr, 0.9,
                      0.999, weight_decay, 1e-8, /*amsgrad=*/false, /*maximize=*/false);
  });
}

}  // extern "C"
