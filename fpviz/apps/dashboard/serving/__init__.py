"""Gets the page to people: a server with its rules of access, or a notebook."""
