"""Writes the reference pages from the code, links the guides to them, and warns of a missing docstring."""

import inspect
import re
import shutil
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import click
from docutils import nodes
from numpydoc.docscrape import NumpyDocString
from sphinx.addnodes import pending_xref
from sphinx.util.logging import getLogger

import fewdims
from fewdims.cli import COMMANDS, main

# The section of a name in `fewdims`, by the package that defines it. The others go under OTHER.
SECTIONS = {
    "decomposition": "Components, factors and topics",
    "manifold": "Non-linear maps",
    "cluster": "Clustering",
    "cross_decomposition": "Regression and classification",
    "discriminant_analysis": "Regression and classification",
    "anomaly": "Anomaly detection",
    "text": "Texts and embeddings",
    "embeddings": "Texts and embeddings",
    "recommend": "Recommending",
    "images": "Images",
    "linalg": "Matrices",
}
OTHER = "Files, reports and export"
# These modules have a page each, for their names that `fewdims` itself lacks.
MODULES = {
    "preprocessing": "Scaling, imputation and other steps of a pipeline.",
    "plot": "Charts.",
    "manifold": "The quality of a map.",
    "text": "The built-in English and Chinese stop words, as a set.",
    "io": "The layers under `fewdims.read`, and safe writing.",
}
# What users meet but never construct: the records that results come in, and warnings.
RESULTS = [
    "decomposition.pca.interpretation.Interpretation",
    "decomposition.categorical.interpretation.FactorTables",
    "decomposition.rotation.Rotation",
    "decomposition.factor.parallel.ParallelAnalysis",
    "decomposition.factor.fit_indices.FitIndices",
    "decomposition.factor.fit_indices.ChiSquareTest",
    "decomposition.monitoring.subspace.Statistics",
    "cluster.kmeans.choice.ClusterChoice",
    "manifold.quality.MapQuality",
    "manifold.neighbor_graph.NeighborGraph",
    "images.compression.Compressed",
    "images.eigenfaces.Matches",
    "recommend.evaluation.Evaluation",
    "reports.python.Report",
    "linalg.rank.Rank",
    "linalg.SVD",
    "linalg.Diagnostics",
    "linalg.Plan",
    "decomposition.HeywoodWarning",
    "base.TrainingDataWarning",
]
SPELLINGS = {"centre": "center", "colour": "color", "neighbour": "neighbor"}


def title(text, rule="="):
    return f"{text}\n{rule * len(text)}\n\n"


def entry(path):
    """The autodoc directive for an object."""
    module, _, name = path.rpartition(".")
    thing = resolve_name(path)
    if inspect.isclass(thing):
        directive = f".. autoclass:: {name}\n   :members:\n   :undoc-members:\n"
        sections = NumpyDocString(inspect.getdoc(thing) or "")
        if described := sections["Parameters"] + sections["Attributes"]:
            directive += f"   :exclude-members: {', '.join(each.name for each in described)}\n"
        if hasattr(thing, "fit"):
            directive += "   :inherited-members: BaseEstimator, _MetadataRequester, _SetOutputMixin\n"
    else:
        directive = f".. {'autofunction' if callable(thing) else 'data'}:: {name}\n"
    return f".. currentmodule:: {module}\n\n{directive}\n"


def listing(heading, rows):
    """A section with a table of (page, description), whose pages also enter the navigation."""
    cells = "".join(f"   * - :doc:`{page}`\n     - {text}\n" for page, text in rows)
    return f"{title(heading, '-')}.. list-table::\n   :widths: 30 70\n   :class: listing\n\n{cells}\n"


def hidden_tree(pages):
    return ".. toctree::\n   :hidden:\n\n" + "".join(f"   {page}\n" for page in pages)


def public_names(module):
    return [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]


def api_pages():
    pages, sections = {}, defaultdict(list)
    for name in sorted(public_names(fewdims), key=str.lower):
        thing = getattr(fewdims, name)
        page = f"fewdims.{name}"
        pages[page] = title(name) + entry(page)
        summary = (inspect.getdoc(thing) or "").partition("\n")[0]
        sections[SECTIONS.get(thing.__module__.split(".")[1], OTHER)].append((page, summary))
    for name, summary in MODULES.items():
        page = f"fewdims.{name}"
        module = import_module(page)
        own = [
            each for each in public_names(module) if getattr(module, each) is not getattr(fewdims, each, None)
        ]
        pages[page] = f"{title(page)}{summary}\n\n" + "".join(entry(f"{page}.{each}") for each in own)
        sections["Modules"].append((page, summary))
    pages["fewdims.linalg"] = title("fewdims.linalg") + entry("fewdims.linalg.plan")
    sections["Modules"].append(("fewdims.linalg", "Which solver would run."))
    pages["results"] = title("Results and warnings") + "".join(entry(f"fewdims.{path}") for path in RESULTS)
    sections["Modules"].append(("results", "The records that results come in."))

    index = title("API reference") + (
        "The guides write ``import fewdims as fd``. An estimator that scikit-learn has is also where it "
        "would be there, so ``from fewdims.decomposition import PCA`` works too.\n\n"
    )
    for heading in dict.fromkeys([*SECTIONS.values(), OTHER, "Modules"]):
        index += listing(heading, sections[heading])
    return pages | {"index": index + hidden_tree(pages)}


def escaped(text):
    return re.sub(r"([\\*`|_])", r"\\\1", " ".join(text.split()))


class RestFormatter(click.HelpFormatter):
    """Writes a command's --help as reStructuredText."""

    def write_usage(self, prog, args="", prefix=None):
        self.write(f".. code-block:: text\n\n   {prog} {args}\n")

    def write_text(self, text):
        self.write("".join(f"{escaped(paragraph)}\n\n" for paragraph in text.replace("\b", "").split("\n\n")))

    def write_heading(self, heading):
        self.write(f"\n.. rubric:: {heading}\n\n")

    def write_dl(self, rows, col_max=30, col_spacing=2):
        self.write(".. list-table::\n   :widths: 35 65\n   :class: listing\n\n")
        self.write("".join(f"   * - ``{option}``\n     - {escaped(text)}\n" for option, text in rows))


def command_pages():
    pages, rows = {}, []
    parent = click.Context(main, info_name="fewdims")
    for name in COMMANDS:
        command, formatter = main.get_command(parent, name), RestFormatter()
        if not command.help:
            getLogger(__name__).warning("fewdims %s has no docstring", name)
        command.format_help(click.Context(command, parent, info_name=name), formatter)
        pages[name] = title(f"fewdims {name}") + formatter.getvalue()
        rows.append((name, escaped(command.get_short_help_str())))
    index = title("Command reference") + "Each page is what ``fewdims COMMAND --help`` prints.\n\n"
    return pages | {"index": index + listing("Commands", rows) + hidden_tree(pages)}


def write_pages(app):
    for folder, pages in {"api": api_pages(), "commands": command_pages()}.items():
        path = Path(app.srcdir, "reference", folder)
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        for name, text in pages.items():
            (path / f"{name}.rst").write_text(text, encoding="utf-8")


def skip_member(app, what, name, thing, skip, options):
    """Fitted attributes are in the class's docstring, and metadata routing is scikit-learn's to describe."""
    return True if name.endswith(("_", "_request")) else None


def require_docstring(app, what, name, thing, options, lines):
    if what not in ("attribute", "data") and not any(lines):
        getLogger(__name__).warning("%s has no docstring", name)


def escape_shapes(app, what, name, thing, options, lines):
    """In "of shape (n_components_, *shape)", reStructuredText would take the _ and the * for markup."""
    for number, line in enumerate(lines):
        if "shape (" in line:
            lines[number] = re.sub(r"(?<=\w)_(?=[,) ])|\*(?=\w)", r"\\\g<0>", line)


def target_of(code):
    """The domain, role and target of the entry in the reference that a piece of inline code names, if any."""
    if command := re.fullmatch(r"fewdims ([a-z][a-z-]*)", code):
        return "std", "doc", f"/reference/commands/{command[1]}"
    name = re.fullmatch(r"fd\.([\w.]+)(\(.*\))?", code)
    if not name:
        return None
    if name[1] in MODULES:
        return "std", "doc", f"/reference/api/fewdims.{name[1]}"
    return "py", "obj", f"fewdims.{name[1]}"


def link_code(app, doctree):
    """Link `fd.PCA` and `fewdims pca` in a guide to the reference. A name that is not there is a warning."""
    if app.env.docname.startswith("reference/") or app.env.docname == "changelog":
        return
    for code in list(doctree.findall(nodes.literal)):
        in_link = any(
            isinstance(node, nodes.reference | pending_xref) for node in (code.parent, code.parent.parent)
        )
        if in_link or isinstance(code.parent, nodes.title) or not (target := target_of(code.astext())):
            continue
        link = pending_xref(
            "", nodes.inline("", code.astext()), refdoc=app.env.docname, refexplicit=True, refwarn=True
        )
        link["refdomain"], link["reftype"], link["reftarget"] = target
        link.source, link.line = code.source, code.line
        code[:] = [link]


def index_american_spellings(app, doctree):
    """Let a search for "visualization" or "neighbors" find a page that spells them the British way."""
    text = doctree.astext().lower()
    words = {f"{stem}iz{end}" for stem, end in re.findall(r"\b(\w{4,})is(e|ed|es|ing|ation)\b", text)}
    words |= {american for british, american in SPELLINGS.items() if british in text}
    if words:
        doctree.append(nodes.meta(name="keywords", content=", ".join(sorted(words))))


def setup(app):
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-skip-member", skip_member)
    # Before numpydoc, whose priority is 500.
    app.connect("autodoc-process-docstring", require_docstring, priority=400)
    app.connect("autodoc-process-docstring", escape_shapes, priority=400)
    app.connect("doctree-read", link_code)
    app.connect("doctree-read", index_american_spellings)
    return {"parallel_read_safe": True}
