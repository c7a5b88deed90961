// Process groups and the Reducer.

#include <torch/csrc/autograd/autograd.h>

#include <cstdlib>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

#include "boundary.h"
#include "cultivar_cuda.h"

extern const Cuda* loaded_cuda;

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

struct Group {
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  c10::intrusive_ptr<c10d::Backend> backend;
};

namespace {

// libtorch's flight recorder adds a group to a shared map, without its lock, at the group's first collective. Two
// groups in one process can corrupt the map. This runs before `main`, because no thread may be reading the environment.
[[gnu::constructor]] void turn_flight_recorder_off_unless_asked_for() {
  if (!getenv("TORCH_NCCL_TRACE_BUFFER_SIZE")) setenv("TORCH_FR_BUFFER_SIZE", "0", /*overwrite=*/0);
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
    TORCH_CHECK(loaded_cuda, "NCCL needs libcultivar_cuda.so");
    auto backend = loaded_cuda->nccl(store, member.rank, member.size, timeout);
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

}  // extern "C"
