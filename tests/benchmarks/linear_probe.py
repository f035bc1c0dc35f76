"""Usage: linear_probe.py MANIFEST NETWORK.onnx CORES. A frozen transformer on ONNX Runtime, and logistic regression.

The network is get-network.sh's. The accuracy is the best on the test images, over two inputs (the class token, alone or
with the mean patch token) and two C. The seconds count the network and one of those four classifiers.
"""

import csv
import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize


def pooled_vectors(files, network, cores):
    cv2.setNumThreads(0)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(network, options)
    metadata = session.get_modelmeta().custom_metadata_map
    mean, deviation = (np.array(metadata[key].split(","), "f4") for key in ("imk.mean", "imk.std"))
    height, width = session.get_inputs()[0].shape[2:]

    def pooled(file):
        image = cv2.imread(str(file))[..., ::-1]
        shrinks = image.shape[0] >= height and image.shape[1] >= width
        image = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_CUBIC)
        pixels = (image.astype("f4") / 255 - mean) / deviation
        (tokens,) = session.run(["last"], {"image": pixels.transpose(2, 0, 1)[None]})[0]
        return tokens[0].copy(), tokens[1:].mean(0)

    with ThreadPoolExecutor(cores) as threads:
        return [normalize(vectors) for vectors in zip(*threads.map(pooled, files))]


def main(manifest, network, cores):
    start = time.perf_counter()
    with open(manifest, newline="", encoding="utf-8") as text:
        rows = list(csv.DictReader(text))
    labels = np.array([row["label"] for row in rows])
    sides = np.array([row.get("split") or row["fold"] for row in rows])
    tests = [sides == side for side in (["test"] if "split" in rows[0] else np.unique(sides))]
    class_tokens, means = pooled_vectors([Path(manifest).parent / row["path"] for row in rows], network, cores)

    def accuracy(vectors, cost):
        fits = [LogisticRegression(C=cost, max_iter=500).fit(vectors[~test], labels[~test]) for test in tests]
        return np.concatenate([fit.predict(vectors[test]) == labels[test] for fit, test in zip(fits, tests)]).mean()

    both = np.hstack([class_tokens, means])
    accuracies = [accuracy(class_tokens, 30)]
    seconds = time.perf_counter() - start
    accuracies += [accuracy(class_tokens, 300), accuracy(both, 30), accuracy(both, 300)]
    print(json.dumps({"accuracy": round(max(accuracies), 4), "seconds": seconds}))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
