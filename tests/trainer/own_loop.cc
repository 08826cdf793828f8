// A user's own training loop, whose config chooses how it behaves. test_own_loop.py runs it.

#include <rung/rung.h>
#include <torch/nn/module.h>
#include <torch/optim/sgd.h>

namespace {

struct TwoLayers : torch::nn::Module {
  at::Tensor forward(const at::Tensor& x) { return x.mm(first).tanh().mm(second) * frozen; }

  at::Tensor first = register_parameter("first", at::randn({4, 32}));
  at::Tensor unused = register_parameter("unused", at::randn({32}));
  at::Tensor second = register_parameter("second", at::randn({32, 1}) / 8);
  at::Tensor frozen = register_parameter("frozen", at::rand({1}), /*requires_grad=*/false);
};

void train(rung::Trial& trial) {
  const std::string fault = trial.config().value("fault", "");
  if (fault == "no_loop") return;
  const at::Tensor x = at::randn({21, 4});
  const at::Tensor y = x.sum(1, /*keepdim=*/true);
  // Only a broadcast can make the other ranks' model the same as rank 0's.
  if (trial.rank() > 0) at::manual_seed(trial.rank());
  TwoLayers model;
  if (fault == "no_replica") {
    for ([[maybe_unused]] const int epoch : trial.epochs(model)) trial.report({{"val_loss", 1.0}});
    return;
  }

  const bool gloo = trial.config().value("gloo", false);
  rung::DataParallel replica(
      trial.group(at::kCPU, gloo ? rung::Transport::kGloo : rung::Transport::kAuto), model,
      /*bucket_bytes=*/64);
  torch::optim::SGD optimizer(model.parameters(), torch::optim::SGDOptions(0.01).momentum(0.9));
  rung::TensorSource source(x, y);
  for (const int epoch : trial.epochs(model, {{"optimizer", optimizer}})) {
    const std::vector<std::int64_t> rows = rung::shuffled_rows(source.size(), trial.seed(), epoch);
    const auto [begin, end] = rung::shard(source.size(), trial.rank(), trial.world_size());
    const rung::Batch batch = source.gather(std::span(rows).subspan(begin, end - begin));
    optimizer.zero_grad();
    const at::Tensor loss = at::mse_loss(model.forward(batch.inputs), batch.targets);
    replica.backward(loss, static_cast<double>(end - begin) / static_cast<double>(source.size()));
    replica.reduce();
    optimizer.step();

    if (fault == "no_report") continue;
    if (fault == "torch_error") x.mm(x);
    trial.report({{fault == "wrong_metric" ? "loss" : "val_loss", loss.item<double>()}},
                 end - begin);
    if (epoch == trial.config().value("break_at", 0)) break;
  }
}

}  // namespace

int main() { return rung::main(train, {.max_epochs = 2}); }
