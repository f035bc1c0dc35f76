"""Sets of patches, as the files that pathology tools write."""

import h5py
import numpy as np

GRID, PATCH = 25, 256


def planted_sets(count, patches=500, width=40, rare=1, seed=0):
    """Each set mixes the same kinds of patch in its own shares. Odd ones hold a rare kind, in the rows returned."""
    kinds = np.random.default_rng(0).normal(size=(9, width))
    random = np.random.default_rng(seed + 1)
    sets, planted = [], []
    for number in range(count):
        own = random.choice(8, size=patches, p=random.dirichlet(np.ones(8)))
        planted.append(random.choice(patches, size=rare * (number % 2), replace=False))
        own[planted[-1]] = 8
        values = kinds[own] + 0.6 * random.normal(size=(patches, width)) + 0.1 * random.normal(size=width)
        sets.append(values.astype("f2").astype("f4"))
    return sets, [("normal", "tumor")[number % 2] for number in range(count)], planted


def coordinates_of(count):
    return 10_000 + PATCH * np.stack([np.arange(count) % GRID, np.arange(count) // GRID], axis=1)


def write_slide(path, values, name="features", **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, values)
        return path
    with h5py.File(path, "w") as file:
        file.create_dataset(name, data=values, **options)
        file["coords"] = coordinates_of(values.shape[-2])
    return path


def write_folders(folder, sets, labels, suffix=".npy"):
    for number, (values, label) in enumerate(zip(sets, labels)):
        write_slide(folder / label / f"{number:03}{suffix}", values)
    return folder
