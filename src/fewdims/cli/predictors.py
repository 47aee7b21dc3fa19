"""What `fisher`, `pcr` and `pls` share: reading targets and groups, and applying a saved model."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Literal, TypeAlias
from unicodedata import normalize

import click

from .outputs import Outputs
from .reading import Source
from .recipe import NewRows

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from fewdims.base import Estimator
    from fewdims.io import Dataset
    from fewdims.reports.predictions import Evaluation, Predictor
    from fewdims.typing import MatrixLike

Task: TypeAlias = Literal["regress", "classify"]

_MOST_CLASSES = 20
_MOST_REPLICATES = 12

groups_option = click.option(
    "--groups",
    metavar="COLUMN",
    help="Rows with one value here, such as a patient or a batch, share a fold in cross-validation. "
    "By default near-copies and rows of one name do.",
)


@dataclass
class Supervision:
    """What a command predicts. `read` and `select` are steps of the runner, and settle the ``task``."""

    source: Source
    task: Task | None
    group_column: str | None
    more_targets: Sequence[str] = ()
    # Whether whole-number classes become text, by which PLS tells them from quantities.
    text_classes: bool = False
    cautions: list[str] = field(default_factory=list)

    def read(self, source: Source) -> Dataset:
        # A range in --columns may pass over the label, which must not predict itself.
        if source.label and source.columns:
            source = replace(source, drop=(*source.drop, source.label))
        roles = dict.fromkeys(self.more_targets, "it is a target")
        if self.group_column not in (None, source.id):
            roles[str(self.group_column)] = "it names the groups"
        data = source.stream_apart(list(roles))
        if data.labels is None:
            raise ValueError(
                "No column was found that gives each row's class. Name one, or a file, with --label."
            )
        if self.group_column is not None and self.group_column == data.label_name:
            raise click.UsageError("--groups names what is to be predicted, which then no fold could learn.")
        return replace(data, set_aside=data.set_aside | roles)

    def select(self, data: Dataset) -> Dataset:
        """The rows that have their targets, with labels in the form that the estimator takes."""
        from fewdims.preprocessing.datasets import labelled_rows

        used = labelled_rows(data, self.source.missing)
        for name in self.more_targets:
            used = labelled_rows(used, self.source.missing, name)
        if self.task is None:
            self.task = "regress" if self.more_targets else self._guess_task(used)
        return self._as_classes(used) if self.task == "classify" else _as_quantity(used)

    def targets(self, used: Dataset) -> pd.DataFrame:
        """Of the rows at hand."""
        import pandas as pd

        more = {name: _quantities(used.extras[name].to_numpy(), name) for name in self.more_targets}
        return pd.DataFrame({str(used.label_name): used.labels} | more)

    def all_targets(self, used: Dataset) -> MatrixLike:
        """Of a streamed file too, as numbers or as text, whichever the sample's were made."""
        import numpy as np

        if used.whole is None:
            return self.targets(used).to_numpy(np.float64) if self.more_targets else np.asarray(used.labels)
        if self.more_targets:
            more = [_quantities(_whole_column(used, name), name) for name in self.more_targets]
            return np.column_stack([_quantities(used.whole.gather("labels"), used.label_name), *more])
        return used.whole.site.labels(used.whole, partial(_as_kind, np.asarray(used.labels).dtype.kind))

    def groups(self, used: Dataset) -> np.ndarray | None:
        """A number for each of the rows at hand, which is shared by those that must share a fold."""
        import numpy as np

        from fewdims.matrix import as_matrix
        from fewdims.model_selection.folds import group_indices
        from fewdims.model_selection.replicates import replicate_groups

        if self.group_column is not None:
            return group_indices(_without_blanks(used.extras[self.group_column].to_numpy()), len(used.extras))
        classes = (
            np.unique(np.asarray(used.labels), return_inverse=True)[1] if self.task == "classify" else None
        )
        return replicate_groups(as_matrix(used.values), _sample_names(used), classes)

    def all_groups(self, used: Dataset, at_hand: np.ndarray | None) -> np.ndarray | None:
        """Of a streamed file too, whose replicates are only known from --groups."""
        if used.whole is None or not used.is_sample:
            return at_hand
        return None if self.group_column is None else _without_blanks(_whole_column(used, self.group_column))

    def evaluation(
        self, used: Dataset, groups: np.ndarray | None, classifier: Estimator | None
    ) -> Evaluation:
        """With the held-out predictions of copies of any ``classifier``."""
        import numpy as np

        from fewdims.model_selection.validation import held_out_classes
        from fewdims.reports.predictions import Evaluation

        folds = ""
        if groups is not None and self.group_column is not None:
            folds = (
                f"Each of the {len(np.unique(groups)):,} groups in {self.group_column} was held out whole."
            )
        elif groups is not None:
            folds = (
                f"Near-copies and repeated names, taken as replicates, put the rows in "
                f"{len(np.unique(groups)):,} groups. Each was held out whole; --groups names others."
            )
        labels = np.asarray(used.labels)
        held_out = None if classifier is None else held_out_classes(classifier, used.values, labels, groups)
        return Evaluation(self.targets(used), self.cautions, folds, held_out)

    def _guess_task(self, data: Dataset) -> Task:
        """With a caution where the other would make sense too."""
        import numpy as np

        from fewdims.reports.predictions import as_numbers

        numbers = as_numbers(np.unique(np.asarray(data.labels)))
        count, n_words, name = len(numbers), int(np.isnan(numbers).sum()), data.label_name
        if count == 2 or n_words > count / 2 or (n_words and count <= _MOST_CLASSES):
            return "classify"
        if count > min(_MOST_CLASSES, data.values.shape[0] // 2) or (numbers != np.rint(numbers)).any():
            return "regress"
        if set(numbers) == set(range(count)):
            self.cautions.append(
                f"{name} is taken as {count} classes. If it is a quantity, add --task regress."
            )
            return "classify"
        self.cautions.append(
            f"{name} is taken as a quantity. If its {count} values are classes, add --task classify."
        )
        return "regress"

    def _as_classes(self, data: Dataset) -> Dataset:
        import numpy as np

        labels, name = np.asarray(data.labels), data.label_name
        classes = np.unique(labels)
        if len(classes) < 2 or len(classes) == len(labels):
            found = "the same in every row" if len(classes) < 2 else "different in every row"
            raise ValueError(f"{name} is {found}, so it gives no classes to tell apart.")
        if labels.dtype.kind not in "iuf":
            self.cautions += _lookalikes(classes)
            return data
        if len(classes) > max(_MOST_CLASSES, len(labels) // 5):
            self.cautions.append(
                f"{name} has {len(classes):,} values, each taken as a class. "
                "To predict a number, use 'fewdims pcr'."
            )
        return (
            replace(data, labels=labels.astype(str))
            if labels.dtype.kind == "f" or self.text_classes
            else data
        )


def apply_model(model: Predictor, new: NewRows, outputs: Outputs) -> None:
    from fewdims.reports.per_row import PerRow
    from fewdims.reports.predictions import describe_applied, prediction_rows

    data = new.stream()
    rows = PerRow(data, partial(prediction_rows, model))
    target = data.label_name if new.source.label else new.recipe.get("label")
    outputs.deliver(describe_applied(model, data, rows(), target), rows=rows)


def _sample_names(data: Dataset) -> np.ndarray | None:
    """A set-aside column whose every value names a few rows with one target; or else the row names."""
    import pandas as pd

    n_rows = data.values.shape[0]
    for name in data.descriptors:
        if name in data.extras and n_rows / _MOST_REPLICATES <= data.extras[name].nunique() < n_rows:
            names = data.extras[name].astype(str).to_numpy()
            if pd.Series(data.labels)[names != ""].groupby(names[names != ""]).nunique().max() == 1:
                return names
    return data.row_names


def _lookalikes(classes: Iterable[object]) -> list[str]:
    """A caution for the first two labels that may be one, typed in two ways."""
    seen: dict[str, str] = {}
    for label in map(str, classes):
        first = seen.setdefault(normalize("NFKC", label).casefold().rstrip(". "), label)
        if first != label:
            return [f"{first!r} and {label!r} are taken as two classes. If they are one, correct the file."]
    return []


def _as_quantity(data: Dataset) -> Dataset:
    import numpy as np

    labels = np.asarray(data.labels)
    numbers = _quantities(labels, data.label_name)
    return data if labels.dtype.kind in "iuf" else replace(data, labels=numbers)


def _quantities(values: np.ndarray, name: str | None) -> np.ndarray:
    import numpy as np

    from fewdims.reports.predictions import as_numbers

    numbers = as_numbers(values)
    if len(words := values[~np.isfinite(numbers)]):
        raise ValueError(
            f"{name} holds {str(words[0])!r}, which is not a number. "
            "If it marks a missing value, give it as --missing; for classes, add --task classify."
        )
    if not np.ptp(numbers):
        raise ValueError(f"{name} is the same in every row, so there is nothing to predict.")
    return numbers


def _as_kind(kind: str, labels: np.ndarray) -> np.ndarray:
    from fewdims.reports.predictions import as_numbers

    if kind == "f":
        return as_numbers(labels)
    # Text as objects, since the longest label is not known beforehand.
    return labels.astype(str).astype(object) if kind == "U" else labels


def _whole_column(data: Dataset, name: str) -> np.ndarray:
    import numpy as np

    assert data.whole is not None
    return np.concatenate(list(data.whole.each(partial(_column_of, name), f"reading {name}")))


def _column_of(name: str, block: Dataset, _: int) -> np.ndarray:
    return block.extras[name].to_numpy()


def _without_blanks(values: np.ndarray) -> np.ndarray:
    import numpy as np

    return np.where(values == "", np.nan, values) if values.dtype.hasobject else values
