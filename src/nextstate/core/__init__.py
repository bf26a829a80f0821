"""Types, errors and file formats that every other layer shares."""
