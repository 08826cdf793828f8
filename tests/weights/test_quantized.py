"""Models quantized by torch.ao load again after converting, or are refused by name."""

import pytest
import torch
from torch import nn
from torch.ao import quantization as ao
from torch.ao.nn.quantized import reference
from torch.ao.quantization import quantize_fx

from harness import rung, rung_json
from weights.checkpoints import convert, saved

pytestmark = pytest.mark.filterwarnings("ignore")

ROWS = torch.linspace(-2, 2, 12).reshape(4, 3)
IMAGES = torch.linspace(-2, 2, 64).reshape(2, 2, 4, 4)
TOKENS = torch.tensor([0, 3, 4, 1])
PER_TENSOR, PER_CHANNEL = ao.default_qconfig, ao.default_per_channel_qconfig


def linears(width=4):
    return nn.Sequential(nn.Linear(3, width), nn.ReLU(), nn.Linear(width, 2, bias=False))


def convolutions():
    return nn.Sequential(nn.Conv2d(2, 3, 2, bias=False), nn.ReLU(), nn.Conv2d(3, 1, 1))


def dynamic(model, config=ao.default_dynamic_qconfig):
    """The model's first layer, or all its linear ones, get `config`."""
    model = model if isinstance(model, nn.Sequential) else nn.Sequential(model)
    return ao.quantize_dynamic(model, {type(model[0]): config})


def static(model, config, x):
    wrapped = ao.QuantWrapper(model).eval()
    wrapped.qconfig = config
    observed = ao.prepare(wrapped)
    observed(x)
    return ao.convert(observed)


def traced(model, x):
    mapping = ao.QConfigMapping().set_global(PER_CHANNEL)
    observed = quantize_fx.prepare_fx(model.eval(), mapping, (x,))
    observed(x)
    return quantize_fx.convert_fx(observed)


def reference_linear():
    scheme = {"qscheme": torch.per_tensor_affine, "dtype": torch.qint8, "zero_point": 0}
    layer = reference.Linear(3, 2, bias_=False, weight_qparams=scheme | {"scale": 0.01})
    return nn.Sequential(layer)


# How to make each model, an input for it, and its count of weights, biases, scales and zero points.
MODELS = {
    "dynamic linear": (lambda: dynamic(linears()), ROWS, 24 + 4),
    "dynamic linear, per channel": (
        lambda: dynamic(linears(), ao.per_channel_dynamic_qconfig),
        ROWS,
        24 + 4,
    ),
    "float16 linear": (lambda: dynamic(linears(), ao.float16_dynamic_qconfig), ROWS, 24 + 4),
    "static linear": (lambda: static(linears(), PER_TENSOR, ROWS), ROWS, 24 + 6),
    "static linear, per channel": (lambda: static(linears(), PER_CHANNEL, ROWS), ROWS, 24 + 6),
    "static conv": (lambda: static(convolutions(), PER_TENSOR, IMAGES), IMAGES, 28 + 6),
    "static conv, per channel": (
        lambda: static(convolutions(), PER_CHANNEL, IMAGES),
        IMAGES,
        28 + 6,
    ),
    "transposed conv": (
        lambda: static(nn.ConvTranspose2d(2, 3, 2, bias=False), PER_TENSOR, IMAGES),
        IMAGES,
        24 + 4,
    ),
    "traced conv": (lambda: traced(convolutions(), IMAGES), IMAGES, 28 + 6),
    "embedding": (
        lambda: dynamic(nn.Embedding(5, 4), ao.float_qparams_weight_only_qconfig),
        TOKENS,
        20,
    ),
    "4-bit embedding bag": (
        lambda: dynamic(nn.EmbeddingBag(5, 4), ao.float_qparams_weight_only_qconfig_4bit),
        TOKENS.reshape(2, 2),
        20,
    ),
    "LSTM": (lambda: dynamic(nn.LSTM(3, 4, bidirectional=True)), ROWS[None], 2 * 144),
    "float16 GRU": (lambda: dynamic(nn.GRU(3, 4), ao.float16_dynamic_qconfig), ROWS[None], 108),
    "LSTM cell": (lambda: dynamic(nn.LSTMCell(3, 4)), ROWS, 144),
    "reference linear": (reference_linear, ROWS, 6 + 3),
}


def made(name, seed=0):
    torch.manual_seed(seed)
    return MODELS[name][0]()


def assert_restores(weights, name):
    def outputs(model):
        result = model(MODELS[name][1])
        return result[0] if isinstance(result, tuple) else result

    expected, other = outputs(made(name)), made(name, seed=1)
    assert not torch.equal(outputs(made(name, seed=1)), expected)
    other.load_state_dict(weights, strict=True)
    assert torch.equal(outputs(other), expected)


@pytest.mark.parametrize("name", MODELS)
def test_loads_again_and_gives_the_same_outputs(source, out, name):
    model = nn.DataParallel(made(name))  # An embedding's state dict is garbage once it has gone.
    weights = model.state_dict()
    saved(source, {"net": weights, "loss": torch.tensor(0.5)})
    needs_allowing = any(isinstance(value, torch.ScriptObject) for value in weights.values())
    with torch.serialization.safe_globals([torch.ScriptObject] if needs_allowing else []):
        found, said = convert(source, out)
        assert_restores(found, name)
        assert_restores(convert(source, out, "--keep-all")[0]["net"], name)
    assert ("safe_globals([torch.ScriptObject])" in said) == needs_allowing
    assert "no weight" not in said
    assert f" {MODELS[name][2]} parameters" in said
    assert rung_json("weights", "inspect", source)["parameters"] == MODELS[name][2]


@pytest.mark.parametrize("name", MODELS)
def test_what_cannot_hold_it_is_refused(source, tmp_path, name):
    model = made(name)
    weights = model.state_dict()
    saved(source, weights)
    for arguments, advice in [
        (["out.safetensors"], "write a .pt file"),
        (["out.pt", "--dtype=float16"], "leave out --dtype"),
    ]:
        refusal = rung("weights", "convert", source, *arguments, status=2, cwd=tmp_path).stderr
        assert any(f"'{key}' belongs to a quantized layer" in refusal for key in weights)
        assert advice in refusal
    assert list(tmp_path.iterdir()) == [source]


def test_nested_state_dicts_keep_their_versions(source, out):
    saved(source, {"0": made("dynamic linear").state_dict()})
    other = nn.Sequential(made("dynamic linear", seed=1))
    other.load_state_dict(convert(source, out, "--key", ".")[0], strict=True)
    assert torch.equal(other(ROWS), made("dynamic linear")(ROWS))


def test_none_beside_a_plain_weight_is_left_out(source, out):
    found, said = convert(saved(source, {"weight": torch.ones(2), "bias": None}), out)
    assert list(found) == ["weight"] and "left out what is no weight: bias" in said


@pytest.mark.parametrize(
    ("name", "scripted", "key"),
    [
        ("dynamic linear", False, "0._packed_params._packed_params"),
        ("dynamic linear", True, "0._packed_params._packed_params"),
        ("static conv", False, "module.0"),
        ("embedding", True, "0._packed_params._packed_weight"),
        ("LSTM", False, "0._all_weight_values.0.param"),
        ("reference linear", False, "0.weight_qscheme"),
    ],
)
def test_a_whole_module_is_refused_rather_than_emptied(source, out, name, scripted, key):
    if scripted:
        torch.jit.save(torch.jit.script(made(name)), source)
    else:
        saved(source, made(name))
    for options in ([], ["--keep-all"]):
        refusal = rung("weights", "convert", source, out, *options, status=2).stderr
        assert f"whole quantized module, whose '{key}'" in refusal
    assert key in [entry["key"] for entry in rung_json("weights", "inspect", source)["tensors"]]


def test_a_state_dict_beside_a_whole_module_converts(source, out):
    model = made("static conv")
    saved(source, {"state_dict": model.state_dict(), "deployed": model})
    assert_restores(convert(source, out)[0], "static conv")


def test_inspect_and_check_look_inside_packed_weights(source, out):
    saved(source, dynamic(linears()).state_dict())
    key = "0._packed_params._packed_params"
    listed = {entry["key"]: entry for entry in rung_json("weights", "inspect", source)["tensors"]}
    assert (listed[key]["shape"], listed[key]["dtype"]) == ([4, 3], "packed qint8")
    wider = saved(out, dynamic(linears(width=5)).state_dict())
    misshapen = rung_json("weights", "check", source, "--like", wider, status=1)["misshapen"]
    assert misshapen[0] == {"key": key, "shape": [4, 3], "expected": [5, 3]}
