"""A slow, obvious twin of each kernel, in float64."""

import numpy as np
from scipy import ndimage


def squared_distances(x, centres):
    return ((x[:, None].astype(float) - centres) ** 2).sum(2)


def lloyd_step(x, weights, centres):
    cells = squared_distances(x, centres).argmin(1)
    return np.array([np.average(x[cells == j], 0, weights[cells == j]) for j in range(len(centres))])


def gas_epoch(x, weights, centres, reach):
    ranks = squared_distances(x, centres).argsort(1).argsort(1)
    pulls = np.exp(-ranks / reach) * weights[:, None]
    return pulls.T @ x / pulls.sum(0)[:, None]


def outputs(network, x):
    scales = 1 if network.scales is None else network.scales
    stimuli = network.extents - network.gains * (scales * (x[:, None].astype(float) - network.centres) ** 2).sum(2)
    if hasattr(network, "slopes"):
        stimuli = stimuli + x @ network.slopes.T
    levels = -np.logaddexp(0, -stimuli) if network.activation == "sigmoid" else stimuli
    if network.sharp:
        levels = levels - levels.max(1, keepdims=True)
        levels = levels - np.logaddexp.reduce(levels, axis=1, keepdims=True) * network.numeric
    return np.exp(levels) @ network.outputs + network.biases


def loss(network, mapping, x, labels, weights, smoothing):
    x = x if mapping is None else x * mapping if mapping.ndim == 1 else x @ mapping.T
    scores = outputs(network, x)
    logs = scores - np.logaddexp.reduce(scores, axis=1, keepdims=True)
    targets = (
        np.eye(scores.shape[1])[labels] * (1 - smoothing)
        + smoothing * np.bincount(labels, weights, scores.shape[1]) / weights.sum()
    )
    return -np.mean(weights * (targets * logs).sum(1))


def kohonen(x, labels, rates, centres, owners, pairs):
    centres = centres.astype(float)
    for row, label, rate in zip(x, labels, rates, strict=True):
        distances = np.linalg.norm(centres - row, axis=1)
        two = distances.argsort()[:2]
        signs = np.where(owners[two] == label, 1.0, -1.0)
        if not pairs:
            signs[1] = 0
        elif signs.sum() == 2:
            signs *= 0.2
        elif signs.sum() or distances[two[0]] / distances[two[1]] <= 0.7 / 1.3:
            signs *= 0
        centres[two] += rate * signs[:, None] * (row - centres[two])
    return centres


def glvq_loss(x, labels, centres, owners):
    squares, own = squared_distances(x, centres), owners == labels[:, None]
    near, far = np.where(own, squares, np.inf).min(1), np.where(own, np.inf, squares).min(1)
    return np.mean(1 / (1 + np.exp(-15 * (near - far) / (near + far))))


def local(network, x, node):
    z = x - network.centres[node]
    if network.axes is not None:
        return z @ network.axes[node].T
    for i, angle in enumerate([] if network.angles is None else network.angles[node], 1):
        z[:, [0, i]] = z[:, [0, i]] @ [[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]
    return z


def node_levels(network, x):
    levels = []
    for node in range(len(network)):
        t = local(network, x, node) / network.widths[node]
        if network.transfer == "gaussian":
            levels.append(-(t**2).sum(1))
        elif network.transfer == "biradial":
            levels.append(-(np.logaddexp(0, -4 * (t + 1)) + np.logaddexp(0, 4 * (t - 1))).sum(1))
        else:
            excess = np.maximum(abs(t) - 1, 0).sum(1)
            levels.append(-(t**2).mean(1) - (excess > 0) * (1 + excess))
    return np.transpose(levels) + network.heights


def strokes(image, grid, span, blur):
    y, x = np.indices(image.shape) - (np.array(image.shape)[:, None, None] - 1) / 2
    cy, cx = (np.average(axis, weights=image) for axis in (y, x))
    (tall, both), (_, wide) = np.cov(y.ravel(), x.ravel(), aweights=image.ravel(), bias=True)
    places = np.indices(image.shape) + np.array([cy + 0 * y, cx + both / tall * y])
    upright = ndimage.map_coordinates(image.astype(float), places, order=1, mode="grid-constant")
    sizes = np.sqrt([tall, wide - both**2 / tall])
    spacings = span / grid * np.sqrt(sizes * 0.2 * max(image.shape))
    gy, gx = (ndimage.sobel(upright, axis, mode="constant") for axis in (0, 1))
    gradient = gx * spacings[1] / spacings[0] + 1j * gy
    planes = []
    for direction in np.arange(8) * np.pi / 4:
        off = np.abs(np.angle(gradient * np.exp(-1j * direction)))
        planes.append(abs(gradient) * np.sin(np.maximum(np.pi / 4 - off, 0)) / np.sin(np.pi / 4))
    points = np.arange(grid)[:, None] - (grid - 1) / 2
    down, across = (
        np.exp(-0.5 * ((points - at / step) / blur) ** 2) for at, step in zip((y[:, 0], x[0]), spacings, strict=True)
    )
    pooled = np.einsum("ay,dyx,bx->adb", down, planes, across).ravel()
    return np.sqrt(pooled / pooled.sum())
