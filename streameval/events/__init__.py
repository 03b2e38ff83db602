"""From records and files to one columnar batch, by the field mapping of the user."""
