from importlib.metadata import version as installed

project, author = "torch_geometric_signed", "The torch_geometric_signed developers"
copyright, release = f"2027, {author}", installed(project)

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx.ext.viewcode"]
html_theme = "sphinx_rtd_theme"
myst_heading_anchors = 3
# scikit-learn adds these methods to every estimator.
_routing = [f"set_{method}_request" for method in ("fit", "predict", "predict_proba", "score")]
autodoc_default_options = {"members": True, "exclude-members": ",".join(_routing)}
autodoc_inherit_docstrings = False
autodoc_member_order = "bysource"
autodoc_typehints = "description"
autodoc_typehints_description_target = "documented"
napoleon_custom_sections = ["Shapes"]
napoleon_use_ivar = True
