"""Builds and file systems that take minutes to set up."""

import shutil

import pytest
from networks import write_network
from nfs import on_nfs
from tools import IMK, ROOT, SMALL, call, results

pytestmark = pytest.mark.testbed


def test_two_clients_of_nfs_see_what_the_other_makes(corpus, tmp_path):
    options = " ".join(SMALL) + " --folds 2 --checkpoint-seconds 0"
    on_nfs(
        tmp_path,
        f"""
        on_both a b {IMK} run {corpus} -o new/run {options}
        on_both a b {IMK} predict new/run {corpus} -o labels/new.csv
        test "$(ls -A labels)" = new.csv
        on_both b a {IMK} extract {corpus} -o staged {options}
        on_both a b {IMK} cluster staged
        on_both b a {IMK} evaluate staged
        on_both a b {IMK} train staged
        on_both b a {IMK} predict staged {corpus} -o labels/staged.csv
        cmp new/run/predictions.csv staged/predictions.csv
        cmp labels/new.csv labels/staged.csv
        """,
    )


def test_the_route_without_root_builds_installs_and_runs(corpus, tmp_path):
    if not shutil.which("micromamba"):
        pytest.skip("micromamba is not installed")
    prefix, build = tmp_path / "conda", tmp_path / "build"
    call(["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--file", ROOT / "environment.yml"])
    inside = ["env", "-u", "CXX", "micromamba", "run", "--prefix", prefix]
    call([*inside, "cmake", "-S", ROOT, "-B", build, f"-DCMAKE_PREFIX_PATH={prefix}"])
    call([*inside, "cmake", "--build", build, "-j", 2], timeout=3600)
    call([*inside, "cmake", "--install", build, "--prefix", prefix])
    shutil.rmtree(build)
    network = ["--network", write_network(tmp_path / "tiny.onnx")]
    for name, options in (("plain", []), ("cells", network)):
        call([*inside, "mpirun", "-n", 2, "imk", "run", corpus, "-o", tmp_path / name, *SMALL, *options])
    assert results(tmp_path / "plain")["accuracy"] > 0.7
    assert "network:map" in results(tmp_path / "cells")["folds"][0]["weights"]


def test_the_build_for_simgrid_runs_and_has_no_engine(corpus, tmp_path, run):
    if not shutil.which("smpirun"):
        pytest.skip("SimGrid is not installed")
    build = ROOT / "build-simgrid-check"
    call(["cmake", "-S", ROOT, "-B", build, "-DIMK_SIMGRID=ON", "-DIMK_NETWORKS=OFF", "-DIMK_WARNINGS_AS_ERRORS=ON"])
    call(["cmake", "--build", build, "-j", 2], timeout=3600)
    simulated = [ROOT / "jobs/simulate.sh", "-n", 2, build / "imk", "run", corpus, "-o", run]
    assert "Accuracy" in call([*simulated, *SMALL]).stdout
    assert "get-engine.sh" in call(["bash", "-c", '! "$@" 2>&1', "bash", *simulated, "--network", __file__]).stdout
