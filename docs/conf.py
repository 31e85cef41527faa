"""Sphinx's settings. The API reference comes from the installed package's docstrings."""

import topsvd

project = "topsvd"
release = topsvd.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
myst_heading_anchors = 3

autodoc_typehints = "none"
autodoc_member_order = "bysource"
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = False
strip_signature_backslash = True  # It also keeps the underscore that ends a fitted attribute.

html_theme = "furo"
html_title = f"topsvd {release}"
html_show_copyright = False
