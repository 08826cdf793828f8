// Tells three spirals apart.
//
//   rung run sweep.yaml          tunes the model
//   build/spirals runs/spirals   tests the best weights on new points

#include <rung/rung.h>
#include <torch/torch.h>

#include <iostream>

constexpr std::int64_t kArms = 3;

struct Net : torch::nn::Module {
  explicit Net(double p) : dropout(p) {}

  torch::Tensor forward(const torch::Tensor& points) {
    return head(torch::dropout(second(first(points).relu()).relu(), dropout, is_training()));
  }

  double dropout;
  torch::nn::Linear first = register_module("first", torch::nn::Linear(2, 64));
  torch::nn::Linear second = register_module("second", torch::nn::Linear(64, 64));
  torch::nn::Linear head = register_module("head", torch::nn::Linear(64, kArms));
};

rung::Batch make_spirals(std::int64_t count, std::uint64_t seed) {
  torch::manual_seed(seed);
  const torch::Tensor arm = torch::arange(count) % kArms;
  const torch::Tensor radius = torch::rand(count) * 2 + 0.1;
  const torch::Tensor angle = arm * (2 * M_PI / kArms) + 3 * radius + 0.2 * torch::randn(count);
  return {torch::stack({radius * angle.cos(), radius * angle.sin()}, 1), arm};
}

torch::Tensor cross_entropy(const torch::Tensor& logits, const torch::Tensor& labels) {
  return torch::nn::functional::cross_entropy(logits, labels);
}

torch::Tensor accuracy(const torch::Tensor& logits, const torch::Tensor& labels) {
  return logits.argmax(1).eq(labels).mean(torch::kDouble);
}

void test(const char* sweep) {
  Net model(0);
  rung::load_weights(model, sweep);
  model.eval();
  const auto [points, labels] = make_spirals(1000, 3);
  std::cout << "accuracy " << accuracy(model.forward(points), labels).item<double>() << '\n';
}

int main(int argc, char** argv) {
  if (argc > 1) {
    test(argv[1]);
    return 0;
  }

  // Made once per process, and used by trial after trial.
  const auto [train_points, train_labels] = make_spirals(3000, 1);
  const auto [held_points, held_labels] = make_spirals(500, 2);
  rung::TensorSource train(train_points, train_labels);
  rung::TensorSource validation(held_points, held_labels);

  return rung::main([&](rung::Trial& trial) {
    Net model(trial.config().value("dropout", 0.1));
    const rung::Objective objective{
        .forward = [&](const torch::Tensor& points) { return model.forward(points); },
        .loss = cross_entropy,
        .metrics = {{"accuracy", accuracy}}};
    rung::fit(trial, model, objective, train, validation,
              {.optimizer = rung::AdamW{.lr = trial.config().value("lr", 0.01)}, .batch_size = 64});
  });
}
