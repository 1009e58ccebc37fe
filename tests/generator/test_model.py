"""Which file a model's name stands for, and which metadata this release takes."""

import json
import shutil

import onnx
import pytest

import eesgen
from eesgen.files import MODELS
from eesgen.generator.model import load_generator
from eesgen.surrogate.drawing import takes_targets


@pytest.mark.parametrize(
    "name", ["ees9-conditional", "EES9-Conditional.onnx", "models/ees9-conditional.onnx"]
)
def test_a_shipped_generator_is_taken_by_name_in_any_folder(name, run):
    shipped = load_generator(MODELS / "ees9-conditional.onnx")
    assert eesgen.sample(model=name, n=3).report.model_sha256 == shipped.sha256
    assert "accuracy HP" in run("evaluate", name).out


def test_a_file_of_that_name_comes_first():
    shutil.copy(MODELS / "ees19-conditional.onnx", "ees9-conditional.onnx")
    assert load_generator("ees9-conditional.onnx").metadata.size == 19


@pytest.mark.parametrize("name", ["ees9", "mine/ees9-conditional.onnx"])
def test_a_missing_model_lists_the_shipped_ones(name, refused):
    assert "ees19-response, ees19-unconditional" in refused("sample --model", name)


def response_model(change):
    """The shipped one, after `change` has edited the `response` of its metadata."""
    model = onnx.load(MODELS / "ees19-response.onnx")
    entry = next(entry for entry in model.metadata_props if entry.key == "response")
    response = json.loads(entry.value)
    change(response)
    entry.value = json.dumps(response)
    onnx.save(model, "changed.onnx")
    return load_generator("changed.onnx").metadata


def test_a_response_model_may_lack_or_state_a_field_that_has_a_default():
    def without_newer_fields(response):
        assert not {"metal", "etch_m"} & response["stack"].keys()

    assert takes_targets(response_model(without_newer_fields))
    assert takes_targets(response_model(lambda given: given["stack"].update(metal={}, etch_m=0)))


def test_a_response_model_for_other_physics_is_not_taken():
    assert not takes_targets(response_model(lambda given: given["stack"].update(etch_m=1e-5)))
    assert not takes_targets(response_model(lambda given: given.update(period_m=5e-3)))


@pytest.mark.parametrize(
    "change",
    [lambda given: given.update(vias=2), lambda given: given["stack"].update(vias=2)],
    ids=["at the top", "in the stack"],
)
def test_a_response_model_with_an_unknown_field_is_refused(change):
    with pytest.raises(eesgen.BadInput, match=r"later eesgen.*vias"):
        takes_targets(response_model(change))
