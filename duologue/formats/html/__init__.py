"""HTML that is safe to show: templates, and Markdown."""
