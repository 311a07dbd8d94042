"""The rule for every command that writes: replace only what is ours and unchanged, or safe elsewhere."""

import errno
import signal
import subprocess
import sys

import pytest

from ral_ray import UserError
from ral_ray.exported.destination import check_model_destination, model_draft
from ral_ray.util import files
from ral_ray.util.files import LEDGER, LocalFiles, output_file, publish_files


def write(path, content, **options):
    with output_file(path, **options) as file:
        file.write(content)


def export(folder, weights):
    with model_draft(folder) as draft:
        (draft / "code").mkdir(parents=True)
        (draft / "model.json").write_text("{}")
        (draft / "weights.safetensors").write_text(weights)


def test_a_file_is_replaced_until_somebody_changes_it(tmp_path):
    (file := tmp_path / "out.csv").touch()
    write(file, b"one")
    write(file, b"two")
    file.write_bytes(b"two, and my note")
    with pytest.raises(UserError, match="changed since"):
        write(file, b"three")
    assert file.read_bytes() == b"two, and my note"
    write(file, b"three", unsaved=lambda: None)
    assert {path.name for path in tmp_path.iterdir()} == {"out.csv", LEDGER}


def test_a_file_saved_while_the_command_runs_is_kept(tmp_path):
    with pytest.raises(UserError, match="changed since"), output_file(file := tmp_path / "out.csv"):
        file.write_text("mine")
    assert file.read_text() == "mine"


@pytest.mark.parametrize("ledger", ["", "[1]", '{"format": 2, "sha256": 1}'])
def test_a_damaged_ledger_vouches_for_nothing(tmp_path, ledger):
    write(file := tmp_path / "out.csv", b"one")
    (tmp_path / LEDGER).write_text(ledger)
    with pytest.raises(UserError):
        write(file, b"two")


def test_publishing_keeps_a_copy_of_what_people_wrote(tmp_path):
    folder = LocalFiles(tmp_path)
    assert publish_files(folder, {"tables/a.csv": b"1", "b.csv": b"1", "c.csv": b"1"}) == []
    (tmp_path / "tables/a.csv").write_bytes(b"edited")
    [kept] = publish_files(folder, {"tables/a.csv": b"2", "b.csv": b"2"}, obsolete=["c.csv", "d.csv"])
    assert [folder.read(name) for name in (kept, "tables/a.csv", "b.csv")] == [b"edited", b"2", b"2"]
    assert not (tmp_path / "c.csv").exists()


@pytest.mark.parametrize("name", ["code/mine.py", "model.json", "notes.txt"])
def test_a_model_that_somebody_has_worked_on_is_not_replaced(tmp_path, name):
    export(model := tmp_path / "model", "one")
    (model / "code/__pycache__").mkdir()
    (model / "code/__pycache__/x.pyc").write_text("left by MLflow")
    export(model, "two")
    (model / name).write_text("mine")
    with pytest.raises(UserError, match=f"'{name}' would be lost"):
        check_model_destination(model)


def test_a_model_with_no_ledger_is_copied_first(tmp_path, caplog):
    export(model := tmp_path / "model", "one")
    (model / LEDGER).unlink()
    (model / "code/mine.py").write_text("mine")
    export(model, "two")
    [copy] = tmp_path.glob("model-kept-*")
    assert (copy / "code/mine.py").read_text() == "mine" and str(copy) in caplog.text


@pytest.mark.parametrize(
    "error", [OSError(errno.ENOSPC, "No space left"), Exception("I/O error: No space left (os error 28)")]
)
def test_a_full_disk_is_named_and_leaves_the_old_model(tmp_path, error):
    export(model := tmp_path / "model", "one")
    with pytest.raises(UserError, match=r"cannot write .*No space left"), model_draft(model):
        raise error
    assert list(tmp_path.iterdir()) == [model] and (model / "weights.safetensors").read_text() == "one"


def test_a_model_is_replaced_where_names_cannot_be_swapped(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_exchanged", lambda *paths: False)
    export(model := tmp_path / "model", "one")
    export(model, "two")
    assert list(tmp_path.iterdir()) == [model] and (model / "weights.safetensors").read_text() == "two"


KILLED = """
import os, pathlib, signal, sys
from ral_ray.util import files

def die(*paths, swap=files._swap):
    if sys.argv[2] == "after":
        swap(*paths)
    os.kill(os.getpid(), signal.SIGKILL)

files._swap = die
with files.output_folder(pathlib.Path(sys.argv[1]), lambda folder: None) as draft:
    files.write_atomically(draft / "weights.safetensors", b"two")
"""


@pytest.mark.parametrize(("moment", "weights"), [("before", "one"), ("after", "two")])
def test_a_kill_leaves_a_whole_model_and_the_next_export_tidies_up(tmp_path, moment, weights):
    export(model := tmp_path / "model", "one")
    assert subprocess.run([sys.executable, "-c", KILLED, model, moment]).returncode == -signal.SIGKILL
    assert (model / "weights.safetensors").read_text() == weights
    export(model, "three")
    assert list(tmp_path.iterdir()) == [model]
