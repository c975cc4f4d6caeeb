"""A report as data, and its forms: text, JSON, HTML, LaTeX and Panel."""
