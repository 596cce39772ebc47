import math

import numpy as np

import surefold as sf
from corpus.registry import program


def photo(rng, *channels):
    return rng.integers(0, 256, (13, 71, *channels), np.uint8)


@program(lambda rng: (photo(rng, 3),))
def grayscale(rgb):
    height, width, channels = rgb.shape
    assert channels == 3
    gray = np.empty((height, width), np.uint8)
    for y in sf.prange(height):
        for x in range(width):
            gray[y, x] = (77 * rgb[y, x, 0] + 150 * rgb[y, x, 1] + 29 * rgb[y, x, 2] + 128) >> 8
    return gray


@program(lambda rng: (photo(rng), np.array([[0, -1, 0], [-1, 5, -1], [0, -1, 0]], np.int16)))
def sharpen(image, weights):
    kh, kw = weights.shape
    out = np.zeros((image.shape[0] - kh + 1, image.shape[1] - kw + 1), np.uint8)
    for y in sf.prange(out.shape[0]):
        for x in range(out.shape[1]):
            total = 0
            for dy in range(kh):
                for dx in range(kw):
                    total += image[y + dy, x + dx] * weights[dy, dx]
            out[y, x] = min(max(total, 0), 255)
    return out


def clamped(image, y, x):
    return image[min(max(y, 0), image.shape[0] - 1), min(max(x, 0), image.shape[1] - 1)]


@program(lambda rng: (photo(rng),))
def sobel(image):
    edges = np.empty(image.shape, np.uint8)
    for y in sf.prange(image.shape[0]):
        for x in range(image.shape[1]):
            gx = gy = 0
            for offset, weight in ((-1, 1), (0, 2), (1, 1)):
                gx += weight * (clamped(image, y + offset, x + 1) - clamped(image, y + offset, x - 1))
                gy += weight * (clamped(image, y + 1, x + offset) - clamped(image, y - 1, x + offset))
            edges[y, x] = sf.saturate(math.sqrt(gx * gx + gy * gy), np.uint8)
    return edges


@program(lambda rng: (photo(rng)[:8, :40],))
def median_filter(image):
    out = image.copy()
    for y in sf.prange(1, image.shape[0] - 1):
        window = np.empty(9, image.dtype)
        for x in range(1, image.shape[1] - 1):
            for dy in range(3):
                for dx in range(3):
                    window[3 * dy + dx] = image[y + dy - 1, x + dx - 1]
            for i in range(1, 9):
                value = window[i]
                j = i
                while j > 0 and window[j - 1] > value:
                    window[j] = window[j - 1]
                    j -= 1
                window[j] = value
            out[y, x] = window[4]
    return out


@program(lambda rng: (photo(rng) // 3,))
def equalise(image):
    height, width = image.shape
    counts = np.zeros(256, np.int64)
    for y in sf.prange(height):
        for x in range(width):
            counts[image[y, x]] += 1
    table = (np.cumsum(counts) * 255 // image.size).astype(np.uint8)
    out = np.empty_like(image)
    for y in sf.prange(height):
        for x in range(width):
            out[y, x] = table[image[y, x]]
    return out


@program(lambda rng: (photo(rng),))
def summed_area_table(image):
    height, width = image.shape
    table = np.zeros((height + 1, width + 1), np.uint32)
    for y in sf.prange(height):
        for x in range(width):
            table[y + 1, x + 1] = table[y + 1, x] + image[y, x]
    for x in sf.prange(1, width + 1):
        for y in range(height):
            table[y + 1, x] += table[y, x]
    return table


@program(lambda rng: (rng.random((9, 17), np.float32), 14, 41), indirect=("image[y0, x0]", "image[y1, x0]"))
def resize_bilinear(image, height, width):
    rows, cols = image.shape
    out = np.empty((height, width), np.float32)
    for i in sf.prange(height):
        y = i * (rows - 1) / (height - 1)
        y0 = int(math.floor(y))
        y1 = min(y0 + 1, rows - 1)
        for j in range(width):
            x = j * (cols - 1) / (width - 1)
            x0 = int(x)
            x1 = min(x0 + 1, cols - 1)
            top = image[y0, x0] * (1 - (x - x0)) + image[y0, x1] * (x - x0)
            bottom = image[y1, x0] * (1 - (x - x0)) + image[y1, x1] * (x - x0)
            out[i, j] = top + (bottom - top) * (y - y0)
    return out


@program(lambda rng: (rng.normal(size=(3, 10, 71)).astype(np.float32),))
def max_pool(maps):
    channels, height, width = maps.shape
    out = np.empty((channels, height // 2, width // 2), maps.dtype)
    for c in sf.prange(channels):
        for y in range(height // 2):
            for x in range(width // 2):
                out[c, y, x] = maps[c, 2 * y : 2 * y + 2, 2 * x : 2 * x + 2].max()
    return out


@program(lambda rng: (photo(rng), photo(rng), 96))
def blend(front, back, alpha):
    assert front.shape == back.shape
    return ((front * alpha + back * (255 - alpha)) // 255).astype(np.uint8)
