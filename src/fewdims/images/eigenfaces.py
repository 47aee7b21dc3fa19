"""The estimator that recognises faces."""

from numbers import Real
from typing import Literal, NamedTuple, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from fewdims.base import Projector, Reducer, aligned, check_choice, refusal
from fewdims.base.state import Choice, Floats, Integers, Labels, Length, ListOf, OrNone, Record, State
from fewdims.matrix import InMemory, Matrix, as_matrix, blocks, require_finite, require_in_memory
from fewdims.messages import Message, Parameter
from fewdims.model_selection.targets import accuracy, as_labels, class_indices, distinct_labels
from fewdims.typing import FloatArray, MatrixLike

from .face_space import FaceSpace, held_out_threshold
from .pixels import Images, grey_stack, is_table, white

# Images this many times brighter or darker than the fitted ones have another value for white.
_OTHER_SCALE = 16


class Matches(NamedTuple):
    """The nearest known image of each image.

    Attributes
    ----------
    names : ndarray of shape (n_images,)
        The person in the known image.
    distances : ndarray of shape (n_images,)
        From 0 to 2.
    images : ndarray of shape (n_images,)
        The position of the known image among those that were fitted.
    """

    names: np.ndarray
    distances: np.ndarray
    images: np.ndarray


class Eigenfaces(ClassifierMixin, Reducer):
    """Face recognition by eigenfaces or Fisherfaces: name the person by the nearest known image.

    Faces must be cropped and aligned alike.

    Parameters
    ----------
    n_components : int, float or None, default=0.95
        The eigenfaces to keep: a number, an explained variance ratio, or all.
    method : {"fisher", "eigen"}, default="fisher"
        Compare images on the discriminant axes of the people (Fisherfaces), or on the eigenfaces themselves.
    threshold : float or "auto", optional
        An image farther than this from every known one is a stranger's. Distances lie between 0 and 2.
        "auto" takes the distance that accepts 95% of held-out images of the known people.
    stranger : str, default="unknown"
        What ``predict`` calls a stranger.

    Attributes
    ----------
    classes_ : ndarray
        The people.
    mean_face_ : ndarray of shape ``image_shape_``
    eigenfaces_ : ndarray of shape (n_components_, *image_shape_)
    fisherfaces_ : ndarray of shape (n_axes, *image_shape_), or None
    explained_variance_ratio_ : ndarray of shape (n_components_,)
    method_ : str
        "eigen" also where Fisherfaces cannot be had: for one person, or one image of each.
    threshold_ : float or None
    image_shape_ : tuple
    n_components_ : int

    References
    ----------
    Turk and Pentland (1991). Eigenfaces for recognition. Journal of Cognitive Neuroscience 3(1).

    Belhumeur, Hespanha and Kriegman (1997). Eigenfaces vs. Fisherfaces. IEEE Transactions on Pattern Analysis
    and Machine Intelligence 19(7).

    Examples
    --------
    >>> import fewdims as fd
    >>> from sklearn.datasets import load_digits
    >>> digits = load_digits()
    >>> model = fd.Eigenfaces().fit(digits.images[:900], digits.target[:900])
    >>> model.score(digits.images[900:], digits.target[900:]) > 0.85
    True
    """

    _state = State(
        space=Record(
            FaceSpace,
            mean=Floats("d"),
            eigenfaces=Floats("k d"),
            explained_variance_ratio=Floats("k"),
            fisher=OrNone(Floats("k f")),
            gallery=Floats("n f"),
        ),
        codes=Integers("n", into="c"),
        white=float,
        brightest=float,
        classes_=Labels("c"),
        explained_variance_ratio_=Floats("k"),
        method_=Choice("fisher", "eigen"),
        threshold_=OrNone(float),
        image_shape_=ListOf(int, of=tuple),
        n_components_=Length("k"),
    )

    def __init__(
        self,
        n_components: int | float | None = 0.95,
        *,
        method: Literal["fisher", "eigen"] = "fisher",
        threshold: float | Literal["auto"] | None = None,
        stranger: str | int = "unknown",
    ) -> None:
        self.n_components = n_components
        self.method = method
        self.threshold = threshold
        self.stranger = stranger

    def fit(self, X: Images, y: MatrixLike) -> Self:
        """Learn the known people.

        Parameters
        ----------
        X : images
            Arrays, Pillow images or paths, all of one size, or rows of pixels. Colour becomes grey.
        y : array of shape (n_images,)
            The name of the person in each.

        Returns
        -------
        self
        """
        check_choice("method", self.method, ("fisher", "eigen"))
        limit, discriminate = self.threshold, self.method == "fisher"
        if not (0 <= float(limit) <= 2 if isinstance(limit, Real) else limit in (None, "auto")):
            raise refusal("threshold", "a distance from 0 to 2, 'auto' or None", limit)
        if self.n_components == 0:
            problem = "$name must be at least 1: faces cannot be told apart by none."
            raise ValueError(Message(problem, name=Parameter("n_components")))
        if is_table(X):
            table, image_shape = X, None
        else:
            stack = grey_stack(X)
            table, image_shape = stack.reshape(len(stack), -1), stack.shape[1:]
        rows = blocks.to_dense(require_in_memory(as_matrix(table), "Eigenfaces"))
        brightest = float(rows.max())
        if not np.isfinite([rows.min(), brightest]).all():
            require_finite(as_matrix(rows))
        labels = as_labels(aligned(y, X), len(rows))
        classes = distinct_labels(labels)
        codes = class_indices(classes, labels)
        if limit is not None and len(classes) < 2:
            raise ValueError(
                "A threshold needs at least two people, since distances are angles at their mean."
            )
        if limit is not None and self.stranger in classes.tolist():
            raise ValueError(f"A person is named {self.stranger!r}, as strangers are. Rename one of them.")
        space = FaceSpace.of(rows, codes, self.n_components, discriminate)
        self.threshold_ = (
            held_out_threshold(rows, codes, self.n_components, discriminate) if limit == "auto" else limit
        )

        self._space, self._codes, self.classes_ = space, codes, classes
        self._white, self._brightest = white(rows), brightest
        self.image_shape_ = image_shape or rows.shape[1:]
        self.n_components_ = len(space.eigenfaces)
        self.explained_variance_ratio_ = space.explained_variance_ratio
        self.method_ = "eigen" if space.fisher is None else "fisher"
        self._learn_columns(table)
        return self

    def predict(self, X: Images) -> np.ndarray:
        """Name the person in each image.

        Parameters
        ----------
        X : images
            Arrays, Pillow images or paths, or rows of pixels.

        Returns
        -------
        ndarray of shape (n_images,)
            ``stranger`` for an image that is past the threshold.
        """
        names, distances, _ = self.match(X)
        if self.threshold_ is None:
            return names
        alike = names.dtype.kind == np.asarray(self.stranger).dtype.kind
        return np.where(distances > self.threshold_, self.stranger, names if alike else names.astype(object))

    def score(self, X: Images, y: MatrixLike, sample_weight: MatrixLike | None = None) -> float:
        """Classification accuracy.

        Parameters
        ----------
        X : images
            Arrays, Pillow images or paths, or rows of pixels.
        y : array of shape (n_images,)
        sample_weight : array of shape (n_images,), optional

        Returns
        -------
        float
        """
        weights = aligned(sample_weight, X, "sample_weight")
        return accuracy(self.predict(X), aligned(y, X), weights, self.classes_)

    def match(self, X: Images) -> Matches:
        """The nearest known image of each image, whatever the threshold is.

        Parameters
        ----------
        X : images
            Arrays, Pillow images or paths, or rows of pixels.

        Returns
        -------
        Matches
        """
        matrix = self._rows(X)
        nearest, distances = self._space.match(matrix)
        return Matches(self.classes_[self._codes[nearest]], distances, nearest)

    def transform(self, X: Images) -> FloatArray:
        """The weight of each eigenface in each image.

        Parameters
        ----------
        X : images
            Arrays, Pillow images or paths, or rows of pixels.

        Returns
        -------
        ndarray of shape (n_images, n_components_)
        """
        matrix = self._rows(X)
        return self._space.projector(matrix)

    def reconstruct(self, X: Images, n_components: int | None = None) -> FloatArray:
        """Each image as the mean face plus the first eigenfaces.

        Parameters
        ----------
        X : images
            Arrays, Pillow images or paths, or rows of pixels.
        n_components : int, optional
            By default all of them.

        Returns
        -------
        ndarray of shape (n_images, *image_shape_)
        """
        weights, mean = self.transform(X)[:, :n_components], self._space.mean
        if not weights.size:
            return self._as_images(np.tile(mean, len(weights)))
        return self._as_images(
            Projector(self._space.eigenfaces[:n_components], intercept=mean)(InMemory(weights))
        )

    @property
    def mean_face_(self) -> np.ndarray:
        """The mean of the training images."""
        return self._space.mean.reshape(self.image_shape_)

    @property
    def eigenfaces_(self) -> np.ndarray:
        """The principal components, as images."""
        return self._as_images(self._space.eigenfaces)

    @property
    def fisherfaces_(self) -> np.ndarray | None:
        """The discriminant axes, as images, or None without them."""
        fisher = self._space.fisher
        return None if fisher is None else self._as_images(fisher.T @ self._space.eigenfaces)

    def _as_images(self, rows: np.ndarray) -> np.ndarray:
        return rows.reshape(-1, *self.image_shape_)

    def _rows(self, X: Images) -> Matrix:
        self._require_fitted()
        size, shape = self.image_shape_, tuple(getattr(X, "shape", []))
        is_one_grey = len(shape) == 2 and shape[1] != self.n_features_in_
        is_one_in_colour = len(shape) == 3 and shape[:2] == size != shape[1:]
        is_one = len(size) == 2 and (is_one_grey or is_one_in_colour)
        if is_table(X) and not is_one:
            table = X
        else:
            stack = grey_stack([np.asarray(X)] if is_one else X, size if len(size) == 2 else None)
            if not self._brightest / _OTHER_SCALE <= float(stack.max()) <= self._brightest * _OTHER_SCALE:
                stack = stack * (self._white / white(stack))
            table = stack.reshape(len(stack), -1)
        return InMemory(blocks.to_dense(require_in_memory(self._matching(table), "Eigenfaces")))

    def _after_load(self) -> None:
        space = self._space
        if space.fisher is None and space.gallery.shape[1] != len(space.eigenfaces):
            raise ValueError("its gallery does not fit its eigenfaces")

    def _training_data_kept(self) -> str:
        return "likenesses of the training images"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        return tags
