"""Dotted names and defaults in a trial's config."""

import copy
import io

import pytest
import torch
import yaml

import rung
from rung._base.config import resolved

DOTTED, NESTED = {"optim.lr": 0.1}, {"optim": {"lr": 0.1}}


@pytest.mark.parametrize(
    ("defaults", "values", "stored"),
    [
        ({}, DOTTED, DOTTED),
        ({"optim.lr": 9, "optim.beta": 2}, DOTTED, {"optim.lr": 0.1, "optim.beta": 2}),
        ({"optim": {"lr": 9, "beta": 2}}, DOTTED, {"optim": {"lr": 0.1, "beta": 2}}),
        ({"optim.lr": 9, "optim.beta": 2}, NESTED, {"optim": {"lr": 0.1, "beta": 2}}),
        ({}, {**DOTTED, "optim": {"beta": 2}}, {"optim": {"lr": 0.1, "beta": 2}}),
    ],
)
def test_the_drawn_value_is_found_under_both_spellings(defaults, values, stored):
    before = copy.deepcopy(defaults)
    config = resolved(defaults, values)
    assert config == stored and defaults == before
    for each in (config, config.copy(), copy.deepcopy(config)):
        assert each["optim.lr"] == each["optim"]["lr"] == each.get("optim.lr") == 0.1
        assert "optim" in each and "optim.lr" in each
        assert "optim.l" not in each and "opt" not in each and each.get("lr", 5) == 5


def test_a_name_may_be_cut_at_any_dot():
    config = resolved({"a": {"b.c.d": 0}}, {"a.b.c.d": 1})
    assert config["a"]["b"]["c"]["d"] == config["a.b"]["c.d"] == config["a.b.c.d"] == 1


def test_a_name_given_both_ways_is_an_error():
    for defaults, values in [({}, {**DOTTED, **NESTED}), ({**DOTTED, **NESTED}, {})]:
        with pytest.raises(rung.RungError, match=r"'optim\.lr' is given twice"):
            resolved(defaults, values)


def test_without_dotted_names_a_config_is_a_plain_dict():
    config = resolved({"optim": {"beta": 2}}, NESTED)
    assert type(config) is type(config["optim"]) is dict
    assert config == {"optim": {"beta": 2, "lr": 0.1}}


def test_a_config_is_saved_without_a_trace_of_rung():
    config = resolved({}, DOTTED)
    assert yaml.safe_dump(config) == yaml.dump(config) == "optim.lr: 0.1\n"
    torch.save(config, file := io.BytesIO())
    loaded = torch.load(io.BytesIO(file.getvalue()), weights_only=True)
    assert loaded == {**DOTTED, **NESTED}
