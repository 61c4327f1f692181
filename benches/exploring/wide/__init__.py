"""Times every route, every command and the dashboard, on sites of several shapes."""
