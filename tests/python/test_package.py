"""imk.run, the installation, and the manual's examples."""

import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import imk
import pytest
from interruptions import continue_once_signalled, paused_process, signal_after, until
from tools import ROOT, call, outputs, results, stamps

SMALL = dict(image_size="large", centers=24, max_points=40, cluster_iterations=8)
PACKAGE = Path(imk.__file__).parent


def test_run_shows_progress_and_returns_the_programs_results(corpus, reference, run, capsys):
    found = imk.run(corpus, run, ranks=2, sigma=[0.35, 0.7, 1.4], no_report=True, balance=False, **SMALL)
    assert "2 ranks" in capsys.readouterr().err and not (found.folder / "report.html").exists()
    assert found == results(reference) and f"{found.accuracy:.4f}" in repr(found)


def test_names_stay_text_in_a_notebook(corpus, tmp_path, run):
    for name, source in zip(("<b>$1 &", "plain"), corpus.iterdir()):
        shutil.copytree(source, tmp_path / "-corpus" / name)
    assert "<td>&lt;b&gt;$1 &amp;</td>" in imk.run([tmp_path / "-corpus"], run, quiet=True, **SMALL)._repr_html_()


@pytest.mark.parametrize(
    "options, error, words",
    [
        ({"ranks": 0}, ValueError, "ranks"),
        ({"ranks": "2"}, TypeError, "ranks"),
        ({"max_point": 1}, TypeError, "did you mean 'max_points'"),
        ({"balance": "no"}, TypeError, "balance"),
        ({"preset": "best", "ranks": 2}, ValueError, "^preset 'best'"),
    ],
)
def test_run_names_what_is_wrong(corpus, run, options, error, words):
    with pytest.raises(error, match=words):
        imk.run(corpus, run, **options)


@pytest.mark.parametrize("ranks", [1, 2])
def test_ctrl_c_stops_a_run_resumably(corpus, reference, run, ranks):
    script = f"import imk; imk.run({str(corpus)!r}, {str(run)!r}, ranks={ranks}, **{SMALL})"
    pausing = {**os.environ, **signal_after(5, signal.SIGSTOP)}
    caller = subprocess.Popen(
        [sys.executable, "-c", script], env=pausing, stderr=subprocess.PIPE, start_new_session=True
    )
    rank = until(lambda: paused_process("--full", str(run)), "the job to pause")
    os.killpg(caller.pid, signal.SIGINT)  # as a terminal does
    continue_once_signalled(rank, signal.SIGUSR1)
    assert b"KeyboardInterrupt" in caller.communicate(timeout=300)[1]
    shards = stamps(run / "features")
    assert shards and not (run / "results.json").exists()
    imk.run(corpus, run, quiet=True, **SMALL)
    assert outputs(run) == outputs(reference) and shards.items() <= stamps(run / "features").items()


def test_the_public_names_are_few_and_typed(tmp_path):
    assert dir(imk) == ["Classifier", "IntermediateMatchingKernel", "extract", "load", "open", "run"]
    (tmp_path / "user.py").write_text("import imk\nimk.load(3)\n")
    assert "incompatible type" in call([sys.executable, "-m", "mypy", "user.py"], status=1, cwd=tmp_path).stdout


def test_a_missing_library_gives_the_command_that_installs_it(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "imk")
    for binary in (copy / "bin/imk", *copy.glob("_core*.so")):
        binary.write_bytes(binary.read_bytes().replace(b"libhwy.so", b"libhwX.so"))
    for use in ("import imk; imk.load", "from imk._installation import main; main()"):
        message = call([sys.executable, "-c", use], status=1, cwd=tmp_path).stderr
        assert re.search(r"missing: libhwX.*\n +sudo apt-get install .*libhwy-dev", message)
    configure = ["cmake", "-S", ROOT, "-B", tmp_path / "build", "-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON"]
    assert re.search("sudo apt-get install .*libopenmpi-dev", call(configure, status=1).stderr)


def test_the_manuals_examples_run(corpus, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    assert len(examples) >= 4
    (tmp_path / "photos").symlink_to(corpus)
    call([sys.executable, "-W", "error::UserWarning", "-c", "\n".join(examples)], cwd=tmp_path)
    assert len(imk.load(tmp_path / "model.h5").classes_) == 4
