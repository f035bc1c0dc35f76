"""Axes for each center, fixed kernel weights, and shards that hold cells as components of 4 bits."""

import shutil
import signal
import tarfile

import h5py
import numpy as np
import pytest
from interruptions import traced
from networks import GRID, NORMALIZATION, SIDE, cells_of, write_network
from PIL import Image
from test_discriminative import CHOSEN, inner_scores, marked, noise, sureness_on_new_noise
from test_whitening import exported, squared_distances
from tools import SMALL, images_of, imk, outputs, refusal, results, rows, scores, stamps, write_manifest

AXES = ["--center-components", "3:discriminative=2"]


@pytest.fixture
def light(tmp_path):
    """The network preset, with so few components and axes that the tiny network's six channels are reduced."""
    network = write_network(tmp_path / "tiny.onnx", ["map", "tokens"])
    return [*SMALL, "--folds", 2, "--network", network, *NORMALIZATION, "--cell-components", 5, *AXES]


def with_split(corpus, path):
    table = [(image, image.parent.name, "train" if i % 3 else "test") for i, image in enumerate(images_of(corpus))]
    return write_manifest(path, ["path", "label", "split"], table)


def blocky_images(folder, count, seed):
    blocks = np.random.default_rng(seed).integers(256, size=(count, GRID, GRID, 3), dtype="u1")
    images = blocks.repeat(SIDE // GRID, 1).repeat(SIDE // GRID, 2)
    for number, pixels in enumerate(images):
        (folder / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / "ab"[number % 2] / f"{seed}-{number}.png")
    return images


def stored_images(run):
    return sum(len(h5py.File(path)["content"]) for path in run.glob("features/*"))


def test_the_documented_recipe_restores_a_shards_cells(tmp_path, light, run):
    images = blocky_images(tmp_path / "blocks", 40, seed=0)
    imk("extract", tmp_path / "blocks", "-o", run, *light)
    with h5py.File(run / "index.h5") as index, h5py.File(run / "basis.h5") as bases:
        number_of = {c: int(p.split("-")[1][:-4]) for c, p in zip(index["content"], index["path"].asstr())}
        basis = bases[f"0/{list(bases['0/types'].asstr()).index('network:tokens')}"]
        center, axes = basis["center"][()], basis["axes"][()]
    errors = []
    for path in run.glob("features/*"):
        with h5py.File(path) as shard:
            group = shard["network:tokens"]
            assert group["descriptors"].shape[1] == 3 and "positions" not in group and len(group["grid"]) == GRID**2
            packed, deviations = group["descriptors"][()], group["deviations"][()]
            codes = np.stack([packed & 15, packed >> 4], axis=-1).reshape(len(packed), -1)[:, : len(deviations)]
            cells = center + (group["levels"][()][codes] * deviations) @ axes.T
            exact = np.vstack([cells_of(images[number_of[content]]) for content in shard["content"]])
            errors.append(cells - exact / np.linalg.norm(exact, axis=1, keepdims=True))
            assert shard["opponent-jets/descriptors"].dtype == shard["opponent-jets/positions"].dtype == "f2"
    assert len(np.vstack(errors)) == 40 * GRID**2 and (np.vstack(errors) ** 2).sum(1).mean() < 0.02


def test_the_same_bytes_on_any_ranks_from_a_tar_and_after_a_kill(corpus, light, tmp_path, run):
    unbroken = traced("run", corpus, "-o", run, *light, "--threads", 1)
    assert results(run)["accuracy"] > 0.6 and stored_images(run) == 96
    for kind in ("shard", "axes"):
        killed = ["run", corpus, "-o", tmp_path / kind, *light, "--threads", 1]
        traced(*killed, stop=(1 + [done for done, _ in unbroken].index(kind), signal.SIGKILL))
        imk(*killed)
    imk("run", corpus, "-o", tmp_path / "ranks", *light, "--threads", 2, ranks=3, env={"IMK_TEST_NODE_SIZE": "2"})
    for other in ("shard", "axes", "ranks"):
        assert outputs(tmp_path / other) == outputs(run)
        assert (tmp_path / other / "model.h5").read_bytes() == (run / "model.h5").read_bytes()
    with tarfile.open(tmp_path / "all.tar.gz", "w:gz") as tar:
        tar.add(corpus, "images")
    imk("run", tmp_path / "all.tar.gz", "-o", tmp_path / "tar", *light, ranks=2)
    assert scores(tmp_path / "tar") == scores(run)


@pytest.mark.parametrize("options", ["", "--solver nystrom --landmarks 5", "--centers-from one-vs-rest"])
def test_a_model_describes_an_image_as_its_shard_and_its_evidence_adds_up(corpus, light, tmp_path, run, options):
    sheet = with_split(corpus, tmp_path / "all.csv")
    imk("run", sheet, "-o", run, *light, "--features", "network", "--model-precision", 32, *options.split())
    imk("predict", run / "model.h5", sheet, "-o", tmp_path / "out.csv", "--explain", tmp_path / "why", ranks=2)
    ours = {row["path"]: row for row in rows(tmp_path / "out.csv")}
    for held_out in rows(run / "predictions.csv"):
        row = ours[held_out["path"]]
        assert (row["predicted"], row["score"]) == (held_out["predicted"], held_out["score"])
        parts = sum(float(row[name]) for name in ("points_share", "pooled_share", "bias"))
        assert parts == pytest.approx(float(row["score"]), abs=1e-3)


def test_a_folder_keeps_its_bases_while_they_suit_its_images(tmp_path, light, run):
    def extracted(*corpora):
        before = stored_images(run)
        imk("extract", *(tmp_path / name for name in corpora), "-o", run, *light)
        return stored_images(run) - before

    for seed, (name, count) in enumerate({"trial": 10, "first": 140, "more": 600, "other": 80}.items()):
        blocky_images(tmp_path / name, count, seed)
    assert extracted("trial") == 10
    assert extracted("trial", "first") == 150  # ten images are too few for a basis of so many
    assert extracted("trial", "first", "more") == 600
    assert extracted("other") == 80 and h5py.File(run / "basis.h5")["count"][0] == 3
    assert extracted("first", "more") == 0


def test_unreadable_images_and_bags_have_their_place_in_the_sample(own_corpus, light, tmp_path, run):
    images = images_of(own_corpus)
    images[0].write_bytes(images[0].read_bytes()[:700])
    imk("run", own_corpus, "-o", run, *light)
    assert (results(run)["images"], results(run)["skipped"]) == (95, 1)
    table = [(image, image.parent.name, f"bag{i // 2}") for i, image in enumerate(images)][2:]
    sheet = write_manifest(tmp_path / "bags.csv", ["path", "label", "pair"], table)
    imk("run", sheet, "-o", tmp_path / "bags", *light, "--bag-column", "pair", ranks=2)
    assert results(tmp_path / "bags")["accuracy"] > 0.6 and stored_images(tmp_path / "bags") == 47


def test_an_update_keeps_the_axes_and_the_bases(own_corpus, light, tmp_path, run):
    def kept(folder):
        with h5py.File(folder / "model.h5") as model:
            vocabularies = model["parts/0/vocabularies"]
            axes = [own["axes/steps"][()].tobytes() for name, own in vocabularies.items() if name != "count"]
            return axes, model["bases/0/axes"][()].tobytes()

    imk("run", own_corpus, "-o", run, *light, "--limit", 80)
    imk("extract", own_corpus, "-o", tmp_path / "later", *light, "--limit", "all")
    shutil.rmtree(tmp_path / "later/features")
    (tmp_path / "later/basis.h5").unlink()
    imk("train", tmp_path / "later", "--from", run / "model.h5")
    assert kept(tmp_path / "later") == kept(run) and any(kept(run)[0])
    shards = stamps(tmp_path / "later/features")
    imk("evaluate", tmp_path / "later")
    assert stamps(tmp_path / "later/features") == shards


def test_the_preset_goes_on_with_shards_as_the_last_release_stored_them(corpus, tmp_path, run):
    arguments = ["extract", corpus, "-o", run, "--preset", "network", "--network", write_network(tmp_path / "net.onnx")]
    imk(*arguments, "--max-points", 1200, "--cell-components", "all", "--descriptor-bits", 32)
    assert "extracting" not in imk(*arguments).stderr
    assert "extracting 96" in imk(*arguments, "--descriptor-bits", 16).stderr


def test_more_components_than_the_shards_hold_are_refused(corpus, light, run):
    assert "--cell-components 6" in refusal("run", corpus, "-o", run, *light, "--components", 6)


def test_the_kernel_compares_selections_along_their_leading_axes(corpus, run):
    fold = exported(corpus, run, "--center-components", 4)
    selected = np.array([points[squared_distances(fold["centers"], points).argmin(1)] for points in fold["sets"]])
    assert fold["axes"].shape == (*fold["centers"].shape, 4)
    projected = np.einsum("icd,cdk->ick", selected, fold["axes"])
    terms = np.exp(-squared_distances(projected, projected) / (2 * fold["sigma"] ** 2))
    assert fold["gram"] == pytest.approx(terms.mean(-1), abs=1e-3)
    train = fold["train"] == 1
    for center in range(len(fold["centers"])):
        best = np.linalg.eigvalsh(np.cov(selected[train, center].T, bias=True))[-4:].sum()
        assert projected[train, center].var(0).sum() > 0.95 * best


def test_axes_that_saw_random_labels_flatter_nothing(tmp_path, run):
    imk("run", noise(tmp_path / "noise.h5", 300), "-o", run, *CHOSEN, "--centers", 128, "--center-components", 1)
    assert 0.4 < results(run)["accuracy"] < 0.6 and np.mean(inner_scores(run)) < 0.59
    assert sureness_on_new_noise(run) < 0.62


def test_two_axes_by_class_keep_rare_evidence(tmp_path, run):
    sets = marked(tmp_path / "marked.h5", np.arange(120) % 3, clutter=200)
    imk("run", sets, "-o", run, *CHOSEN, "--centers", 6, "--center-components", 2)
    assert results(run)["accuracy"] > 0.95


def test_the_fixed_weight_is_divided_among_the_discriminative_kernels(corpus, light, tmp_path):
    def weights(share):
        imk("run", corpus, "-o", tmp_path / "run", *light, "--sigma", 1, "--fixed-weight", share, "--no-report")
        return results(tmp_path / "run")["folds"][0]["weights"]

    learned, mixed = weights(0), weights(0.4)
    expected = {name: 0.6 * weight + 0.2 * name.endswith(":discriminative") for name, weight in learned.items()}
    assert mixed == pytest.approx(expected)
