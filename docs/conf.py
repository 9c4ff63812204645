"""The manual as a site. It builds without a network."""

import re

from docutils import nodes
from sphinx import addnodes

import foldwise

project = "foldwise"
release = foldwise.__version__
extensions = [
    "myst_parser",
    "numpydoc",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.extlinks",
]
default_role = "py:obj"
extlinks = {"doi": ("https://doi.org/%s", "doi:%s")}
myst_heading_anchors = 3
autodoc_typehints = "none"
autodoc_member_order = "bysource"
numpydoc_show_class_members = False
templates_path = ["_templates"]
exclude_patterns = ["_templates"]
html_theme = "pydata_sphinx_theme"
html_title = f"foldwise {release}"
html_show_copyright = False
html_static_path = ["_static"]
html_css_files = ["manual.css"]
html_sidebars = {"tutorial": [], "trust": [], "glossary": []}
html_theme_options = {
    "header_links_before_dropdown": 7,
    "secondary_sidebar_items": ["page-toc"],
    "navbar_align": "left",
}


def link_public_names(app, doctree):
    """Link code such as `compare_search` or `result.plot()` to the API reference."""
    for code in list(doctree.findall(nodes.literal)):
        found = re.fullmatch(r"(?:result\.)?([A-Za-z]\w*)(\(.*\))?", code.astext())
        if not found or not isinstance(code.parent, nodes.paragraph):
            continue
        if found[1] in foldwise.__all__:
            target = f"foldwise.{found[1]}"
        elif found[0] != found[1] and hasattr(foldwise.Comparison, found[1]):
            target = f"foldwise.Comparison.{found[1]}"
        else:
            continue
        link = addnodes.pending_xref(
            "", code.deepcopy(), refdomain="py", reftype="obj", reftarget=target
        )
        code.replace_self(link)


def setup(app):
    """Register the links with Sphinx."""
    app.connect("doctree-read", link_public_names)
