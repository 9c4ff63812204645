"""Text, HTML, Markdown, LaTeX, frames and plots. Nothing here computes a statistic."""
