"""Sphinx settings for the manual, which `make docs` builds."""

import sys
from pathlib import Path

import fewdims

EXTENSIONS = Path(__file__).parent / "_extensions"
sys.path.insert(0, str(EXTENSIONS))

project = "fewdims"
release = fewdims.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "numpydoc", "reference"]
exclude_patterns = ["_build"]

# Links between pages are plain Markdown links, with the anchors that a repository's viewer gives headings.
myst_heading_anchors = 3
# It would turn the two hyphens of an option into a dash.
smartquotes = False

default_role = "py:obj"
add_module_names = False
autodoc_member_order = "groupwise"
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False
numpydoc_attributes_as_param_list = True

html_theme = "furo"
html_title = f"fewdims {release}"
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_search_scorer = str(EXTENSIONS / "scorer.js")
html_copy_source = False
html_show_copyright = False
