"""ONNX files as people have them: with external data, cut short, or damaged."""

import random

import onnx
import pytest

import gkviz
from gkviz import InputError
from tests.frontends.test_onnx import EXPORTED, MODELS, W, branching, dense, looping
from tests.onnx_support import assert_matches_onnx_runtime, model, node, read, value

SIZES = {"batch": 2}


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "модели здесь" / "Dense.ONNX"
    path.parent.mkdir()
    onnx.save(dense(), path, "protobuf", save_as_external_data=True, location="dense.data", size_threshold=0)
    return path


def point(path, **fields):
    """Change where the model looks for its first weight."""
    source = onnx.load(path, "protobuf", load_external_data=False)
    for entry in source.graph.initializer[0].external_data:
        entry.value = str(fields.get(entry.key, entry.value))
    path.write_bytes(source.SerializeToString())


def test_external_data_is_read_from_beside_the_model(external):
    assert W.tobytes() not in external.read_bytes()
    assert_matches_onnx_runtime(dense(), gkviz.load(external, SIZES))


def test_a_folder_of_links_into_one_store_is_read(external, tmp_path):
    snapshot = tmp_path / "snapshot"
    snapshot.mkdir()
    for file in external.parent.iterdir():
        (snapshot / file.name).symlink_to(file)
    assert (gkviz.load(snapshot / external.name, SIZES).defaults["w"] == W).all()


@pytest.mark.parametrize("location", ["../outside.data", "{folder}/outside.data", "link.data", "up/outside.data"])
def test_external_data_is_not_read_from_elsewhere(external, tmp_path, location):
    (tmp_path / "outside.data").write_bytes(W.tobytes())
    (external.parent / "link.data").symlink_to(tmp_path / "outside.data")
    (external.parent / "up").symlink_to(tmp_path)
    point(external, location=location.format(folder=tmp_path))
    with pytest.raises(InputError, match=r"Dense\.ONNX: .*tensor w: .* is outside the model's folder"):
        gkviz.load(external, SIZES)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"location": "gone.data"}, "gone.data: No such file"),
        ({"location": ""}, "tensor w"),
        ({"length": 2**50}, "does not hold"),
        ({"offset": -4}, "does not hold"),
        ({"offset": "x"}, "tensor w"),
        ({"length": 8}, "tensor w"),
    ],
)
def test_missing_external_data_is_explained(external, fields, message):
    point(external, **fields)
    with pytest.raises(InputError, match=message):
        gkviz.load(external, SIZES)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        (b"", "has no graph"),
        (b"version https://git-lfs.github.com/spec/v1", "not an ONNX model"),
    ],
)
def test_a_file_that_is_no_model_is_explained(tmp_path, content, message):
    if content is not None:
        (tmp_path / "bad.onnx").write_bytes(content)
    with pytest.raises(InputError, match=f"bad.onnx: .*{message}"):
        gkviz.load(tmp_path / "bad.onnx")


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ([node("Neg", "z", "y")], "node 1, Neg: no earlier node gives its input z"),
        ([node("Neg", "x", "z")], "no node gives the output y"),
        ([node("Add", "x", "y")], "node 1, Add: it has 1 inputs"),
        ([node("Add", "x _", "y")], "its input B is missing"),
        ([node("Concat", "x x", "y")], "the attribute axis is missing"),
        ([node("Softmax", "x", "y", axis="last")], "axis has the wrong type"),
        ([node("Softmax", "x", "y", axis=4)], "axis 4 is out of range"),
        ([node("Neg", "x", "y", domain="elsewhere")], "its operator is in no opset"),
    ],
)
def test_an_invalid_graph_names_the_node_and_the_cause(nodes, message):
    with pytest.raises(InputError, match=message):
        read(model(nodes, [value("x", (2,))], ["y"]))


def test_a_file_cut_anywhere_is_an_error(tmp_path):
    source = dense()
    del source.opset_import[1:]
    whole = source.SerializeToString()
    for length in range(len(whole)):
        (tmp_path / "cut.onnx").write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"cut\.onnx: .*cut short"):
            gkviz.load(tmp_path / "cut.onnx", SIZES)


def mutated(data, generator):
    damaged = bytearray(data)
    for _ in range(generator.choice([1, 1, 3])):
        place = generator.randrange(len(damaged))
        damaged[place] = generator.choice([0, 1, 127, 255, generator.randrange(256), damaged[place] ^ 1])
    return damaged


@pytest.mark.parametrize("name", ["dense", "if", "loop", "resnet"])
def test_a_damaged_file_gives_no_other_exception(name, tmp_path):
    source, sizes = {
        "dense": (dense(), SIZES),
        "if": (branching("flag", node("Sub", "e x", "f")), None),
        "loop": (looping("five yes x", "y"), None),
        "resnet": (onnx.load(MODELS / "resnet.onnx"), EXPORTED["resnet"]),
    }[name]
    generator, refused, trials = random.Random(0), 0, 60 if name == "resnet" else 300
    for _ in range(trials):
        (tmp_path / "damaged.onnx").write_bytes(mutated(source.SerializeToString(), generator))
        try:
            gkviz.compile(gkviz.load(tmp_path / "damaged.onnx", sizes))
        except InputError:
            refused += 1
    assert 0 < refused < trials
