"""One kernel under other compiler options, and on other devices."""
