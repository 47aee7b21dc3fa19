"""Compression, denoising and faces, beside the NumPy, SciPy and scikit-learn lines that do the same."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import svds
from sklearn.datasets import load_sample_image
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import fewdims as fd
from benchmarks.survey.inputs import frame, table
from benchmarks.survey.measure import Call, Corner, Growth
from benchmarks.survey.methods import file_calls, size


def photo(height: int, width: int, colour: bool = True) -> np.ndarray:
    """A bundled photograph at this size, with a little grain so that enlarging it adds rank."""
    from PIL import Image

    image = Image.fromarray(load_sample_image("china.jpg")).resize((width, height))
    pixels = np.asarray(image if colour else image.convert("L"))
    return np.clip(pixels + np.random.default_rng(0).normal(0, 2, pixels.shape), 0, 255).astype(np.uint8)


def decibels(first: Any, second: Any) -> float:
    return float(20 * np.log10(255 / size(np.subtract(first, second, dtype=np.float64))))


def compression(make: Callable[[], np.ndarray], k: int | None, psnr: float | None = None) -> Iterator[Call]:
    """The figure is the PSNR. The peers work in single precision."""
    image = make()
    channels = np.moveaxis(np.atleast_3d(image), 2, 0)

    def rebuilt(factor: Callable[[np.ndarray], Any]) -> np.ndarray:
        factors, rank = [factor(channel.astype(np.float32)) for channel in channels], k
        if psnr is not None:
            left = np.cumsum(sum(s**2 for _, s, _ in factors)[::-1])[::-1] / image.size
            rank = int(np.sum(left > 255**2 / 10 ** (psnr / 10)))
        planes = [U[:, :rank] * s[:rank] @ Vt[:rank] for U, s, Vt in factors]
        return np.rint(np.stack(planes, axis=2)).clip(0, 255).astype(np.uint8).reshape(image.shape)

    solvers: dict[str, Any] = {"LAPACK": partial(np.linalg.svd, full_matrices=False)}
    if k is not None and 4 * k < min(image.shape[:2]):
        solvers = solvers if image.size < 1e6 else {}
        solvers["PROPACK"] = partial(svds, k=k, solver="propack", rng=0)
    peers = {name: partial(rebuilt, solver) for name, solver in solvers.items()}
    yield Call("compress", lambda: fd.compress(image, k, psnr=psnr).image, peers, partial(decibels, image))


def denoising(n_rows: int, n_columns: int, noise: Any, store: Any = np.asarray) -> Iterator[Call]:
    """The figure is the error that is left of noise of deviation 1. The peers are told that deviation."""
    rng = np.random.default_rng(5)
    rank = max(min(n_rows, n_columns) // 20, 2)
    signal = rng.standard_normal((n_rows, rank)) @ table(rank, n_columns)
    signal *= 3 / signal.std()
    X = store(signal + rng.standard_normal(signal.shape))
    short, long = sorted(signal.shape)

    def gains(values: np.ndarray) -> np.ndarray:
        squares, aspect = values**2 / long, short / long
        squares = squares[squares > (1 + aspect**0.5) ** 2]
        return np.sqrt((squares - aspect - 1) ** 2 - 4 * aspect) / squares

    def by_svd() -> np.ndarray:
        mean = np.asarray(X).mean(axis=0)
        U, s, Vt = np.linalg.svd(np.asarray(X) - mean, full_matrices=False)
        k = len(kept := gains(s))
        return U[:, :k] * (s[:k] * kept) @ Vt[:k] + mean

    def by_pca() -> np.ndarray:
        pca = PCA(svd_solver="covariance_eigh").fit(X)
        axes = pca.components_[: len(kept := gains(pca.singular_values_))]
        return (np.asarray(X) - pca.mean_) @ (axes.T * kept) @ axes + pca.mean_

    peers = {"NumPy's SVD": by_svd} if short > 50 or long < 1e5 else {}
    peers |= {"scikit-learn's PCA": by_pca} if n_rows >= n_columns else {}
    yield Call(
        "denoise", partial(fd.denoise, X, noise), peers, lambda found: size(np.asarray(found) - signal)
    )


def portraits(people: int, each: int, side: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Made-up faces: each person's own pattern, plus one for the sitting."""
    names, rng = np.arange(people * each) % people, np.random.default_rng(seed)
    patterns = table(200, side * side, power=0.3)
    patterns = (patterns - patterns.mean(axis=0)) * (np.arange(1, 201) ** -0.8)[:, None]
    own = np.random.default_rng(9).standard_normal((people, 200))[names]
    rows = (own + rng.standard_normal(own.shape)) @ patterns
    return np.clip(128 + 30 * rows / rows.std(), 0, 255).astype(np.uint8).reshape(-1, side, side), names


def faces(people: int, each: int, side: int, k: Any, method: str, *methods: str) -> Iterator[Call]:
    """A fit's figure is the share of new images that it names rightly."""
    (known, names), (new, _) = portraits(people, each, side), portraits(people, each, side, seed=1)

    def rows(images: np.ndarray) -> np.ndarray:
        return images.reshape(len(images), -1)

    def pipeline() -> Any:
        solver = "covariance_eigh" if len(known) > side**2 else "full" if k < 1 else "arpack"
        fisher = [LinearDiscriminantAnalysis("eigen")] * (method == "fisher")
        steps = PCA(k, svd_solver=solver), *fisher, KNeighborsClassifier(1, metric="cosine")
        return make_pipeline(*steps).fit(rows(known), names)

    def right(model: Any) -> float:
        return float(model.score(new if isinstance(model, fd.Eigenfaces) else rows(new), names))

    fit = partial(fd.Eigenfaces(k, method=method).fit, known, names)
    yield Call("fit", fit, {"pipeline": pipeline}, right)
    ours, peer = fit(), pipeline()
    pca, before_search = peer[0], peer[:-1]
    pairs: dict[str, tuple[Any, Any]] = {
        "predict": (partial(ours.predict, new), lambda: peer.predict(rows(new))),
        "predict one image": (partial(ours.predict, new[0]), lambda: peer.predict(rows(new[:1]))),
        "score": (partial(ours.score, new, names), lambda: peer.score(rows(new), names)),
        "match": (
            lambda: ours.match(new).images,
            lambda: peer[-1].kneighbors(before_search.transform(rows(new)))[1],
        ),
        "transform": (partial(ours.transform, new), lambda: pca.transform(rows(new))),
        "reconstruct": (
            partial(ours.reconstruct, new),
            lambda: pca.inverse_transform(pca.transform(rows(new))),
        ),
    }
    for name in methods:
        if name == "save and load":
            yield from file_calls(ours, peer, right)
        else:
            yield Call(name, pairs[name][0], {"pipeline": pairs[name][1]}, size)


def corner(name: str, calls: Callable[..., Iterator[Call]], *args: Any) -> Corner:
    return Corner(name, partial(calls, *args))


EVERYTHING = ("predict", "predict one image", "score", "match", "transform", "reconstruct", "save and load")

CORNERS = [
    corner("32 × 32 grey, k = 4", compression, partial(photo, 32, 32, False), 4),
    corner("256 × 256 grey, k = 20", compression, partial(photo, 256, 256, False), 20),
    corner("427 × 640, k = 50", compression, partial(photo, 427, 640), 50),
    corner("427 × 640, k = 400", compression, partial(photo, 427, 640), 400),
    corner("600 × 900, 30 dB", compression, partial(photo, 600, 900), None, 30),
    corner("2,000 × 3,000, k = 30", compression, partial(photo, 2_000, 3_000), 30),
    corner("50 × 8", denoising, 50, 8, "auto"),
    corner("2,000 × 60 frame", denoising, 2_000, 60, "auto", frame),
    corner("2M × 10", denoising, 2_000_000, 10, "auto"),
    corner("20,000 × 200 Fortran, known noise", denoising, 20_000, 200, 1.0, np.asfortranarray),
    corner("800 × 800", denoising, 800, 800, "auto"),
    corner("200 × 10,000", denoising, 200, 10_000, "auto"),
    corner("200 × 10,000, even noise", denoising, 200, 10_000, "even"),
    corner("20 faces of 16 × 16", faces, 4, 5, 16, 8, "fisher", "predict", "predict one image"),
    corner("600 faces of 80 × 80", faces, 60, 10, 80, 0.95, "fisher", *EVERYTHING),
    corner("10,000 faces of 24 × 24", faces, 500, 20, 24, 60, "eigen", "predict", "transform"),
]

GROWTHS = [
    Growth("lines of an image", lambda height: partial(fd.compress, photo(height, 500), 20), 500),
    Growth("rows to denoise", lambda n: partial(fd.denoise, table(n, 50)), 20_000),
    Growth("faces", lambda n: partial(fd.Eigenfaces(40).fit, *portraits(50, n // 50, 24)), 2_000),
]
