"""Usage: fashion_mnist.py SOURCE SHARDS. Writes Fashion-MNIST's IDX files as tar shards of PGM images."""

import gzip
import io
import sys
import tarfile
from pathlib import Path

CLASSES = ["t-shirt", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "ankle-boot"]
SIDE, SHARD_IMAGES = 28, 5000
LABEL_HEADER, IMAGE_HEADER = 8, 16


def write_split(source: Path, prefix: str, split: str, shards: Path) -> None:
    labels = gzip.decompress((source / f"{prefix}-labels-idx1-ubyte.gz").read_bytes())[LABEL_HEADER:]
    pixels = gzip.decompress((source / f"{prefix}-images-idx3-ubyte.gz").read_bytes())[IMAGE_HEADER:]
    for first in range(0, len(labels), SHARD_IMAGES):
        with tarfile.open(shards / f"{split}-{first // SHARD_IMAGES:02}.tar", "w", format=tarfile.USTAR_FORMAT) as tar:
            for number in range(first, min(len(labels), first + SHARD_IMAGES)):
                start, end = number * SIDE**2, (number + 1) * SIDE**2
                image = f"P5 {SIDE} {SIDE} 255\n".encode() + pixels[start:end]
                member = tarfile.TarInfo(f"{split}/{CLASSES[labels[number]]}/{number:05}.pgm")
                member.size = len(image)
                tar.addfile(member, io.BytesIO(image))


def main(source: Path, shards: Path) -> None:
    unfinished = shards.with_name(shards.name + ".unfinished")
    unfinished.mkdir(parents=True, exist_ok=True)
    write_split(source, "train", "train", unfinished)
    write_split(source, "t10k", "test", unfinished)
    unfinished.rename(shards)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
