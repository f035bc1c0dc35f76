"""device="gpu", on a software device."""

import pickle

import numpy as np
import pytest
from networks import SOFTWARE_GPU
from transformer import write_for_gpu

import imk


def test_a_classifier_fits_and_predicts_on_a_gpu(paths, labels, tmp_path, monkeypatch):
    for name, value in SOFTWARE_GPU.items():
        monkeypatch.setenv(name, value)
    options = {"network": write_for_gpu(tmp_path / "net.onnx"), "features": "network", "centers": 8}
    classifier = imk.Classifier(device="gpu", **options).fit(paths, labels)
    classifier.save(tmp_path / "model.h5")
    on_gpu, on_cpu = (imk.load(tmp_path / "model.h5", device=device) for device in ("gpu", "cpu"))
    values = on_gpu.decision_function(paths)
    assert np.array_equal(values, pickle.loads(pickle.dumps(classifier)).decision_function(paths))
    assert np.array_equal(values[7:9], on_gpu.decision_function(paths[7:9]))
    assert 0 < np.abs(values - on_cpu.decision_function(paths)).max() < 0.05
    with pytest.raises(ValueError, match="cpu, gpu"):
        imk.load(tmp_path / "model.h5", device="cuda")
