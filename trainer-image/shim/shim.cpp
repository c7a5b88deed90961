// The parts of libtorch that tch does not bind. src/native.rs is the only caller.
//
// No exception crosses into Rust: a function that can fail returns null, or a message for cultivar_free_message.
// A tensor handle of tch is an at::Tensor*.

#include <ATen/Context.h>
#include <ATen/ops/_fused_adamw.h>

#include <cstring>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/reducer.hpp>

using Bytes = std::vector<uint8_t>;

// Rust's key-value exchange. Both functions return false on failure, and keep the cause on their side.
struct Exchange {
  void* context;
  bool (*set)(void* context, const char* key, const uint8_t* value, size_t length);
  // The value stays valid until the next call.
  bool (*get)(void* context, const char* key, const uint8_t** value, size_t* length);
};

struct Group {
  c10::intrusive_ptr<c10d::ProcessGroup> group;
  c10::intrusive_ptr<c10d::Backend> backend;
};

namespace {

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

std::vector<at::Tensor> tensor_list(const at::Tensor* const* tensors, size_t count) {
  std::vector<at::Tensor> list;
  for (size_t i = 0; i < count; i++) list.push_back(*tensors[i]);
  return list;
}

// As much of a store as Gloo needs to swap addresses.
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

  c10::intrusive_ptr<Store> clone() override { return c10::intrusive_ptr<ExchangeStore>::reclaim_copy(this); }
  int64_t add(const std::string&, int64_t) override { unsupported("add"); }
  bool deleteKey(const std::string&) override { unsupported("deleteKey"); }
  bool check(const std::vector<std::string>&) override { unsupported("check"); }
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

}  // namespace

extern "C" {

void cultivar_free_message(char* message) { free(message); }

void cultivar_flush_denormals() { at::globalContext().setFlushDenormal(true); }

// `interface` is null for the address that the host's name resolves to.
char* cultivar_gloo_group(Exchange exchange, int rank, int size, const char* interface, int64_t timeout_ms,
                          Group** out) {
  using Gloo = c10d::ProcessGroupGloo;
  auto store = c10::make_intrusive<ExchangeStore>(exchange);
  char* failure = guarded([&] {
    auto options = Gloo::Options::create(std::chrono::milliseconds(timeout_ms));
    options->devices.push_back(interface ? Gloo::createDeviceForInterface(interface) : Gloo::createDefaultDevice());
    c10::intrusive_ptr<c10d::Backend> backend = c10::make_intrusive<Gloo>(store, rank, size, options);
    auto group = c10::make_intrusive<c10d::ProcessGroup>(store, rank, size);
    group->setDefaultBackend(c10d::ProcessGroup::GLOO);
    group->setBackend(c10::kCPU, c10d::ProcessGroup::GLOO, backend);
    *out = new Group{group, backend};
  });
  store->close();
  return failure;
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
char* cultivar_reducer(Group* group, const at::Tensor* const* parameters, size_t count, c10d::Reducer** out) {
  return guarded([&] {
    constexpr int64_t cap = c10d::kDefaultBucketBytesCap;
    auto list = tensor_list(parameters, count);
    c10d::verify_params_across_processes(group->group, list, std::nullopt);
    // A Reducer multiplies a new gradient by 1/n but divides an existing one by n, and the two round differently.
    // With none new, the first step after a resume is like any other.
    for (auto& parameter : list) parameter.mutable_grad() = parameter.detach().new_zeros(parameter.sizes());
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

// `complete` becomes false if a parameter got no gradient, which leaves its bucket unreduced.
char* cultivar_reduced_backward(c10d::Reducer* reducer, const at::Tensor* loss, bool* complete) {
  return guarded([&] {
    reducer->prepare_for_forward();
    reducer->prepare_for_backward({});
    loss->backward();
    try {
      reducer->check_finalized();
      *complete = true;
    } catch (const c10::Error&) {
      *complete = false;
    }
  });
}

char* cultivar_fused_adamw(const at::Tensor* parameter, const at::Tensor* gradient, const at::Tensor* exp_avg,
                           const at::Tensor* exp_avg_sq, const at::Tensor* step, double lr, double beta1, double beta2,
                           double weight_decay, double eps) {
  return guarded([&] {
    // The kernel walks all four as flat arrays of the parameter's length and type.
    for (const at::Tensor* tensor : {parameter, gradient, exp_avg, exp_avg_sq}) {
      TORCH_CHECK(tensor->is_contiguous() && tensor->sizes() == parameter->sizes() &&
                      tensor->scalar_type() == parameter->scalar_type(),
                  "AdamW needs dense, contiguous parameters and gradients");
    }
    at::_fused_adamw_({*parameter}, {*gradient}, {*exp_avg}, {*exp_avg_sq}, {}, {*step}, lr, beta1, beta2, weight_decay,
                      eps, /*amsgrad=*/false, /*maximize=*/false);
  });
}

}  // extern "C"
