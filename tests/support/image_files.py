"""Folders of images, and small networks that classify them."""

import netx_files
import numpy as np
from PIL import Image

import lava_reject as lr

NUMBERS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")


def write_images(folder, data, names=range(10), save=Image.Image.save, file="{}.png".format):
    """Files whose order, when read, is that of the rows."""
    for row, (pixels, label) in enumerate(zip(data.inputs, data.labels, strict=True)):
        path = folder / str(names[label]) / file(row)
        path.parent.mkdir(parents=True, exist_ok=True)
        save(Image.fromarray(pixels), path)
    return folder


def linear_net(path, inputs, labels):
    """A NetX file of one layer, fitted by ridge regression."""
    x = inputs.reshape(len(inputs), -1) / inputs.max()
    targets = np.eye(labels.max() + 1)[labels]
    weights = np.linalg.solve(x.T @ x + 5 * np.eye(x.shape[1]), x.T @ (targets - targets.mean())).T
    return netx_files.write(path, netx_files.dense(np.rint(127 * weights / np.abs(weights).max())))


def recorded(network, data, folder, **options):
    """The log of a recording, under a new name."""
    output = folder / f"{len(list(folder.glob('*.h5')))}.h5"
    return lr.ProbeLog.open(lr.record(network, data, output, **options).log)
