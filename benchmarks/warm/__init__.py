"""Times queries inside one long-lived process for each tool. Each `serve_` module is such a process."""
