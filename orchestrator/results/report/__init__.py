"""report.html: one page that works offline, with its numbers as CSV and its figures as SVG."""
