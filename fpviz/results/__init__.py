"""What an analysis found, and how anything is saved. None of it needs a device or a compiler."""
