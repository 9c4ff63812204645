"""The manual as a site. It builds without a network."""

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
html_theme = "pydata_sphinx_theme"
html_title = f"foldwise {release}"
html_show_copyright = False
html_theme_options = {"header_links_before_dropdown": 4}
