"""Files that are damaged, of the wrong kind, or beyond the limits."""

import io
import random
import re
import zipfile
from functools import partial

import pytest
import torch
from torch import nn

import verglas
from tests.frontend import test_language, test_state
from tests.frontend.archives import handwritten, imported, records_of, with_forward, zipped
from tests.support import archive_of
from verglas.frontend import import_archive, limits

ANY_FIELD = "class M(Module):\n  a : Any\n"
ROOT_WITH_A = b"\x80\x02c__torch__\nM\n)\x81}(X\x01\0\0\0a%sub."


@pytest.fixture(scope="module")
def good():
    torch.manual_seed(0)
    return archive_of(nn.Linear(3, 5))


def assert_refused(content, message):
    with pytest.raises(verglas.FormatError, match=message):
        imported(content)


def test_truncation(good):
    for length in range(2, len(good) - 22, 97):
        assert_refused(good[:length], "truncated")


@pytest.mark.parametrize("size", [4, 2**19], ids=["copied", "mapped"])
def test_flipped_weight(tmp_path, size):
    weights = torch.arange(float(size))
    content = bytearray(archive_of(test_state.Holder(weights)))
    content[content.index(weights.numpy().tobytes()) + 9] ^= 1
    (tmp_path / "model.pt").write_bytes(content)
    with pytest.raises(verglas.FormatError, match="'data/0' fails its checksum"):
        import_archive(tmp_path / "model.pt")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data/0": None}, "'data/0' is missing"),
        ({"data.pkl": None}, "'data.pkl' is missing"),
        ({"constants.pkl": None}, "'constants.pkl' is missing"),
        ({"data/0": b"1234"}, "'data/0' is short: 4 of 60"),
        ({"version": b"11\n"}, "version 11"),
        ({"version": b"x"}, "not a number"),
        ({"byteorder": b"middle"}, "byte order"),
        ({"data.pkl": b"\x80\x02"}, "data.pkl is damaged"),
        ({"data.pkl": b"\x80\x02N."}, "do not hold a module"),
    ],
)
def test_changed_record(good, changes, message):
    assert_refused(zipped(records_of(good) | changes), message)


def test_tensor_outside_its_storage(good):
    records = records_of(good)
    records["data.pkl"] = records["data.pkl"].replace(b"(K\x05K\x03t", b"(K\x06K\x03t")
    assert_refused(zipped(records), "'weight' reaches outside its storage")


def test_pickles_import_nothing(tmp_path):
    target = tmp_path / "made"
    path = str(target).encode()
    call = b"\x80\x02cos\nmkdir\nX" + len(path).to_bytes(4, "little") + path + b"\x85R."
    assert_refused(handwritten("", root=call), "unknown pickle global 'os.mkdir'")
    assert not target.exists()


def written_by(save):
    stream = io.BytesIO()
    save(stream)
    return stream.getvalue()


def packaged(stream):
    with torch.package.PackageExporter(stream) as exporter:
        exporter.save_pickle("model", "data.pkl", [1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("save", "message"),
    [
        (lambda f: torch.save({"w": torch.ones(1)}, f), "torch.save checkpoint"),
        (
            lambda f: torch.save([1], f, _use_new_zipfile_serialization=False),
            "torch.save checkpoint",
        ),
        (
            lambda f: f.write(zipped({"archive_format": "pt2", "models/model.json": "{}"})),
            r"torch\.export\.load",
        ),
        (packaged, "torch.package"),
        (lambda f: f.write(b"version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"),
        (lambda f: f.write(zipped({"notes.txt": ""})), "not a TorchScript archive"),
        (lambda f: f.write(b"\x08\x07onnx"), "not a zip file"),
        (lambda f: None, "empty"),
    ],
)
def test_wrong_kind_of_file(save, message):
    assert_refused(written_by(save), message)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_torchscript_in_a_form_that_is_not_read():
    save = partial(torch.jit.save_jit_module_to_flatbuffer, torch.jit.script(nn.ReLU()))
    with pytest.raises(verglas.UnsupportedError, match="flatbuffer"):
        imported(written_by(save))
    with pytest.raises(verglas.UnsupportedError, match=r"before torch 1\.3"):
        imported(zipped({"model.json": "{}", "code/model.py": ""}))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["return y"], r"__torch__.py:3: 'y' is not a value"),
        (["return x + 1"], r"__torch__.py:3: expected the end of the line, not '\+'"),
        (["x = 1", "  return x"], "unexpected indentation"),
        (["return 99999999999999999999"], "64 bits"),
        (["return self.gone"], "no attribute 'gone'"),
        (["return (self).forward()"], "arguments do not match"),
        (["return (self).forward(x, )"], "calls itself"),
        (["return CONSTANTS.c3"], "no constant"),
        (["return __torch__.gone(x, )"], "missing"),
        (["return " + "(" * 5000], "nested beyond the limit"),
        ([" " * i + "if x:" for i in range(1000)], "nested beyond the limit"),
        (["x = (x, x)"] * 100, "exceeds the limit"),
    ],
)
def test_bad_code(lines, message):
    assert_refused(with_forward("x: bool) -> Any", *lines), message)


def test_mistyped_constant_is_left_out():
    code = "class M(Module):\n  k : Final[Tuple[int, str]] = (2, inf)\n"
    assert '"k"' not in str(imported(handwritten(code)))


def test_unimplemented_interface():
    code = (
        "class I(ModuleInterface):\n  def other(self) -> int:\n    pass\n"
        "class M(Module):\n  def forward(self: __torch__.M) -> __torch__.I:\n    return self\n"
    )
    assert_refused(handwritten(code), "does not implement")


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"N" + b"\x85" * 100_000, "limits on nesting"),
        (b"N" + b"q\x01h\x01\x86" * 60, "limit"),
        (b"ctorch.jit._pickle\nbuild_intlist\n]q\x01(h\x01e\x85R", "contains itself"),
        (b"ctorch.jit._pickle\nbuild_intlist\n](Ne\x85R", "declared as int, but is none"),
    ],
    ids=["deep", "doubling", "cyclic", "mistyped"],
)
def test_bad_state(value, message):
    assert_refused(handwritten(ANY_FIELD, root=ROOT_WITH_A % value), message)


@pytest.mark.parametrize(("limit", "record"), [("TEXT_BYTES", "version"), ("DATA_BYTES", "data/0")])
def test_decompressed_size(good, monkeypatch, limit, record):
    monkeypatch.setattr(limits, limit, 2**20)
    assert_refused(zipped(records_of(good) | {record: bytes(2**22)}, zipfile.ZIP_DEFLATED), "limit")


def mutated_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(content)), rng.randrange(len(content))
        options = [b"", rng.randbytes(1), content[other : other + rng.randint(1, 12)]]
        content[at : at + rng.choice([0, 1, 1, 4])] = rng.choice(options)
    return bytes(content)


def mutated_words(rng, content):
    """Mostly still parses, and so reaches further than changed bytes do."""
    words = re.split(rb"(\w[\w.]*|\n *)" if rng.random() < 0.5 else rb"(\w+)", content)
    for _ in range(rng.randint(1, 2)):
        words[rng.randrange(1, len(words), 2)] = words[rng.randrange(1, len(words), 2)]
    return b"".join(words)


def fuzz(subject, seed, count):
    """Any failure is one of our errors, and whatever imports also verifies."""
    content, rng, refused = archive_of(subject), random.Random(seed), 0
    records = records_of(content)
    targets = [name for name in records if name.endswith((".py", "data.pkl")) and records[name]]
    for _ in range(count):
        name = rng.choice(targets)
        mutate = mutated_words if name.endswith(".py") and rng.random() < 0.8 else mutated_bytes
        changed = zipped(records | {name: mutate(rng, records[name])})
        try:
            imported(changed if rng.random() < 0.9 else mutated_bytes(rng, content))
        except verglas.Error:
            refused += 1
    return refused


SUBJECTS = [
    *(test_language.tuples, test_language.enums, test_language.classes, test_language.futures),
    *(test_language.refinement, test_language.conversions, test_language.reshapes_in_place),
    *(test_language.Defaults, test_language.Router),
    *(test_state.Assorted, test_state.Shared, test_state.Outer),
]


@pytest.mark.parametrize("subject", SUBJECTS)
def test_fuzzed(subject):
    assert 0 < fuzz(subject() if isinstance(subject, type) else subject, seed=0, count=150) < 150
