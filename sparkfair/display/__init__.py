"""The one path from stored results to text, HTML, Markdown, CSV and charts."""
