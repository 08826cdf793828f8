"""Writes training scripts that combine the habits of real ones, and know their own true epochs.

A script appends each value that it means as an epoch's to truth.txt.
"""

import random
import textwrap

TORCH = """
import atexit, copy, csv, io, os, shutil, threading
from torch import nn
torch.manual_seed({seed})
def make(): return nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1))
X = torch.linspace(-1, 1, 36).view(12, 3).sin()
def loss_of(m): return (m(X) - X.sum(1, keepdim=True)).square().mean()
def truth(value): print(value, file=open("truth.txt", "a"))
def validate(m):
    m.eval()
    with torch.{grad}:
        total = loss_of(m).item()
    {after_validating}
    return {returned}
def main():
    model = make()
    average, teacher = copy.deepcopy(model), make().eval()
    optimizer = {optimizer}
    def train(rate):
        model.train()
        for _ in range(6):
            {teach}
            model.zero_grad()
            loss_of(model).backward()
            {step}
        for a, b in zip(average.state_dict().values(), model.state_dict().values()):
            a.copy_((a + b) / 2)
    def swap():
        for a, b in zip(average.state_dict().values(), model.state_dict().values()):
            kept = a.clone(); a.data.copy_(b); b.data.copy_(kept)
    def save(epoch):
        state = {{"epoch": epoch, "model": model.state_dict(), "ema": average.state_dict()}}
        {save}
    def show(epoch, value):
        {show}
    seen, best = [], None
    {opening}
    for epoch, rate in enumerate({rates}):
        train(rate)
        {measure}
        truth(value); seen.append(value)
        if value == min(seen): best = copy.deepcopy(model.state_dict())
        {body}
    {closing}
main()
"""

HABITS = {
    "grad": ["no_grad()", "inference_mode()", "enable_grad()"],
    "after_validating": ["pass", "m.train()"],
    "returned": ["total", "total * 1.0"],
    "teach": ["pass", "with torch.no_grad(): teacher(X)"],
    "opening": ["pass", "show(-1, validate(model))", "save(-1)", "validate(model)"],
    "measure": [
        "value = validate(model)",
        "value = validate(average)",
        "value = validate(model); other = validate(average)",
        "other = validate(model); value = validate(average)",
        "value, other = validate(model), validate(average)",
        "swap(); value = validate(model); swap()",
    ],
    "body": [
        "show(epoch, value)",
        "show(epoch, value); save(epoch)",
        "save(epoch); show(epoch, value)",
        "show(epoch, value); value == min(seen) and save(epoch)",
        "show(epoch, value); epoch % 2 and save(epoch)",
        "show(epoch, value); train(0.01); save(epoch)",
        "save(epoch); train(0.01); show(epoch, value)",
        "show(epoch, value); show(epoch, validate(model) + 1); save(epoch)",
        "show(epoch, value); torch.save(best, 'best.pt')",
    ],
    "save": [
        "torch.save(state, 'model.pt')",
        "torch.save(model.state_dict(), f'epoch{epoch}')",
        "torch.save(model, 'whole.pth')",
        "torch.save(state, 'tmp'); os.replace('tmp', 'last.pth.tar')",
        "torch.save(state['model'], 'model.pt'); torch.save(state['ema'], 'ema.pt')",
        "threading.Thread(target=torch.save, args=(copy.deepcopy(state), f'{epoch}.pt')).start()",
        "torch.save({k: v.half() for k, v in state['model'].items()}, 'half.pt')",
    ],
    "show": [
        "print(f'epoch {epoch} val_loss={value:.7f}')",
        "print(f'Epoch {epoch} | Val Loss: {value:.7f}', file=sys.stderr)",
        "os.write(1, f'valid loss {value!r}\\n'.encode())",
    ],
    "closing": [
        "pass",
        "save(9)",
        "torch.save(best, 'best.pt')",
        "for value in sorted(seen): show(9, value)",
        "model.load_state_dict(best); show(9, validate(model)); save(9)",
        "train(0.05); save(9); show(9, min(seen))",
    ],
}
WAYS_TO_STEP = [
    (
        "torch.optim.SGD(model.parameters())",
        "optimizer.param_groups[0]['lr'] = rate; optimizer.step()",
    ),
    ("None", "for p in model.parameters(): p.data.add_(p.grad, alpha=-rate)"),
]


def torch_script(seed):
    """Returns its text, and the habits that it has."""
    chance = random.Random(seed)
    habits = {name: chance.choice(ways) for name, ways in HABITS.items()}
    habits["optimizer"], habits["step"] = chance.choice(WAYS_TO_STEP)
    habits["measure"] = habits["measure"].replace("; ", "\n        ")
    # After more training, a closing test of weights that were never validated is an epoch.
    if "train" in habits["body"] and habits["measure"] != HABITS["measure"][0]:
        habits["closing"] = chance.choice(
            [each for each in HABITS["closing"] if "load" not in each]
        )
    rates = [chance.choice([0.003, 0.03, 0.06, -0.003]) for _ in range(chance.randint(1, 7))]
    return TORCH.format(seed=seed, rates=rates, **habits), habits


def loss_of_weights(state):
    import torch
    from torch import nn

    model = nn.Sequential(nn.Linear(3, 4), nn.BatchNorm1d(4), nn.Linear(4, 1)).eval()
    model.load_state_dict(state)
    rows = torch.linspace(-1, 1, 36).view(12, 3).sin()
    return (model(rows) - rows.sum(1, keepdim=True)).square().mean().item()


def plain_script(seed):
    """One without PyTorch, whose weights are the loss that they give."""
    chance = random.Random(seed)
    # On a curve that improves in every epoch, or in every other, two habits would look alike.
    losses = [0.8, 0.7, 0.9, *chance.sample([0.1, 0.2, 0.3, 0.4, 0.5], 3), 0.75]
    when = chance.choice(["True", "loss == best", "epoch % 2", "False"])
    body = chance.choice(
        [f"{when} and save(loss); show(loss)", f"show(loss); {when} and save(loss)"]
    )
    extra = chance.choice(["opening", "closing"])
    opening = chance.choice(["pass", "save(9)", "show(0.95)"]) if extra == "opening" else "pass"
    closing = chance.choice(["pass", "save(loss)", "save(9)"]) if extra == "closing" else "pass"
    if when == "False" and opening == "save(9)":
        opening = "pass"
    name = chance.choice(["'model.pt'", "f'm-{loss}.pt'"])
    return textwrap.dedent(f"""
        def save(loss): open({name}, "w").write(str(loss))
        def show(loss): print("val_loss:", loss)
        best = 1
        {opening}
        for epoch, loss in enumerate({losses}):
            best = min(best, loss)
            {body}
        {closing}
    """)
